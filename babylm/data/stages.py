"""What each stage trains and validates on: split, thin out, remove, order, and schedule."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from babylm.config import ENDS, Config
from babylm.data.order import reorder
from babylm.data.prepare import Prepared
from babylm.data.removal import matched_control, removal_pattern
from babylm.data.sequences import Sequences
from babylm.data.split import split_stages
from babylm.data.vocabulary import LEARNED
from babylm.messages import UserError
from babylm.schedule import Schedule, schedules
from babylm.seeds import generator


@dataclass(frozen=True)
class Split:
    utterances: Sequences  # or sentences, in prose
    sequences: Sequences  # what masked batches hold: the utterances, or chunks of running text

    @classmethod
    def join(cls, splits: Sequence["Split"]) -> "Split":
        utterances = Sequences.join([split.utterances for split in splits])
        return cls(utterances, Sequences.join([split.sequences for split in splits]))

    def halves(self) -> tuple["Split", "Split"]:
        u, s = len(self.utterances) // 2, len(self.sequences) // 2
        first = Split(self.utterances.take(slice(u)), self.sequences.take(slice(s)))
        return first, Split(
            self.utterances.take(slice(u, None)), self.sequences.take(slice(s, None))
        )


@dataclass(frozen=True)
class Stage:
    number: int
    train: Split
    validation: Split
    test: Split
    schedule: Schedule = Schedule(0, 0)  # noqa: RUF009 (it is frozen)
    removed: int = 0  # utterances, by data.remove or its control
    unmatched: int = 0  # how many more the control would have removed, had there been any


_Indices = dict[int, np.ndarray]  # by stage, into the prepared utterances
_PLENTY = 300_000  # training utterances; with fewer, data.thin_under does nothing


def make_stages(data: Prepared, config: Config) -> tuple[list[Stage], Counter[str]]:
    """The stages that have text to train on, and the utterances that were left out on the way."""
    settings, left_out = config.data, Counter[str]()
    fits, usable = _within_limits(data, config, left_out)
    parts = split_stages(usable, data.stage, data.transcript, settings)
    kept = fits | settings.chunks  # running text keeps its sentences of every length
    train = _subset({n: part[0][kept[part[0]]] for n, part in parts.items()}, data, config)
    train = _first_uses(train, data, left_out) if settings.distinct else train
    train = _thin(train, data, settings.thin_under, left_out)
    whole, (train, without) = train, _remove(train, data, config)

    def make_split(indices: np.ndarray) -> Split:
        utterances = data.utterances.take(indices[fits[indices]])
        limit = config.model.max_length
        return Split(
            utterances, cut_into_chunks(data, indices, limit) if settings.chunks else utterances
        )

    # A removal and its control both take the steps that the removal needs.
    numbers = [n for n in train if len(without[n]) and len(train[n])]
    if not numbers:
        raise UserError("Nothing is left to train on. Use a narrower data.remove, or more speech.")
    needed = {n: make_split(without[n]).sequences for n in numbers}
    tokens = {n: int(needed[n].lengths.sum()) + ENDS * len(needed[n]) for n in numbers}
    plan = schedules({n: len(needed[n]) for n in numbers}, config.training, tokens)
    splits = [make_split(train[n]) for n in numbers]
    utterances = reorder([split.utterances for split in splits], settings.order, config.seed)
    sequences = reorder([split.sequences for split in splits], settings.order, config.seed)
    stages = []
    for n, heard in zip(numbers, map(Split, utterances, sequences), strict=True):
        validation, test = make_split(parts[n][1]), make_split(parts[n][2])
        counts = len(whole[n]) - len(train[n]), len(train[n]) - len(without[n])
        stages.append(Stage(n, heard, validation, test, plan[n], *counts))
    reason = "by data.remove_matched" if removal_pattern(settings)[1] else "by data.remove"
    left_out[reason] = sum(len(whole[n]) - len(train[n]) for n in train)
    return stages, +left_out


def _within_limits(
    data: Prepared, config: Config, left_out: Counter[str]
) -> tuple[np.ndarray, np.ndarray]:
    """For each utterance: is its length allowed, and does it take part in the split?"""
    text, settings = data.utterances, config.data
    items = np.add.reduceat(data.tokenizer.starts_item[text.ids], text.starts, dtype=np.int32)
    too_long, too_short = text.lengths > config.model.max_length, items < settings.min_items
    if not settings.chunks:
        left_out[f"over {config.model.max_tokens} tokens"] = int(too_long.sum())
        left_out[f"under {settings.min_items} items"] = int((too_short & ~too_long).sum())
    fits = ~too_long & ~too_short
    # A learned tokenizer comes after the split, which so cannot depend on counts of tokens.
    learned = settings.tokenizer in LEARNED and settings.reading_rules > 1 and fits.any()
    return fits, (~too_short if learned else fits) | settings.chunks


def _subset(train: _Indices, data: Prepared, config: Config) -> _Indices:
    """Fung et al.'s nested data sizes: the same share of each stage's shuffled transcripts."""
    lengths = data.utterances.lengths
    tokens = {n: lengths[indices].cumsum() for n, indices in train.items() if len(indices)}
    available = sum(int(total[-1]) for total in tokens.values())
    wanted = config.data.train_tokens or available
    if wanted > available:
        raise UserError(
            f"data.train_tokens is {wanted:,}, but {config.data.corpus} has {available:,} tokens "
            "to train on. Give a larger --corpus, or lower data.train_tokens."
        )
    ends = {n: np.searchsorted(t, round(wanted / available * t[-1])) for n, t in tokens.items()}
    return {n: np.sort(train[n][: end + 1]) for n, end in ends.items()}


def _first_uses(train: _Indices, data: Prepared, left_out: Counter[str]) -> _Indices:
    """Each utterance only where it is first heard."""
    heard, firsts = set[bytes](), {}
    for n, indices in train.items():
        new = []
        for index, text in enumerate(data.utterances.take(indices).as_bytes()):
            if text not in heard:
                heard.add(text)
                new.append(index)
        firsts[n] = indices[new]
        left_out["heard before"] += len(indices) - len(new)
    return firsts


def _thin(train: _Indices, data: Prepared, under: int, left_out: Counter[str]) -> _Indices:
    """Short utterances teach the least syntax for their cost. A small corpus cannot spare them."""
    if sum(map(len, train.values())) < _PLENTY:
        return train
    lengths, kept = data.utterances.lengths, {}
    for n, indices in train.items():
        short = lengths[indices] < under
        kept[n] = indices[~short | (short.cumsum() % 4 == 1)]
        left_out[f"under {under} tokens, three in four"] += len(indices) - len(kept[n])
    return kept


def _remove(train: _Indices, data: Prepared, config: Config) -> tuple[_Indices, _Indices]:
    """What this run trains on, and what a run without the pattern does. A control's two differ."""
    pattern, control = removal_pattern(config.data)
    if pattern is None:
        return train, train
    speech, rows = data.selection.speech, data.selection.rows
    matches = {n: speech.matches(rows[indices], pattern) for n, indices in train.items()}
    wanted = sum(int(found.sum()) for found in matches.values())
    if not wanted:
        raise UserError(
            f"No utterance of the training text matches {pattern!r}. The text is in lower case, "
            "with a space before each mark. Try the pattern with `python -m babylm data search`."
        )
    without = {n: train[n][~matches[n]] for n in train}
    if not control:
        return without, without
    lengths, kept = data.utterances.lengths, {}
    for n, indices in train.items():
        rng = generator(config.seed, n, "control")
        kept[n] = indices[~matched_control(lengths[indices], matches[n], rng)]
    if (found := sum(len(train[n]) - len(kept[n]) for n in train)) < 0.9 * wanted:
        raise UserError(
            f"Too few other utterances are left to match: {wanted:,} match {pattern!r}, and the "
            f"control could leave out only {found:,}. Use a narrower pattern."
        )
    return kept, without


def cut_into_chunks(data: Prepared, indices: np.ndarray, limit: int) -> Sequences:
    """Cut running text into at most `limit` tokens, between words and never across documents."""
    text = data.utterances
    breaks = (np.diff(indices) != 1) | (np.diff(data.transcript[indices]) != 0)
    starts, ends = [], []
    for document in filter(len, np.split(indices, np.flatnonzero(breaks) + 1)):
        start, stop = text.starts[document[0]], text.ends[document[-1]]
        while start < stop:
            end = min(start + limit, stop)
            if end < stop:
                cuts = np.flatnonzero(data.tokenizer.starts_item[text.ids[start + 1 : end + 1]])
                end = start + 1 + cuts[-1] if len(cuts) else end
            starts.append(start)
            ends.append(end)
            start = end
    return Sequences(text.ids, np.array(starts, int), np.array(ends, int), text.spellings)
