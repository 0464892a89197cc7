"""Does the model learn words in the order that children do? After Chang and Bergen (2022)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from babylm.data.downloads import locate
from babylm.data.sequences import Sequences, with_ends
from babylm.evaluation.readers.wordbank import first_crossing, read_wordbank
from babylm.evaluation.request import Request
from babylm.evaluation.statistics import spearman, spearman_interval
from babylm.messages import UserError, progress
from babylm.model.inference import surprisals
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.results import Result
from babylm.runs.trained import Trained
from babylm.seeds import generator


@dataclass(frozen=True)
class Options:
    min_uses: int = 10  # in held-out utterances


Uses = tuple[Sequences, np.ndarray]  # utterances, and the place of the word in each


def acquisition(request: Request) -> Iterator[Result]:
    """One result, from every stage and snapshot up to the last stage asked for."""
    options, limit, run = request.options(Options()), request.limit or 50, request.run
    last = request.load(request.stages[-1])
    if run is None or not last.step:
        raise UserError("acquisition follows a run's training. Give a --run-dir with stage 1 done.")
    child_age, left_out = read_wordbank(locate(request.data or "wordbank"))
    text, rng = request.held_out(last, halve=False), generator(request.seed, "acquisition")
    held_out = text.validation.utterances
    tokens, starts = held_out.flat(), held_out.lengths.cumsum() - held_out.lengths
    ends_word = np.append(last.tokenizer.starts_item[tokens[1:]], True)  # dog, but not dog|gy
    uses: dict[str, Uses] = {}
    ids = {word: last.tokenizer.word_id(word) for word in child_age}
    for word, token in ids.items():
        places = np.flatnonzero((tokens == token) & ends_word)
        if token is None or len(places) < max(1, options.min_uses):
            left_out["not_one_token" if token is None else "too_few_uses"] += 1
            continue
        places = rng.permutation(places)[:limit]
        utterance = np.searchsorted(starts, places, side="right") - 1
        uses[word] = held_out.take(utterance), places - starts[utterance]

    curves = {}  # step -> each word's mean surprisal
    stages = (run.stage_path(stage) for stage in run.stages() if stage <= (last.stage or 0))
    for path in progress(list(chain(stages, run.snapshots())), "checkpoints"):
        trained = Trained.from_checkpoint(Checkpoint.load(path), last.model.device)
        if trained.step is not None and trained.step <= last.step:
            curves[trained.step] = [mean_surprisal(trained, *found) for found in uses.values()]
    steps = sorted(curves)
    table = np.array([curves[step] for step in steps]).T  # [words, steps]

    method = {"limit": limit, "seed": request.seed, "data": request.data_name()}
    result = Result("acquisition", last.stage, method | {"options": request.changed(Options())})
    result.arrays = {"words": np.array(list(uses)), "steps": np.array(steps), "surprisal": table}
    counts = np.bincount(text.train.sequences.flat(), minlength=last.tokenizer.size)
    for word, curve in zip(uses, table, strict=True):
        if (age := model_age(steps, curve)) is None:
            left_out["never_learned"] += 1
        else:
            item = {"word": word, "child_months": child_age[word], "model_log10_step": age}
            result.items.append(
                item | {"frequency": int(counts[ids[word]]), "uses": len(uses[word][0])}
            )
    _correlate(result, rng)
    for reason, count in left_out.items():
        result.add("left_out", reason, count, left_out.total() + len(result.items))
    yield result


def mean_surprisal(trained: Trained, utterances: Sequences, places: np.ndarray) -> float:
    tokenizer, lengths = trained.tokenizer, utterances.lengths + 2
    ids = with_ends(utterances, tokenizer.bos, tokenizer.eos)
    keep = lengths.cumsum() - lengths + places + 1
    targets, ids[keep] = ids[keep], tokenizer.mask
    return float(surprisals(trained.model, ids, lengths, keep, targets).mean())


def model_age(steps: list[int], curve: np.ndarray) -> float | None:
    """log10 of the step at which surprisal is halfway down to its minimum. Step 0 counts as 1."""
    if curve.min() >= curve[0]:
        return None
    log_steps = np.log10(np.maximum(steps, 1)).tolist()
    return first_crossing(log_steps, (-curve).tolist(), -float(curve[0] + curve.min()) / 2)


def _correlate(result: Result, rng: np.random.Generator) -> None:
    """Frequency is negated, so that for both predictors a positive value means agreement."""
    if len(result.items) < 3:
        raise UserError("Under 3 of the words can be used. Train longer, or lower --set min_uses=.")
    children, model, frequency = (
        np.array([item[column] for item in result.items], dtype=float)
        for column in ("child_months", "model_log10_step", "frequency")
    )
    comparisons = {
        "all": (model, children),
        "frequency": (-frequency, children),
        "model_with_frequency": (model, -frequency),
    }
    for subset, (x, y) in comparisons.items():
        values = spearman(x, y), *spearman_interval(x, y, rng)
        for metric, value in zip(
            ("spearman", "spearman_low", "spearman_high"), values, strict=True
        ):
            result.add(subset, metric, value, len(x))
