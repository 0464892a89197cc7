"""From utterances with ages to the text of each stage (Shah, sections 3.1 and 3.3).

A *stage* is a span of the child's age, by default one year. The model trains on one stage after
another. Read this file from the top:

    stage_of_age   decides which stage an utterance belongs to
    hold_out       sets some of each stage's transcripts aside for validation
    ORDERS         are the curricula, which say in what order the training text is heard
    split_by_age   builds each Stage, and a Stage gives the batch for each of its steps

To add a curriculum, write a function that returns an Order, put it in ORDERS, and train with
--order NAME.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.random import Generator

from babylm.config import Config, DataConfig, for_stage
from babylm.data.sequences import Sequences, count_batches, cut_into_batches
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError
from babylm.seeds import generator

TRAIN, VALIDATION, TEST = range(3)  # the parts into which a corpus is split
Table = TypeVar("Table", bound="Utterances")


@dataclass(frozen=True)
class Utterances:
    """A table with a row for each utterance. Rows are in the order in which they were spoken."""

    text: Sequences  # its token ids
    transcript: np.ndarray  # [N] a number for the recording or the book that it comes from
    stage: np.ndarray  # [N] counted from 1
    part: np.ndarray  # [N] TRAIN, VALIDATION or TEST

    def __len__(self) -> int:
        return len(self.text)

    def take(self: Table, rows: np.ndarray) -> Table:
        """Select or reorder rows, given their indices or a boolean mask."""
        columns = {name: column[rows] for name, column in vars(self).items() if name != "text"}
        return replace(self, text=self.text.take(rows), **columns)


def stage_of_age(months: np.ndarray, settings: DataConfig) -> np.ndarray:
    """By default, stage 1 is from 0 months up to but not including 12, and stage 2 is next.

    An age below the first edge gets 0, and one beyond the last gets one more than the last stage.
    train.py leaves such utterances out.
    """
    return np.searchsorted(12 * np.array(settings.age_edges), months, side="right")


def hold_out(transcript: np.ndarray, stage: np.ndarray, settings: DataConfig) -> np.ndarray:
    """Given each utterance's transcript and stage, return its part: TRAIN, VALIDATION or TEST.

    Whole transcripts are held out, because the utterances of one recording resemble each other.
    """
    part = np.full(len(stage), TRAIN, np.int8)
    for number in np.unique(stage).tolist():
        rows = np.flatnonzero(stage == number)
        rank = shuffle_transcripts(transcript[rows], number, settings)
        count = int(rank.max()) + 1
        test_share = settings.test_fraction
        validation_share = 1 - for_stage(settings.train_fractions, number) - test_share
        # Each part that is asked for gets at least one transcript, if training can spare it.
        test = min(max(1, round(test_share * count)), max(0, count - 2)) if test_share else 0
        validation = min(max(1, round(validation_share * count)), count - 1 - test)
        part[rows[rank >= count - test - validation]] = VALIDATION
        part[rows[rank >= count - test]] = TEST
    return part


def shuffle_transcripts(transcript: np.ndarray, stage: int, settings: DataConfig) -> np.ndarray:
    """Shuffle a stage's transcripts, and return the new rank of each utterance's transcript.

    The run's seed plays no part, so every seed and every curriculum validates on the same text.
    """
    names, which = np.unique(transcript, return_inverse=True)
    if len(names) < (3 if settings.test_fraction else 2):
        return np.arange(len(transcript))  # There are too few, so the last utterances are held out.
    return generator("split", stage).permutation(len(names))[which]


class Order(NamedTuple):
    """What a curriculum returns. It is given all the training utterances, youngest stage first.

    Every stage keeps the size that it has in age order. If stage 1 had 1,000 utterances, it now
    hears the first 1,000 of `rows`, and stage 2 goes on from there. So all curricula hear the same
    utterances in the same number of steps, and differ only in when.
    """

    rows: np.ndarray  # the index of every utterance, once each, from the first heard to the last
    shuffle: bool = True  # Each epoch shuffles its stage. If false, it follows `rows` exactly.


def by_age(utterances: Utterances, tokenizer: Tokenizer, rng: Generator) -> Order:
    """Shah's curriculum: speech to the youngest children comes first."""
    return Order(np.arange(len(utterances)))


def oldest_first(utterances: Utterances, tokenizer: Tokenizer, rng: Generator) -> Order:
    return Order(np.arange(len(utterances))[::-1])


def shuffled(utterances: Utterances, tokenizer: Tokenizer, rng: Generator) -> Order:
    """No curriculum at all: each stage is a random sample of every age."""
    return Order(rng.permutation(len(utterances)))


def short_first(utterances: Utterances, tokenizer: Tokenizer, rng: Generator) -> Order:
    """Start small (Elman 1993). Utterances of the same length come in a random order."""
    rows = rng.permutation(len(utterances))
    return Order(rows[np.argsort(utterances.text.lengths[rows], kind="stable")])


def in_sequence(utterances: Utterances, tokenizer: Tokenizer, rng: Generator) -> Order:
    """Age order, with each transcript heard from its start to its end (Feng et al. 2024)."""
    return Order(np.arange(len(utterances)), shuffle=False)


ORDERS: dict[str, Callable[[Utterances, Tokenizer, Generator], Order]] = {
    "age": by_age,
    "reversed": oldest_first,
    "shuffled": shuffled,
    "short-first": short_first,
    "in-sequence": in_sequence,
}


