"""Does the model learn words in the order that children do? After Chang and Bergen (2022).

Function words are frequent and late, which hides any effect of frequency in a raw correlation. So
it is also taken within each class, and with class and concreteness held constant (Portelance et
al. 2023). A word's frequency is the baseline to beat.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from babylm.data.downloads import locate
from babylm.data.sequences import Sequences, enclose
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import can_spell
from babylm.evaluation.learner import Scorer, word_surprisals
from babylm.evaluation.pairs import require_english
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import ask, masked_question
from babylm.evaluation.statistics import bootstrap, partial_r, spearman
from babylm.lab.wordbank import CLASSES, Word, first_crossing, read_concreteness, read_words
from babylm.messages import UserError, notice, progress
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import generator


@dataclass(frozen=True)
class Options:
    min_uses: int = 10  # in held-out utterances
    concreteness: str | None = "concreteness"  # a table of ratings; None: control for class alone


def acquisition(request: Request) -> Iterator[Result]:
    """One result, from every stage and snapshot up to the last stage asked for."""
    options, limit = request.options(Options()), request.limit or 50
    request.models()  # which refuses a baseline: here it is the rows for frequency
    last = request.load(request.stages[-1])
    if request.run is None or not last.step:
        raise UserError("acquisition follows a run's training. Give a --run-dir with stage 1 done.")
    if not request.data:
        require_english(last, "The default Wordbank table", "Give its language's table as --data.")
    words, left_out = read_words(locate(request.data or "wordbank"))
    paths, rng = _checkpoints(request, last), generator(request.seed, "acquisition")
    held_out = WordFinder(request.held_out(last, halve=False).validation.utterances, last.tokenizer)
    uses: dict[Word, Uses] = {}
    for word in words:
        found = held_out.find(word.forms)
        if len(found) < max(1, options.min_uses):
            left_out["too_few_uses"] += 1
        else:
            uses[word] = held_out.uses(rng.permutation(found)[:limit])

    edited = bool(last.origin and last.origin.edited)
    curves = {}  # step -> each word's mean surprisal
    for path in progress(paths, "checkpoints"):
        trained = Trained.from_checkpoint(Checkpoint.load(path), last.device, edited)
        curves[trained.step or 0] = mean_surprisals(trained, list(uses.values()))
    steps = sorted(curves)
    table = np.array([curves[step] for step in steps]).T  # [words, steps]

    ratings = concreteness_ratings(options.concreteness, list(uses))
    method = {"limit": limit, "seed": request.seed, "data": request.data_name()}
    method |= {"options": request.changed(Options())} | (
        {} if ratings else {"controls": "class alone"}
    )
    result = Result("acquisition", last.stage, method)
    result.arrays = {
        "words": np.array([w.name for w in uses]),
        "steps": np.array(steps),
        "surprisal": table,
    }
    heard = WordFinder(request.heard(last).text(last.stage or 0), last.tokenizer)
    for word, curve in zip(uses, table, strict=True):
        if (age := model_age(steps, curve)) is None:
            left_out["never_learned"] += 1
            continue
        item = {"word": word.name, "child_months": word.months, "model_log10_step": age}
        item |= {"frequency": len(heard.find(word.forms)), "uses": len(uses[word].places)}
        result.items.append(item | {"class": word.kind, "concreteness": ratings.get(word)})
    correlate(result, rng)
    for reason, count in left_out.items():
        result.add("left_out", reason, count, left_out.total() + len(result.items))
    yield result


def _checkpoints(request: Request, last: Trained) -> list[Path]:
    """Every one that the run saved on the way. Without one, the words' ages would shift."""
    assert request.run
    stages = [0, *(s.number for s in request.heard(last).stages if s.number <= (last.stage or 0))]
    steps = [step for step in last.config.training.snapshots if 0 < step <= (last.step or 0)]
    names = [*(f"stage-{n}.pt" for n in stages), *(f"snapshots/step-{n}.pt" for n in steps)]
    if missing := [name for name in names if not (request.run.path / name).exists()]:
        raise UserError(
            f"{request.run.path} lacks {', '.join(missing)}. A word's age is read from "
            "its surprisal "
            "at every checkpoint, from stage 0 on. Restore it, or train the run again."
        )
    return [request.run.path / name for name in names]


def model_age(steps: list[int], curve: np.ndarray) -> float | None:
    """log10 of the step at which surprisal is halfway down to its minimum. Step 0 counts as 1."""
    if curve.min() >= curve[0]:
        return None
    log_steps = np.log10(np.maximum(steps, 1)).tolist()
    return first_crossing(log_steps, (-curve).tolist(), -float(curve[0] + curve.min()) / 2)


def concreteness_ratings(name: str | None, words: list[Word]) -> dict[Word, float]:
    """Another language's words take the ratings of their English glosses."""
    cause = "None were asked for."
    try:
        table = read_concreteness(locate(name)) if name else {}
    except UserError as error:
        if name != Options.concreteness:
            raise
        table, cause = {}, str(error)
    ratings = {word: table[word.gloss] for word in words if word.gloss in table}
    if 2 * len(ratings) > len(words):
        return ratings
    cause = "Most of the words have none." if table else cause
    notice(f"Without concreteness ratings, the controlled rows control for class alone. {cause}")
    return {}


