"""GLUE (Wang et al. 2018; Shah, section 4.2): seven tasks in which a text is classified.

For each task, a copy of the encoder is fine-tuned with a new head, and scored on the dev set.
"""

import copy
import math
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import ENDS
from babylm.data.downloads import locate
from babylm.data.sequences import Sequences
from babylm.evaluation import statistics
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import evaluating
from babylm.files import File
from babylm.hardware import own_random_state, to_device
from babylm.messages import UserError, duration, notice, progress, suggest
from babylm.model.batch import make_batch
from babylm.model.transformer import initialise
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import derive_seed, generator
from babylm.settings import override
from babylm.timing import seconds_for
from babylm.training.optimizer import Schedule

ENTAILMENT = ("entailment", "not_entailment")


@dataclass(frozen=True)
class GlueTask:
    folder: str
    texts: tuple[str, ...]  # the columns of one text, or of a pair
    label: str = "label"
    labels: tuple[str, str] = ("0", "1")
    metric: str | None = None  # besides accuracy
    header: tuple[str, ...] | None = None  # for a file without one


TASKS = {
    "cola": GlueTask("CoLA", ("text",), metric="mcc", header=("source", "label", "mark", "text")),
    "sst2": GlueTask("SST-2", ("sentence",)),
    "mrpc": GlueTask("MRPC", ("#1 string", "#2 string"), label="quality", metric="f1"),
    "qqp": GlueTask("QQP", ("question1", "question2"), label="is_duplicate", metric="f1"),
    "qnli": GlueTask("QNLI", ("question", "sentence"), labels=ENTAILMENT),
    "rte": GlueTask("RTE", ("sentence1", "sentence2"), labels=ENTAILMENT),
    "wnli": GlueTask("WNLI", ("sentence1", "sentence2")),
}
Example = tuple[tuple[str, ...], int]  # the text or texts, and the label


def read_glue(folder: Path, task: GlueTask, split: str) -> list[Example]:
    """Cells are split on tabs alone. GLUE's quotation marks are text, and often unbalanced."""
    path = folder / task.folder / f"{split}.tsv"
    if not path.is_file():
        raise UserError(f"{path} is missing. Add it, or choose other tasks with --set tasks=.")
    numbered = enumerate(File.at(path).lines(), 1)
    rows = ((number, line.split("\t")) for number, line in numbered if line.strip())
    header = task.header or [cell.strip().lower() for cell in next(rows, (0, []))[1]]
    if missing := [column for column in (*task.texts, task.label) if column not in header]:
        raise UserError(f"{path} needs a header row, split by tabs, with {', '.join(missing)}.")
    examples = []
    for number, cells in rows:
        if len(cells) < len(header) or "".join(cells[len(header) :]).strip():
            raise UserError(
                f"{path}, line {number} has {len(cells)} cells. It needs {len(header)}."
            )
        row = dict(zip(header, cells, strict=False))
        label = row[task.label].strip().lower()
        if label not in task.labels:
            wanted = " or ".join(task.labels)
            raise UserError(f"{path}, line {number} has the label {label[:40]!r}. Use {wanted}.")
        if not any(row[name].strip() for name in task.texts):
            raise UserError(f"{path}, line {number} has no text. Fill it, or remove it.")
        examples.append((tuple(row[name].strip() for name in task.texts), task.labels.index(label)))
    if not examples:
        raise UserError(f"{path} has no rows. Copy it again.")
    return examples


@dataclass(frozen=True)
class Finetuning:
    """Shah's settings."""

    epochs: int = 10
    batch_size: int = 16
    learning_rate: float = 2e-5
    warmup: float = 500


@dataclass(frozen=True)
class Encoded:
    sequences: Sequences  # with their <s> and </s>
    labels: np.ndarray
    cut: int  # how many were over the limit


def encode(trained: Trained, examples: list[Example]) -> Encoded:
    """`<s> a </s>`, or `<s> a </s></s> b </s>`. The longer text is cut first."""
    tokenizer = trained.tokenizer
    columns = [tokenizer.encode(c) for c in zip(*(texts for texts, _ in examples), strict=True)]
    room = trained.config.model.max_tokens - ENDS * len(columns)
    sequences, cut = [], 0
    for index in range(len(examples)):
        texts = [column[index].tolist() for column in columns]
        cut += sum(map(len, texts)) > room
        for _ in range(sum(map(len, texts)) - room):
            max(reversed(texts), key=len).pop()
        second = [tokenizer.eos, *texts[1], tokenizer.eos] if len(texts) == 2 else []
        sequences.append([tokenizer.bos, *texts[0], tokenizer.eos, *second])
    return Encoded(Sequences.from_lists(sequences), np.array([y for _, y in examples]), cut)


