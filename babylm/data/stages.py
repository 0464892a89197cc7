"""What each stage trains and validates on (Shah, section 3.1; Fung et al.'s nested data sizes).

The split does not depend on the run's seed, so all seeds and orders validate on the same text.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from babylm.config import Config, for_stage
from babylm.data.prepare import Prepared
from babylm.data.sequences import Sequences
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


def make_stages(data: Prepared, config: Config) -> tuple[list[Stage], Counter[str]]:
    """The stages that have text to train on, and the utterances that the length limits left out."""
    lengths, limit = data.utterances.lengths, config.model.max_tokens - 2
    items = np.add.reduceat(
        data.tokenizer.starts_item[data.utterances.ids], data.utterances.starts, dtype=np.int32
    )
    too_long, too_short = lengths > limit, items < config.data.min_items
    fits = ~too_long & ~too_short
    left_out: Counter[str] = Counter()
    if not config.data.chunks:
        left_out[f"over {config.model.max_tokens} tokens"] = int(too_long.sum())
        left_out[f"under {config.data.min_items} items"] = int((too_short & ~too_long).sum())

    def make_split(indices: np.ndarray) -> Split:
        utterances = data.utterances.take(indices[fits[indices]])
        return Split(
            utterances, _chunks(data, indices, limit) if config.data.chunks else utterances
        )

    usable = fits | config.data.chunks  # running text keeps its sentences of every length
    indices = {
        int(n): _split(np.flatnonzero(usable & (data.stage == n)), data.transcript, int(n), config)
        for n in np.unique(data.stage[usable])
    }
    if not indices:
        raise UserError(
            "No utterance fits between data.min_items and model.max_tokens. "
            "For running text, use --format prose."
        )
    share = _subset_share(
        sum(int(lengths[train].sum()) for train, _, _ in indices.values()), config
    )
    stages = []
    heard: set[bytes] = set()
    for number, (train, validation, test) in indices.items():
        tokens = lengths[train].cumsum()
        train = np.sort(train[: 1 + np.searchsorted(tokens, round(share * tokens[-1]))])
        if config.data.distinct:
            new = _first_uses(data.utterances.take(train), heard)
            left_out["heard before"] += len(train) - len(new)
            train = train[new]
        if len(train):
            stages.append(
                Stage(number, make_split(train), make_split(validation), make_split(test))
            )
    plan = schedules({s.number: len(s.train.sequences) for s in stages}, config.training)
    return [replace(s, schedule=plan[s.number]) for s in _in_order(stages, config)], +left_out


def _first_uses(utterances: Sequences, heard: set[bytes]) -> list[int]:
    """The utterances that are not yet in `heard`, which they then join."""
    new = []
    for index in range(len(utterances)):
        if (text := utterances[index].tobytes()) not in heard:
            heard.add(text)
            new.append(index)
    return new


def _split(
    indices: np.ndarray, transcript: np.ndarray, stage: int, config: Config
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Train, validation and test. Whole transcripts are held out, if there are enough of them.

    Training transcripts come back shuffled, so that any prefix of them is a fair subset.
    """
    test_share = config.data.test_fraction
    validation_share = 1 - for_stage(config.data.train_fractions, stage) - test_share
    names, unit = np.unique(transcript[indices], return_inverse=True)
    if len(names) >= (3 if test_share else 2):
        rank = generator("split", stage).permutation(len(names))[unit]
    else:
        rank = np.arange(len(indices))  # give up the last lines
    units = int(rank.max()) + 1
    test = min(max(1, round(test_share * units)), max(0, units - 2)) if test_share else 0
    validation = min(max(1, round(validation_share * units)), units - 1 - test)
    train = units - validation - test
    shuffled = indices[np.argsort(rank, kind="stable")]
    return (
        shuffled[: np.count_nonzero(rank < train)],
        indices[(rank >= train) & (rank < train + validation)],
        indices[rank >= train + validation],
    )


def _subset_share(available: int, config: Config) -> float:
    wanted = config.data.train_tokens or available
    if wanted > available:
        raise UserError(
            f"data.train_tokens is {wanted:,}, but {config.data.corpus} has {available:,} tokens "
            "to train on. Give a larger --corpus, or lower data.train_tokens."
        )
    return wanted / available


def _chunks(data: Prepared, indices: np.ndarray, limit: int) -> Sequences:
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
    return Sequences(text.ids, np.array(starts, int), np.array(ends, int))


def _in_order(stages: list[Stage], config: Config) -> list[Stage]:
    """The controls for age: lay all training text in one line, and cut it at the same sizes."""
    if config.data.order == "age":
        return stages

    def recut(parts: list[Sequences]) -> list[Sequences]:
        line = Sequences.join(parts)
        order = np.arange(len(line))[::-1]
        if config.data.order == "shuffled":
            order = generator(config.seed, "line").permutation(len(line))
        cuts = np.cumsum([len(part) for part in parts])[:-1]
        return [line.take(piece) for piece in np.split(order, cuts)]

    utterances = recut([stage.train.utterances for stage in stages])
    sequences = recut([stage.train.sequences for stage in stages])
    return [
        replace(stage, train=Split(*train))
        for stage, *train in zip(stages, utterances, sequences, strict=True)
    ]
