"""GLUE (Shah, section 4.2): for each task, fine-tune a copy of a stage and score the dev set."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from babylm.data.downloads import locate
from babylm.evaluation import statistics
from babylm.evaluation.finetune import Encoded, Finetuning, encode, estimate_seconds, finetune
from babylm.evaluation.readers.glue import TASKS, read_glue
from babylm.evaluation.request import Request
from babylm.messages import UserError, duration, notice, suggest
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.settings import override

METRICS = {"accuracy": statistics.accuracy, "f1": statistics.f1, "mcc": statistics.mcc}


@dataclass(frozen=True)
class Options(Finetuning):
    tasks: tuple[str, ...] = tuple(TASKS)


def glue(request: Request) -> Iterator[Result]:
    """A result for each stage and task as soon as it is done, then each stage's mean."""
    options = request.options(Options())
    names = _checked_names(options)
    first = next(request.models())
    first.transformer("glue")
    data = {name: _load(first, name, request) for name in names}
    method: dict[str, Any] = {"limit": request.limit, "seed": request.seed}
    method |= {
        "data": request.data_name(),
        "options": request.changed(Options(tasks=options.tasks)),
    }
    methods = {name: method | {"cell": f"{name}:{_digest(*data[name])}"} for name in names}

    def finished(stage: int | None, name: str) -> list[Row]:
        rows = request.saved(Result("glue", stage, methods[name]))
        return rows if any(row["metric"] == "cut" for row in rows) else []  # a cell's last row

    to_do = [name for stage in request.stages for name in names if not finished(stage, name)]
    seconds = {name: estimate_seconds(first, *data[name], options) for name in dict.fromkeys(to_do)}
    notice(
        f"{len(to_do)} of {len(request.stages) * len(names)} cells are still to do: about "
        f"{duration(sum(map(seconds.__getitem__, to_do)))}. Finished cells are kept if you stop."
    )
    for trained in request.models():
        tasks = "+".join(names) if len(names) < len(TASKS) else None  # what the mean is over
        summary = Result("glue", trained.stage, method | {"cell": "all", "mean_of": tasks})
        for name in names:
            result = Result("glue", trained.stage, methods[name])
            for row in finished(trained.stage, name):
                result.add(name, row["metric"], row["value"], row["n"])
            if not result.rows:
                _run_cell(result, trained, name, *data[name], options, request.seed)
            summary.rows += result.rows
            yield result
        summary.add_means(lambda metric: metric in ("accuracy", "majority"))
        summary.rows = [row for row in summary.rows if row["subset"] == "all"]
        yield summary


def check_glue(folder: Path, settings: Mapping[str, Any]) -> None:
    """Refuse bad options or files without fine-tuning, as a study does before it trains."""
    for name in _checked_names(override(Options(), settings)):
        for split in ("train", "dev"):
            read_glue(folder, TASKS[name], split)


def _checked_names(options: Options) -> list[str]:
    names = list(dict.fromkeys(name.lower().replace("-", "") for name in options.tasks))
    for name in names or [""]:
        if name not in TASKS:
            raise UserError(f"There is no GLUE task {name!r}. {suggest(name, TASKS)}")
    if min(options.epochs, options.batch_size, options.learning_rate) <= 0 or options.warmup < 0:
        raise UserError(
            "epochs, batch_size and learning_rate must be above 0, and warmup not under."
        )
    return names


def _load(trained: Trained, name: str, request: Request) -> tuple[Encoded, Encoded]:
    """--limit takes a fixed random sample, since some files are sorted by source or by label."""
    encoded = []
    for split in ("train", "dev"):
        examples = read_glue(locate(request.data or "glue"), TASKS[name], split)
        chosen = sorted(generator("glue", split).permutation(len(examples))[: request.limit])
        encoded.append(encode(trained, [examples[index] for index in chosen]))
    return encoded[0], encoded[1]


def _digest(train: Encoded, dev: Encoded) -> str:
    """So that a kept cell is not taken for one on edited files."""
    arrays = train.sequences.ids, train.labels, dev.sequences.ids, dev.labels
    content = np.concatenate(arrays).astype("<i4").tobytes()
    return f"{zlib.crc32(content):08x}"


def _run_cell(
    result: Result,
    trained: Trained,
    name: str,
    train: Encoded,
    dev: Encoded,
    options: Options,
    seed: int,
) -> None:
    predicted = finetune(trained, train, options, seed, name).predict(dev.sequences)
    n, constant = len(predicted), len(set(predicted)) == 1
    for metric in filter(None, ("accuracy", TASKS[name].metric)):
        result.add(name, metric, METRICS[metric](predicted, dev.labels), n)
    result.add(name, "majority", np.bincount(dev.labels).max() / n, n)
    result.add(name, "constant", int(constant), n)
    result.add(name, "train_rows", len(train.labels), len(train.labels))
    result.add(name, "cut", train.cut + dev.cut, len(train.labels) + n)
    for index, (guess, label) in enumerate(zip(predicted, dev.labels, strict=True)):
        text = trained.tokenizer.decode(dev.sequences[index][1:-1])
        result.items.append({"text": text, "label": int(label), "predicted": int(guess)})
    if constant:
        notice(f"{name}: the model gave every row the same label, so its score shows no learning.")
