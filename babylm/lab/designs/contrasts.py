"""The task `contrasts`: a critical region, a 2 by 2 interaction, or a choice among sentences.

A *trial* is one item, with its predictions and the surprisals that a learner gives its conditions.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Literal

import numpy as np

from babylm.data.downloads import locate
from babylm.data.normal_form import count_words, normal_form
from babylm.evaluation.artefacts import add_flag, flags_of, warn_of_unheard_words
from babylm.evaluation.pairs import groups_by, require_english
from babylm.evaluation.punctuation import Punctuation, punctuation_of
from babylm.evaluation.request import Request, Subject
from babylm.evaluation.scoring import TIE
from babylm.lab.designs.balanced import BALANCED, balanced_design
from babylm.lab.designs.items import Design, Item, is_yedetores, items_of_rows, read_design
from babylm.lab.designs.prediction import (
    Comparison,
    Joined,
    Part,
    Prediction,
    chance_of,
    parse_prediction,
)
from babylm.lab.designs.regions import (
    Sentence,
    as_shown,
    piece_lengths,
    piece_surprisals,
    word_across_regions,
)
from babylm.messages import UserError, notice
from babylm.runs.results import Result, Row


@dataclass(frozen=True)
class Options:
    predict: str | None = None  # for every item, in place of any that the file has
    per: Literal["text", "word"] | None = None  # `word` divides each surprisal by its words
    by: str | None = None  # columns of the file, to break the scores down by
    as_typed: bool = False  # Do not give sentences the training text's punctuation and transform.


@dataclass
class Trial:
    """One item, and what a learner made of it."""

    subset: str
    item: Item
    predictions: list[Prediction]
    nats: dict[Part, float] = field(default_factory=dict)
    flags: dict[str, int] = field(default_factory=dict)

    @property
    def comparisons(self) -> list[Comparison]:
        return [each for prediction in self.predictions for each in prediction.comparisons()]

    @property
    def regions_compared(self) -> set[int]:
        parts = (part for each in self.comparisons for part in each.margin.signs)
        return {region for _, region in parts if isinstance(region, int)}

    @property
    def scored(self) -> bool:
        return not any(np.isnan(self.nats[name, None]) for name in self.item.regions)

    @property
    def correct(self) -> float:
        """1 or 0. An item of `balanced` is two minimal pairs, and in those a tie gets half."""
        if len(self.predictions) == 1:
            return float(self.predictions[0].holds(self.nats))
        return fmean(0.5 if c.ties(self.nats) else c.holds(self.nats) for c in self.comparisons)

    @property
    def chance(self) -> float:
        return chance_of(self.predictions[0]) if len(self.predictions) == 1 else 0.5

    @property
    def effect(self) -> float:
        return fmean(prediction.effect(self.nats) for prediction in self.predictions)

    @property
    def chosen(self) -> list[str]:
        """The least surprising condition, or those that tie for it."""
        wholes = {name: self.nats[name, None] for name in self.item.regions}
        return [name for name, nats in wholes.items() if nats <= min(wholes.values()) + TIE]

    @property
    def tied(self) -> bool:
        if not self.predictions:
            return len(self.chosen) > 1
        return any(each.ties(self.nats) for each in self.comparisons)


def make_trials(design: Design, options: Options, limit: int | None) -> list[Trial]:
    parse = cache(parse_prediction)
    trials = []
    for subset, items in design.items():
        conditions = tuple(dict.fromkeys(name for item in items for name in item.regions))
        for number, item in enumerate(items):  # All are checked, whatever the limit.
            texts = [options.predict] if options.predict else item.predictions
            trial = Trial(
                subset,
                item,
                [parse(text, conditions, 1.0 if options.predict else item.unit) for text in texts],
            )
            _require_parts(trial)
            if limit is None or number < limit:
                trials.append(trial)
    without = [trial for trial in trials if not trial.predictions]
    if 0 < len(without) < len(trials):
        where = f"Item {without[0].item.name} of {without[0].subset}"
        raise UserError(f"{where} has no prediction, though others have. Give it one.")
    return trials


def _require_parts(trial: Trial) -> None:
    where, regions = f"Item {trial.item.name} of {trial.subset}", trial.item.regions
    if not trial.predictions:
        if len(regions) < 2:
            raise UserError(f"{where} has one condition, and nothing to compare it with.")
        for column in columns_of(trial.item):
            if column.lower().startswith("predict"):
                raise UserError(
                    f"The column {column} is not read. Call it `predict`, or rename it."
                )
    parts = [part for each in trial.comparisons for part in each.margin.signs]
    for name, region in parts:
        if name not in regions:
            raise UserError(f"{where} lacks the condition {name}, which its prediction names.")
        if isinstance(region, int) and not 1 <= region <= len(regions[name]):
            raise UserError(
                f"{where} has regions 1 to {len(regions[name])} in {name}, but the prediction asks "
                f"for {name}[{region}]. A | in a sentence ends a region."
            )
    if len({len(regions[name]) for name, region in parts if isinstance(region, int)}) > 1:
        notice(f"Warning: {where} has different numbers of regions. Check that no | is missing.")
    for own in regions.values():
        if len(own) > 1 and (word := word_across_regions(own)):
            raise UserError(f"{where} has a region that ends inside the word {word!r}. Move the |.")


def columns_of(item: Item) -> Row:
    """A column that differs between an item's conditions gets all its values."""
    names = dict.fromkeys(name for columns in item.columns.values() for name in columns)
    values = {n: [str(own[n]) for own in item.columns.values() if n in own] for n in names}
    return {name: "/".join(dict.fromkeys(filter(None, own))) for name, own in values.items()}