class Classifier(nn.Module):
    """RoBERTa's classification head. It reads <s>, or in a GPT the last token, which sees all."""

    def __init__(self, trained: Trained, seed: int) -> None:
        super().__init__()
        config = trained.config.model
        self.device = trained.device
        self.encoder = copy.deepcopy(trained.transformer("glue").encoder)
        self._causal = trained.causal
        self.head = nn.Sequential(
            nn.Dropout(config.dropout),
            nn.Linear(config.width, config.width),
            nn.Tanh(),
            nn.Dropout(config.dropout),
            nn.Linear(config.width, 2),
        )
        initialise(self.head, config.init_std, seed)
        self.to(self.device).train()

    def forward(self, sequences: Sequences) -> Tensor:
        lengths = sequences.lengths
        keep = lengths.cumsum() - (1 if self._causal else lengths)
        batch = make_batch(sequences.flat(), lengths, keep, self.device, self._causal)
        return self.head(self.encoder(batch, self.encoder.tokens())[batch.keep])

    def predict(self, sequences: Sequences) -> np.ndarray:
        with evaluating(self):
            parts = (sequences.take(slice(at, at + 64)) for at in range(0, len(sequences), 64))
            logits = torch.cat([self(part) for part in parts])
        if not logits.isfinite().all():
            raise UserError("Fine-tuning diverged. Use a lower --set learning_rate=.")
        return logits.argmax(dim=-1).cpu().numpy()


def finetune(
    trained: Trained, data: Encoded, settings: Finetuning, seed: int, name: str = "fine-tuning"
) -> Classifier:
    with own_random_state(trained.device):
        classifier = Classifier(trained, derive_seed(seed, "classifier"))
    with own_random_state(trained.device, derive_seed(seed, "dropout")):
        _fit(classifier, data, settings, seed, name)
    return classifier


def _fit(classifier: Classifier, data: Encoded, settings: Finetuning, seed: int, name: str) -> None:
    size = settings.batch_size
    optimizer = torch.optim.Adam(classifier.parameters(), settings.learning_rate, fused=True)
    peak_rates = [group["lr"] for group in optimizer.param_groups]
    per_epoch = math.ceil(len(data.labels) / size)
    schedule = Schedule.fit(settings.epochs * per_epoch, settings.warmup)
    for step in progress(range(schedule.steps), name):
        epoch, batch = divmod(step, per_epoch)
        if batch == 0:
            order = generator(seed, epoch).permutation(len(data.labels))
        rows = order[batch * size : (batch + 1) * size]
        logits = classifier(data.sequences.take(rows))
        F.cross_entropy(logits, to_device(data.labels[rows], classifier.device)).backward()
        nn.utils.clip_grad_norm_(classifier.parameters(), 1.0)
        for group, peak_rate in zip(optimizer.param_groups, peak_rates, strict=True):
            group["lr"] = peak_rate * schedule.factor(step)
        optimizer.step()
        optimizer.zero_grad()


def estimate_seconds(trained: Trained, train: Encoded, dev: Encoded, settings: Finetuning) -> float:
    """From the time of a few real steps. Prediction costs about a third of training."""
    rows = slice(3 * settings.batch_size)
    sample = Encoded(train.sequences.take(rows), train.labels[rows], 0)

    def train_a_little() -> None:
        classifier = finetune(trained, sample, Finetuning(1, settings.batch_size), seed=0)
        classifier.predict(sample.sequences.take(slice(1)))  # This waits for a GPU to finish.

    per_token = seconds_for(train_a_little, repeats=2) / sample.sequences.lengths.sum()
    tokens = settings.epochs * train.sequences.lengths.sum() + dev.sequences.lengths.sum() / 3
    return float(per_token * tokens)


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


def glue_seconds(request: Request) -> float:
    """About how long all the chosen tasks take for one model."""
    options, trained = request.options(Options()), next(request.models())
    data = (_load(trained, name, request) for name in _checked_names(options))
    return sum(estimate_seconds(trained, train, dev, options) for train, dev in data)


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
