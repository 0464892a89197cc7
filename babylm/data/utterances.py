"""What passes from step to step on the way from a corpus to its stages. See steps.py."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields

import numpy as np

from babylm.config import Config
from babylm.data.normal_form import is_word
from babylm.data.sequences import Sequences
from babylm.data.sources import Sources
from babylm.data.speech import spelled_out
from babylm.data.tokenizer import Tokenizer

TRAIN, VALIDATION, TEST, DOSE, REMOVED = range(5)  # what an utterance is for


@dataclass(frozen=True)
class Utterances:
    """A table with a row for each utterance."""

    text: Sequences  # its words and marks, as numbers in the sources' vocabulary
    stage: np.ndarray
    part: np.ndarray  # TRAIN, VALIDATION, TEST, DOSE or REMOVED
    source: np.ndarray  # CORPUS, MIX or ADDED
    index: np.ndarray  # its place in that source
    transcript: np.ndarray
    rank: np.ndarray  # its place once its stage's training transcripts are shuffled

    @classmethod
    def of(cls, sources: Sources, source: int) -> "Utterances":
        text, chosen = sources.items[source], sources.selections.get(source)
        index = np.arange(len(text), dtype=np.int32)
        stage, transcript = (chosen.stage, chosen.transcript()) if chosen else (0 * index, index)
        part, origin = np.full(len(text), TRAIN, np.int8), np.full(len(text), source, np.int8)
        return cls(text, stage, part, origin, index, transcript, index)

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


@dataclass
class Context:
    """What a step may look at, and where it says what it did."""

    sources: Sources
    config: Config
    tokenizer: Tokenizer | None  # None: it is yet to be learned, from what the steps leave
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    _tokens: Sequences | None = None

    def texts(self, text: Sequences) -> Iterator[str]:
        return spelled_out(text, self.sources.vocabulary)

    def words(self, text: Sequences) -> np.ndarray:
        """How many words each utterance has, without its punctuation."""
        return text.total(np.array(list(map(is_word, self.sources.vocabulary)))[text.ids])

    def tokens(self, text: Sequences) -> np.ndarray:
        """How many tokens each has. Until there is a tokenizer, each word or mark counts as one."""
        return text.total(self.item_tokens().lengths[text.ids]) if self.tokenizer else text.lengths

    def sizes(self, text: Sequences) -> np.ndarray:
        """In the unit of the budget."""
        return self.tokens(text) if self.config.data.train_tokens else self.words(text)

    def item_tokens(self) -> Sequences:
        """Each distinct item is tokenized once."""
        assert self.tokenizer
        if self._tokens is None or len(self._tokens) < len(self.sources.vocabulary):
            self._tokens = self.tokenizer.encode([f" {item}" for item in self.sources.vocabulary])
        return self._tokens

    def tokenize(self, text: Sequences) -> Sequences:
        """An utterance's tokens are those of its items, end to end."""
        parts = []
        for block in text.blocks():
            items = block.regrouped(block.lengths)
            parts.append(self.item_tokens().take(items.ids).regrouped(self.tokens(items)))
        return Sequences.join(parts)