def score_trials(trials: list[Trial], subject: Subject, request: Request, options: Options) -> None:
    """Fill in each trial's surprisals and flags."""
    punctuation = punctuation_of(subject.trained, request, options.as_typed)
    transform = None if options.as_typed else subject.transform
    # Yedetore et al.'s measure is the mean from a question's second word to its question mark.
    as_yedetore = options.per != "text" and request.data and is_yedetores(Path(request.data))
    sentences = [
        as_shown(
            regions[0].split(" ", 1) if as_yedetore else regions, punctuation, transform, number
        )
        for number, trial in enumerate(trials)
        for regions in trial.item.regions.values()
    ]
    values = piece_surprisals(subject.learner, sentences)
    flags, lengths = {}, None
    if not request.brief:
        texts = [sentence.text for sentence in sentences]
        flags = flags_of(request, subject, texts, [len(trial.item.regions) for trial in trials])
        warn_about_items(request, subject, trials, punctuation)
        if subject.trained:
            lengths = piece_lengths(subject.trained.tokenizer, sentences)

    start = 0
    for number, trial in enumerate(trials):
        own, item = slice(start, start + len(trial.item.regions)), trial.item
        start = own.stop
        trial.nats = _by_part(item, sentences[own], values[own])
        if as_yedetore:
            for name, [text] in item.regions.items():
                trial.nats[name, 1] = trial.nats[name, None] = trial.nats[name, 2] / text.count(" ")
        elif options.per == "word":
            trial.nats = {part: nats / _words(item, part) for part, nats in trial.nats.items()}
        if trial.scored and np.isnan(sum(each.effect(trial.nats) for each in trial.comparisons)):
            raise UserError(
                f"In item {item.name}, the learner finds a text less surprising than its start, "
                "so it has no surprisal for a region. It must add no cost for a text's end."
            )
        trial.flags = {name: int(values[number]) for name, values in flags.items()}
        if lengths is not None:
            with_whole = [np.append(pieces, pieces.sum()) for pieces in lengths[own]]
            tokens = _by_part(item, sentences[own], with_whole)
            trial.flags["unequal_tokens"] = int(_are_unequal(trial, tokens))


def warn_about_items(
    request: Request, subject: Subject, trials: list[Trial], punctuation: Punctuation
) -> None:
    texts = [" ".join(regions) for trial in trials for regions in trial.item.regions.values()]
    if request.is_last(subject) and not request.brief:
        if request.data not in (None, BALANCED) or request.rows is not None:
            punctuation.announce(texts)
        warn_of_unheard_words(request, subject, list(map(punctuation.apply, texts)))


def _by_part(item: Item, sentences: list[Sentence], values: list[np.ndarray]) -> dict[Part, float]:
    """From a value for each piece of each sentence, and last one for the whole of it."""
    parts: dict[Part, float] = {}
    for name, sentence, own in zip(item.regions, sentences, values, strict=True):
        by_region = np.bincount(sentence.regions, own[:-1], len(item.regions[name]) + 1).tolist()
        parts |= {(name, region): by_region[region] for region in range(1, len(by_region))}
        parts[name, "*"] = sum(by_region[1:])
        parts[name, None] = float(own[-1])
    return parts


def _words(item: Item, part: Part) -> int:
    regions = item.regions[part[0]]
    text = regions[part[1] - 1] if isinstance(part[1], int) else " ".join(regions)
    return max(1, count_words(normal_form(text)))


def _are_unequal(trial: Trial, tokens: dict[Part, float]) -> bool:
    """Has one side more tokens than the other? In a crossed design, the differences cancel."""
    if not trial.predictions:
        return len({tokens[name, None] for name in trial.item.regions}) > 1
    surplus = [each.margin.of(tokens) - each.margin.constant for each in trial.comparisons]
    one_is_enough = any(isinstance(p, Joined) and p.word == "or" for p in trial.predictions)
    return any(surplus) if one_is_enough else sum(surplus) != 0


