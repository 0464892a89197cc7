"""The text that the data steps work on: the corpus, a second corpus, and added sentences.

Sources holds their words, SourcedUtterances is the table that passes from step to step, and Context
is what each step may look at. The steps themselves are in steps.py.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cache

import numpy as np

from babylm.config import Config, DataConfig
from babylm.data.corpus import read_speech
from babylm.data.letters import text_form
from babylm.data.normal_form import is_word
from babylm.data.records import sentences_to_add
from babylm.data.select import Selection, select, select_any_age
from babylm.data.sequences import Sequences
from babylm.data.speech import Speech, spelled_out
from babylm.data.stages import TRAIN, Utterances
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import in_blocks, join, regroup
from babylm.messages import UserError
from babylm.settings import BOOLEANS

CORPUS, MIX, ADDED = range(3)  # where an utterance comes from


class Sources:
    """Every word and mark has one number, in `vocabulary`, whichever source it is in."""

    def __init__(
        self,
        settings: DataConfig,
        read: Callable[[DataConfig], Speech] = read_speech,
        choose: Callable[[Speech, DataConfig], Selection] = select,
    ) -> None:
        self.vocabulary: list[str] = []
        self._form = text_form(settings)
        self._numbers: dict[str, int] = {}
        self.selections: dict[int, Selection] = {}  # These three are by source.
        self.items: dict[int, Sequences] = {}  # of each utterance
        self.matches: dict[int, np.ndarray] = {}  # Does the removal's pattern match each?

        pattern, _ = removal_pattern(settings)
        column = settings.match_in if pattern else "text"
        self.take_in(CORPUS, choose(read(replace(settings, match_in=column)), settings))
        if settings.mix:  # It gives the same speakers' speech, or its text, whatever the ages.
            own = DataConfig(
                settings.mix, settings.tokenizer, as_spoken=settings.as_spoken, match_in=column
            )
            speech = read(own)
            roles = settings.roles if any(kind.role for kind in speech.kinds) else ()
            own = replace(own, roles=roles, exclude_roles=settings.exclude_roles)
            self.take_in(MIX, select_any_age(speech, own))
        if settings.add:
            self.items[ADDED] = self.numbered(map(str.split, sentences_to_add(settings.add)))
        if pattern:
            for source, chosen in self.selections.items():
                self.matches[source] = chosen.speech.matches(chosen.rows, str(pattern), column)

    def take_in(self, source: int, chosen: Selection) -> None:
        items = chosen.speech.items
        numbers = np.array(list(map(self.number, chosen.speech.vocabulary)), np.int32)
        self.selections[source] = chosen
        self.items[source] = replace(items, ids=numbers[items.ids]).take(chosen.rows)

    @property
    def corpus(self) -> Selection:
        return self.selections[CORPUS]

    def numbered(self, texts: Iterable[list[str]]) -> Sequences:
        """Lists of items as numbers. An item that is new is first put in the normal form."""

        @cache
        def numbers_of(item: str) -> list[int]:
            parts = [item] if item in self._numbers else self._form(item).split()
            return list(map(self.number, parts))

        return Sequences.from_lists(
            [n for item in text for n in numbers_of(item)] for text in texts
        )

    def number(self, item: str) -> int:
        if item not in self._numbers:
            self._numbers[item] = len(self.vocabulary)
            self.vocabulary.append(item)
        return self._numbers[item]

    def digest(self) -> str:
        """It changes with the text, but not with the seed, or when files are only moved."""
        codes = np.array([zlib.crc32(item.encode()) for item in self.vocabulary])
        arrays = [self.corpus.stage, self.corpus.transcript(), *self.matches.values()]
        for items in self.items.values():
            arrays += [codes[items.flat()], items.lengths]
        return hashlib.sha256(b"".join(array.astype("<u4").data for array in arrays)).hexdigest()


DOSE, REMOVED = 3, 4  # two more values of `part`, after TRAIN, VALIDATION and TEST


@dataclass(frozen=True)
class SourcedUtterances(Utterances):
    """The table that passes from step to step. Its `text` holds numbered words, and not tokens."""

    source: np.ndarray  # CORPUS, MIX or ADDED
    index: np.ndarray  # its place in that source
    rank: np.ndarray  # its place once its stage's transcripts are shuffled

    @classmethod
    def of(cls, sources: Sources, source: int) -> "SourcedUtterances":
        text, chosen = sources.items[source], sources.selections.get(source)
        index = np.arange(len(text), dtype=np.int32)
        stage, transcript = (chosen.stage, chosen.transcript()) if chosen else (0 * index, index)
        part, origin = np.full(len(text), TRAIN, np.int8), np.full(len(text), source, np.int8)
        return cls(text, transcript, stage, part, origin, index, index)

    def __add__(self, other: "SourcedUtterances") -> "SourcedUtterances":
        columns = map(np.concatenate, zip(self._columns(), other._columns(), strict=True))
        return SourcedUtterances(join([self.text, other.text]), *columns)

    def without(self, rows: np.ndarray) -> "SourcedUtterances":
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
    tokenizer: Tokenizer
    left_out: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    joined_words: bool = False  # A transform ran words together, so they cannot be counted.
    _tokens: Sequences | None = None

    def texts(self, text: Sequences) -> Iterator[str]:
        return spelled_out(text, self.sources.vocabulary)

    def words(self, text: Sequences) -> np.ndarray:
        """How many words each utterance has, without its punctuation."""
        return text.total(np.array(list(map(is_word, self.sources.vocabulary)))[text.ids])

    def letters(self, text: Sequences) -> np.ndarray:
        """How many characters each utterance has, without its spaces."""
        return text.total(np.array(list(map(len, self.sources.vocabulary)))[text.ids])

    def tokens(self, text: Sequences) -> np.ndarray:
        """How many tokens each utterance has."""
        return text.total(self.item_tokens().lengths[text.ids])

    def sizes(self, text: Sequences) -> np.ndarray:
        """In the unit of the budget."""
        return self.tokens(text) if self.config.data.train_tokens else self.words(text)

    def item_tokens(self) -> Sequences:
        """Each distinct item is tokenized once."""
        if self._tokens is None or len(self._tokens) < len(self.sources.vocabulary):
            self._tokens = self.tokenizer.encode([f" {item}" for item in self.sources.vocabulary])
        return self._tokens

    def tokenize(self, text: Sequences) -> Sequences:
        """An utterance's tokens are those of its items, end to end."""
        parts = []
        for block in in_blocks(text):
            items = regroup(block, block.lengths)
            parts.append(regroup(self.item_tokens().take(items.ids), self.tokens(items)))
        return join(parts)


def removal_pattern(settings: DataConfig) -> tuple[str | None, bool]:
    """The pattern, and whether this is its control. `remove_matched=true` borrows `remove`'s."""
    pattern, control = settings.remove or None, settings.remove_matched or None
    if control and control.lower() in ("true", "false"):
        if BOOLEANS[control.lower()] and not pattern:
            raise UserError("data.remove_matched takes the pattern that it is the control for.")
        control = pattern if BOOLEANS[control.lower()] else None
    if pattern and control and pattern != control:
        raise UserError(
            "data.remove and data.remove_matched have different patterns. A run is one or the "
            "other: set one of them to null."
        )
    return control or pattern, bool(control)