def correlate(result: Result, rng: np.random.Generator) -> None:
    """Rarity stands for frequency, so that for every predictor a positive value means agreement."""
    if len(result.items) < 3:
        raise UserError("Under 3 of the words can be used. Train longer, or lower --set min_uses=.")

    def add(subset: str, metric: str, measure: Callable[..., float], *columns: np.ndarray) -> None:
        enough = len(columns[0]) >= 3
        values = (measure(*columns), *bootstrap(measure, columns, rng)) if enough else [np.nan] * 3
        for end, value in zip(("", "_low", "_high"), values, strict=True):
            result.add(subset, metric + end, value, len(columns[0]))

    children, model, rarity, kinds = _columns(result.items)
    add("all", "spearman", spearman, model, children)
    add("frequency", "spearman", spearman, rarity, children)
    add("model_with_frequency", "spearman", spearman, model, rarity)
    for kind in CLASSES:
        among = kinds == kind
        add(f"class:{kind}", "spearman", spearman, model[among], children[among])
        add(f"frequency:{kind}", "spearman", spearman, rarity[among], children[among])

    rated = [item for item in result.items if item["concreteness"] is not None] or result.items
    children, model, rarity, kinds = _columns(rated)
    classes = kinds[:, None] == np.unique(kinds)  # a column of 0 and 1 for each
    controls = np.column_stack([classes, [item["concreteness"] or 0 for item in rated]])
    add("controlled", "partial_r", partial_r, model, children, controls)
    add("frequency_controlled", "partial_r", partial_r, rarity, children, controls)
    add(
        "beyond_frequency",
        "partial_r",
        partial_r,
        model,
        children,
        np.column_stack([controls, rarity]),
    )


def _columns(items: list[Row]) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    children, model, frequency, kinds = (
        np.array([item[column] for item in items])
        for column in ("child_months", "model_log10_step", "frequency", "class")
    )
    return children, model, -np.log1p(frequency), kinds


# Finding a word in tokenized text, however many tokens it has, and how surprising it is there.


class Uses(NamedTuple):
    utterances: Sequences
    places: np.ndarray  # of the word's first token in each
    sizes: np.ndarray  # its tokens


class WordFinder:
    def __init__(self, text: Sequences, tokenizer: Tokenizer) -> None:
        self.text, self.tokenizer = text, tokenizer
        self.ids, lengths = enclose(text, tokenizer)  # so that no match runs over an end
        self.starts = lengths.cumsum() - lengths
        self.order = np.argsort(self.ids, kind="stable")
        self.edges = np.append(0, np.bincount(self.ids, minlength=tokenizer.size).cumsum())

    def find(self, forms: Iterable[str]) -> np.ndarray:
        """[uses, 2]: where each starts, and its tokens. `dog`, but not `dog|gy`."""
        found = [np.zeros((0, 2), int)]
        for form in (form for form in forms if can_spell(self.tokenizer, form)):
            found.append(self._match(self.tokenizer.encode_normal([form])[0], 0))
            if re.match("[aeiouhàâéèêîôœ]", form):  # French writes l'oiseau as one item
                found.append(self._match(self.tokenizer.encode_normal([f"l'{form}"])[0][1:], 1))
        return np.concatenate(found)

    def _match(self, tokens: np.ndarray, skipped: int) -> np.ndarray:
        if not len(tokens):
            return np.zeros((0, 2), int)
        at = self.order[self.edges[tokens[0]] : self.edges[tokens[0] + 1]]
        for offset, token in enumerate(tokens[1:], 1):
            at = at[self.ids[at + offset] == token]
        after, size = self.ids[at + len(tokens)], len(tokens) - skipped
        at = at[(self.tokenizer.starts_item[after] | (after == self.tokenizer.eos)) & (size > 0)]
        return np.column_stack([at + skipped, np.full(len(at), size)])

    def uses(self, found: np.ndarray) -> Uses:
        utterance = np.searchsorted(self.starts, found[:, 0], side="right") - 1
        return Uses(
            self.text.take(utterance), found[:, 0] - self.starts[utterance] - 1, found[:, 1]
        )


def mean_surprisals(trained: Trained, words: list[Uses]) -> list[float]:
    """Each word's mean over its uses."""
    uses = [
        (own.utterances[use].tolist(), int(start), int(start + size))
        for own in words
        for use, (start, size) in enumerate(zip(own.places, own.sizes, strict=True))
    ]
    values = iter((_given_the_start if trained.causal else _given_both_sides)(trained, uses))
    return [fmean(next(values) for _ in own.places) for own in words]


_Use = tuple[list[int], int, int]  # an utterance's ids, and where the word starts and ends in them


def _given_the_start(trained: Trained, uses: list[_Use]) -> list[float]:
    cut_short = Sequences.from_lists(ids[:end] for ids, _, end in uses)
    scored = zip(word_surprisals(Scorer(trained, "causal"), cut_short), uses, strict=True)
    return [float(found.nats[start:end].sum()) for found, (_, start, end) in scored if found]


def _given_both_sides(trained: Trained, uses: list[_Use]) -> list[float]:
    """A masked model predicts the word's tokens from left to right."""
    tokenizer = trained.tokenizer
    questions = [
        masked_question([tokenizer.bos, *ids, tokenizer.eos], 1 + place, 1 + end, tokenizer)
        for ids, start, end in uses
        for place in range(start, end)
    ]
    answers = iter(ask(trained.model, questions))
    return [sum(next(answers)[0] for _ in range(start, end)) for _, start, end in uses]
