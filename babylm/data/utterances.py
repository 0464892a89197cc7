"""What passes from step to step on the way from a corpus to its stages. See steps.py."""

from collections import Counter
from dataclasses import dataclass, field, fields

import numpy as np

from babylm.config import Config
from babylm.data.normal_form import is_word
from babylm.data.prepare import Prepared
from babylm.data.sequences import Sequences
from babylm.data.tokenizer import Tokenizer

TRAIN, VALIDATION, TEST, DOSE = range(4)  # what an utterance is for
CORPUS, MIX, ADDED = range(3)  # where it comes from


@dataclass(frozen=True)
class Utterances:
    """A table with a row for each utterance."""

    text: Sequences  # its tokens
    stage: np.ndarray
    part: np.ndarray  # TRAIN, VALIDATION, TEST or DOSE
    source: np.ndarray  # CORPUS, MIX or ADDED
    index: np.ndarray  # its place in that source
    transcript: np.ndarray
    rank: np.ndarray  # its place once its stage's training transcripts are shuffled

    @classmethod
    def of(cls, data: Prepared, source: int = CORPUS) -> "Utterances":
        count = len(data.utterances)
        index = np.arange(count, dtype=np.int32)
        part = np.full(count, TRAIN, np.int8)
        sources = np.full(count, source, np.int8)
        return cls(data.utterances, data.stage, part, sources, index, data.transcript, index)

    def __len__(self) -> int:
        return len(self.text)

    def __add__(self, other: "Utterances") -> "Utterances":
        columns = map(np.concatenate, zip(self._columns(), other._columns(), strict=True))
        return Utterances(Sequences.join([self.text, other.text]), *columns)

    def take(self, which: np.ndarray) -> "Utterances":
        return Utterances(self.text.take(which), *(column[which] for column in self._columns()))

    def without(self, rows: np.ndarray) -> "Utterances":
        return self.take(np.delete(np.arange(len(self)), rows))

    @property
    def training(self) -> np.ndarray:
        """The rows that are for training."""
        return np.flatnonzero(self.part == TRAIN)

    def training_by_stage(self) -> dict[int, np.ndarray]:
        rows = self.training
        stage = self.stage[rows]
        return {n: rows[stage == n] for n in np.flatnonzero(np.bincount(stage)).tolist()}

    def _columns(self) -> list[np.ndarray]:
        return [getattr(self, column.name) for column in fields(self)[1:]]


@dataclass(frozen=True)
class Context:
    """What a step may look at, and where it counts what it leaves out."""

    data: Prepared
    config: Config
    left_out: Counter[str] = field(default_factory=Counter)

    def words(self, utterances: Utterances) -> np.ndarray:
        """How many words each utterance has, without its punctuation."""
        return count_words_of(utterances.text, self.data.tokenizer)


def count_words_of(text: Sequences, tokenizer: Tokenizer) -> np.ndarray:
    starts_word = tokenizer.starts_word[text.ids]
    if text.spellings is not None:  # A rare mark is <rare> too, and is no word.
        rare = np.flatnonzero(text.ids == tokenizer.rare)
        starts_word[rare] = [is_word(stem or "rare") for stem in text.spellings[rare]]
    return _count(text, starts_word)


def count_tokens(text: Sequences, counted: np.ndarray) -> np.ndarray:
    """In each sequence, how many tokens are of a kind. `counted` has a truth value for each id."""
    return _count(text, counted[text.ids])


def _count(text: Sequences, chosen: np.ndarray) -> np.ndarray:
    before = np.zeros(len(text.ids) + 1, np.int32)
    np.cumsum(chosen, out=before[1:])
    return before[text.ends] - before[text.starts]