@dataclass(frozen=True)
class Split:
    """One stage's training, validation or test text."""

    sequences: Sequences  # what batches are made of: the utterances, or with data.chunks, chunks
    utterances: Sequences  # single utterances or sentences, which the word-order objective needs


@dataclass(frozen=True, eq=False)
class Stage:
    number: int
    train: Split
    validation: Split
    test: Split
    shuffle: bool  # Does each epoch take the training text in a new order?
    batches_per_epoch: int
    steps: int  # one for each batch of each epoch
    steps_before: int  # in all the earlier stages
    run_steps: int  # in all the stages together

    def batch(self, step: int, config: Config) -> Sequences:
        """The sequences that the model hears at a step, which is counted from the stage's start."""
        return self.train.sequences.take(self.batch_rows(step, config))

    def batch_rows(self, step: int, config: Config) -> np.ndarray:
        epoch, batch = divmod(step, self.batches_per_epoch)
        return epoch_batches(self, epoch, config)[batch]


@lru_cache(maxsize=1)  # All the steps of an epoch ask for the same list.
def epoch_batches(stage: Stage, epoch: int, config: Config) -> list[np.ndarray]:
    """The rows of each batch of one epoch. An epoch takes every training sequence exactly once."""
    lengths = stage.train.sequences.lengths
    rows = np.arange(len(lengths))
    if stage.shuffle:
        rows = generator(config.seed, stage.number, epoch, "shuffle").permutation(rows)
    return np.split(rows, cut_into_batches(lengths[rows], stage.batches_per_epoch, config.training))


def split_by_age(utterances: Utterances, tokenizer: Tokenizer, config: Config) -> list[Stage]:
    """Build a Stage for each age that has training text. `utterances.text` holds token ids."""
    # Batches are made of the rows of `batched`. For Shah, those are simply the utterances.
    batched = utterances
    if config.data.chunks:
        batched, utterances = chunks_and_sentences(utterances, tokenizer, config)

    # The steps are counted before the curriculum is applied, so they are the same for all of them.
    training = batched.take(batched.part == TRAIN)
    numbers = np.unique(training.stage).tolist()
    lengths = training.text.lengths
    batches = [count_batches(lengths[training.stage == n], config.training) for n in numbers]
    steps = [config.training.passes * count for count in batches]

    batched, shuffle = apply_curriculum(batched, tokenizer, config)
    utterances, _ = apply_curriculum(utterances, tokenizer, config)

    def split(number: int, part: int) -> Split:
        def text_in(table: Utterances) -> Sequences:
            return table.text.take((table.stage == number) & (table.part == part))

        return Split(sequences=text_in(batched), utterances=text_in(utterances))

    return [
        Stage(
            number,
            train=split(number, TRAIN),
            validation=split(number, VALIDATION),
            test=split(number, TEST),
            shuffle=shuffle,
            batches_per_epoch=batches[index],
            steps=steps[index],
            steps_before=sum(steps[:index]),
            run_steps=sum(steps),
        )
        for index, number in enumerate(numbers)
    ]


def apply_curriculum(utterances: Table, tokenizer: Tokenizer, config: Config) -> tuple[Table, bool]:
    """Move the training utterances to the stages that hear them. Also returns Order.shuffle."""
    by_stage = utterances.take(np.argsort(utterances.stage, kind="stable"))
    training = np.flatnonzero(by_stage.part == TRAIN)
    rng = generator(config.seed, "line")  # The order lays all the utterances in one line.
    order = ORDERS[config.data.order](by_stage.take(training), tokenizer, rng)
    if not np.array_equal(np.sort(order.rows), np.arange(len(training))):
        raise UserError(f"The order {config.data.order} must list every utterance exactly once.")
    rows = np.arange(len(by_stage))
    rows[training] = training[order.rows]  # Held-out utterances stay with their own age.
    return replace(by_stage.take(rows), stage=by_stage.stage), order.shuffle


def chunks_and_sentences(
    utterances: Utterances, tokenizer: Tokenizer, config: Config
) -> tuple[Utterances, Utterances]:
    """Fung et al. train on books, in chunks of running text that fill the model's length.

    Returns those chunks, and the single sentences that are neither too short nor too long. A chunk
    ends between two words, and never runs from one transcript or part into the next.
    """
    text, limit = utterances.text, config.model.max_length
    starts_item = tokenizer.starts_item[text.ids]
    changes = (np.diff(utterances.transcript) != 0) | (np.diff(utterances.part) != 0)
    rows, starts, ends = [], [], []
    for document in np.split(np.arange(len(text)), np.flatnonzero(changes) + 1):
        start, stop = text.starts[document[0]], text.ends[document[-1]]
        while start < stop:
            end = min(start + limit, stop)
            word_starts = start + 1 + np.flatnonzero(starts_item[start + 1 : end + 1])
            if end < stop and len(word_starts):
                end = word_starts[-1]
            rows.append(document[0])  # A chunk has its document's transcript, stage and part.
            starts.append(start)
            ends.append(end)
            start = end
    chunks = replace(text, starts=np.array(starts), ends=np.array(ends))
    fits = (text.total(starts_item) >= config.data.min_items) & (text.lengths <= limit)
    return replace(utterances.take(np.array(rows)), text=chunks), utterances.take(fits)