def balanced(request: Request) -> Iterator[Result]:
    if request.data or request.rows is not None:
        raise UserError("balanced is our own suite. For yours, use the task contrasts.")
    if request.learner is None:
        require_english(request.load(request.stages[0]), BALANCED, "Give your own to contrasts.")
    return contrasts(replace(request, data=BALANCED), BALANCED)


def contrasts(request: Request, task: str = "contrasts") -> Iterator[Result]:
    options = request.options(Options())
    design = _design(request)
    method: Row = {"limit": request.limit, "data": request.data_name()}
    if changes := request.changed(Options()):
        method["options"] = changes
    for subject in request.subjects(task):
        trials = make_trials(design, options, request.limit)
        groups = groups_by(options.by, [columns_of(trial.item) for trial in trials])
        score_trials(trials, subject, request, options)
        result = Result(task, subject.stage, subject.method | method)
        _summarise(result, trials)
        for subset, members in groups.items():
            _add_scores(result, subset, [trials[number] for number in members])
        credits = [(t.subset, t.correct if t.scored and t.predictions else None) for t in trials]
        for name in trials[0].flags:
            flags = np.array([trial.flags[name] for trial in trials])
            add_flag(result, name, flags, credits, warn=request.is_last(subject))
        result.items = [row for trial in trials for row in _item_rows(trial)]
        yield result


def _design(request: Request) -> Design:
    if request.rows is not None:
        return {"rows": items_of_rows(request.rows, "data")}
    if not request.data:
        raise UserError("contrasts needs --data: a table with item, condition and sentence.")
    return balanced_design() if request.data == BALANCED else read_design(locate(request.data))


def _summarise(result: Result, trials: list[Trial]) -> None:
    """Subset `all` is the mean over the files, whatever their sizes."""
    scored = [trial for trial in trials if trial.scored]
    if not scored:
        raise UserError("Every item is longer than the model's limit. Give shorter sentences.")
    if trials[0].predictions:
        for subset in dict.fromkeys(trial.subset for trial in scored):
            _add_scores(result, subset, [trial for trial in scored if trial.subset == subset])
        result.add_means(lambda metric: True)
    else:
        _add_scores(result, "", scored)
        subsets = dict.fromkeys(trial.subset for trial in scored)
        if len(subsets) > 1:
            for subset in subsets:
                _add_scores(result, subset, [trial for trial in scored if trial.subset == subset])
    result.add("all", "ties", sum(trial.tied for trial in scored), len(scored))
    result.add("all", "too_long", len(trials) - len(scored), len(trials))
    if len(scored) < len(trials):
        notice(f"Items over the model's limit, and not scored: {len(trials) - len(scored)}.")


def _add_scores(result: Result, subset: str, trials: Iterable[Trial]) -> None:
    trials = [trial for trial in trials if trial.scored]
    if trials and trials[0].predictions:
        result.add(subset, "accuracy", float(np.mean([t.correct for t in trials])), len(trials))
        result.add(subset, "effect", float(np.mean([t.effect for t in trials])), len(trials))
        result.add(subset, "chance", float(np.mean([t.chance for t in trials])), len(trials))
        return
    wins = {name: 0.0 for trial in trials for name in trial.item.regions}
    for chosen in (trial.chosen for trial in trials):
        for name in chosen:
            wins[name] += 1 / len(chosen)  # Conditions that tie share the item.
    for name, count in wins.items():
        label = f"chosen:{name}, {subset}" if subset else f"chosen:{name}"
        offered = sum(name in trial.item.regions for trial in trials)
        result.add(label, "share", count / offered, offered)


def _item_rows(trial: Trial) -> Iterator[Row]:
    outcome: Row = {"correct": None, "effect": None} if trial.predictions else {"chosen": None}
    if trial.scored and trial.predictions:
        outcome = {"correct": trial.correct, "effect": trial.effect}
    elif trial.scored:
        outcome = {"chosen": "/".join(trial.chosen)}
    for name, regions in trial.item.regions.items():
        for region, text in enumerate(regions, 1):
            row: Row = {"subset": trial.subset, "item": trial.item.name, "condition": name}
            row |= {"region": region, "text": text}
            for column, part in (("surprisal", region), ("sentence_surprisal", None)):
                row[column] = None if np.isnan(nats := trial.nats[name, part]) else nats
            row |= outcome | trial.flags
            users = trial.item.columns[name]
            yield row | {f"user_{key}" if key in row else key: users[key] for key in users}
