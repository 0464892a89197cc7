"""All that was read from a corpus, as columns: millions of utterances in a few arrays."""

import json
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from babylm.data.normal_form import is_word
from babylm.data.sequences import Sequences
from babylm.data.transcript import Transcript, Utterance
from babylm.messages import UserError

_AT_ONCE = 100_000  # utterances, where all at once would take much memory


@dataclass(frozen=True)
class Speech:
    """A row for each utterance, by every speaker, in the order of the files."""

    vocabulary: list[str]  # every item: a word or a punctuation mark, in the normal form
    items: Sequences  # each row's, as numbers in the vocabulary
    kinds: list[Utterance]  # each distinct role, language and flaw, without a text
    kind: np.ndarray  # of each row
    transcripts: list[Transcript]  # each one's name and age, without its utterances
    transcript: np.ndarray  # of each row
    annotated: dict[int, str]  # by row: Utterance.annotated, where there is one
    left_out: Counter[str]  # what could not even be read, by reason
    notes: list[str]  # what the user should be told

    @cached_property
    def words(self) -> np.ndarray:
        """How many words each row has, without its punctuation."""
        marks = np.array([not is_word(item) for item in self.vocabulary], bool)[self.items.ids]
        before = np.zeros(len(marks) + 1, np.int32)
        np.cumsum(marks, out=before[1:])
        return self.items.lengths - (before[self.items.ends] - before[self.items.starts])

    def where(self, test: Callable[[Utterance], object]) -> np.ndarray:
        """For each row: do its role, language and flaw pass the test?"""
        return np.array([bool(test(kind)) for kind in self.kinds], bool)[self.kind]

    def texts(self, rows: np.ndarray) -> Iterator[str]:
        spelling = np.array(self.vocabulary, object)
        for block in self.blocks(rows):
            items, ends = spelling[block.flat()].tolist(), block.lengths.cumsum().tolist()
            yield from (" ".join(items[a:b]) for a, b in zip([0, *ends], ends, strict=False))

    def matches(self, rows: np.ndarray, pattern: str) -> np.ndarray:
        """For each of the rows: is the regular expression found in its normal form?"""
        search = compile_pattern(pattern).search
        return np.fromiter((bool(search(text)) for text in self.texts(rows)), bool, len(rows))

    def blocks(self, rows: np.ndarray) -> Iterator[Sequences]:
        return (self.items.take(rows[at : at + _AT_ONCE]) for at in range(0, len(rows), _AT_ONCE))

    def to_arrays(self) -> dict[str, np.ndarray]:
        heads = [[t.name, t.age, t.unit, t.other_ages] for t in self.transcripts]
        rest = [self.vocabulary, self.kinds, heads, self.annotated, self.left_out, self.notes]
        arrays = {"ids": self.items.ids, "ends": self.items.ends, "kind": self.kind}
        text = np.frombuffer(json.dumps(rest).encode(), np.uint8)
        return arrays | {"transcript": self.transcript, "rest": text}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Speech":
        vocabulary, kinds, heads, annotated, left_out, notes = json.loads(arrays["rest"].tobytes())
        return cls(
            vocabulary,
            Sequences.end_to_end(arrays["ids"], arrays["ends"]),
            [Utterance(*kind) for kind in kinds],
            arrays["kind"],
            [Transcript(name, (), age, unit, tuple(more)) for name, age, unit, more in heads],
            arrays["transcript"],
            {int(row): line for row, line in annotated.items()},
            Counter(left_out),
            notes,
        )


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(
            f"The pattern {pattern!r} is not a regular expression: {error}. To mean a mark such "
            "as ? or ( itself, put a backslash before it."
        ) from None


class SpeechBuilder:
    """Takes one transcript at a time, so that no more than one file is ever held as text."""

    def __init__(self, normal_form: Callable[[str], str]) -> None:
        self.normal_form = normal_form
        self.numbers: dict[str, int] = {}  # of every item
        self.settled: dict[str, int] = {}  # of those that no neighbour can change
        self.kinds: dict[tuple[str, ...], int] = {}
        self.ids, self.ends, self.kind, self.transcript = (array(code) for code in "iqii")
        self.transcripts: list[Transcript] = []
        self.annotated: dict[int, str] = {}

    def add(self, transcript: Transcript) -> None:
        for utterance in transcript.utterances:
            utterance = Utterance(utterance) if isinstance(utterance, str) else utterance
            if utterance.annotated:
                self.annotated[len(self.ends)] = utterance.annotated
            self.ids.extend(self._number(utterance.text))
            self.ends.append(len(self.ids))
            self.kind.append(self.kinds.setdefault(utterance[1:4], len(self.kinds)))
        self.transcript.extend([len(self.transcripts)] * len(transcript.utterances))
        self.transcripts.append(replace(transcript, utterances=()))

    def _number(self, text: str) -> list[int]:
        try:  # most texts are in the normal form already
            return list(map(self.settled.__getitem__, text.split(" "))) if text else []
        except KeyError:
            items = [item for item in self.normal_form(text).split(" ") if item]
        for item in items:
            if item not in self.numbers:
                self.numbers[item] = len(self.numbers)
                if self.normal_form(f"l {item} a") == f"l {item} a" and item != "'":
                    self.settled[item] = self.numbers[item]
        return [self.numbers[item] for item in items]

    def finish(self, left_out: Counter[str], notes: list[str]) -> Speech:
        return Speech(
            list(self.numbers),
            Sequences.end_to_end(np.asarray(self.ids), np.asarray(self.ends)),
            [Utterance("", *kind) for kind in self.kinds],
            np.asarray(self.kind),
            self.transcripts,
            np.asarray(self.transcript),
            self.annotated,
            left_out,
            notes,
        )
