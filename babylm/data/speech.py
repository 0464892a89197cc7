"""All that was read from a corpus, as a table of utterances that can be searched.

The table is a few arrays, so that it can hold millions of rows.
"""

import json
import re
import signal
import threading
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from babylm.data.downloads import locate
from babylm.data.normal_form import is_word, normal_form
from babylm.data.records import SUFFIXES, one_file, read_texts, text_column
from babylm.data.sequences import Sequences
from babylm.data.tokens import end_to_end, in_blocks
from babylm.data.transcript import Transcript, Utterance
from babylm.files import File
from babylm.messages import UserError, notice, progress


def spelled_out(items: Sequences, vocabulary: list[str]) -> Iterator[str]:
    """Each utterance's text, from the numbers of its words and marks."""
    spelling = np.array(vocabulary, object)
    for block in in_blocks(items):
        flat, ends = spelling[block.flat()].tolist(), block.lengths.cumsum().tolist()
        yield from (" ".join(flat[a:b]) for a, b in zip([0, *ends], ends, strict=False))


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
    columns: dict[str, dict[int, str]] = field(default_factory=dict)  # Utterance.columns, by row

    @cached_property
    def words(self) -> np.ndarray:
        """How many words each row has, without its punctuation."""
        return self.items.total(np.array(list(map(is_word, self.vocabulary)), bool)[self.items.ids])

    def where(self, test: Callable[[Utterance], object]) -> np.ndarray:
        """For each row: do its role, language and flaw pass the test?"""
        return np.array([bool(test(kind)) for kind in self.kinds], bool)[self.kind]

    def texts(self, rows: np.ndarray) -> Iterator[str]:
        return spelled_out(self.items.take(rows), self.vocabulary)

    def column(self, name: str, rows: np.ndarray) -> Iterator[str]:
        """The rows' texts, or their cells in a tier or column that was asked for."""
        if name == "text":
            return self.texts(rows)
        if name not in self.columns:
            raise UserError(
                f"The corpus has no tier or column {name!r} to search in. Check its name, or make "
                "a table with a column `tags`: python -m babylm data tag CORPUS OUT.csv"
            )
        return (self.columns[name].get(row, "") for row in rows.tolist())

    def matches(self, rows: np.ndarray, pattern: str, column: str = "text") -> np.ndarray:
        """For each of the rows: is the regular expression found in that column?"""
        if column != "text" and (empty := sum(not cell for cell in self.column(column, rows))):
            notice(f"Utterances with nothing in {column}: {empty:,} of {len(rows):,}.")
        return find_matches(pattern, self.column(column, rows), len(rows))

    def to_arrays(self) -> dict[str, np.ndarray]:
        heads = [[t.name, t.age, t.unit, t.other_ages] for t in self.transcripts]
        rest = [self.vocabulary, self.kinds, heads, self.annotated, self.left_out, self.notes]
        rest.append(self.columns)
        arrays = {"ids": self.items.ids, "ends": self.items.ends, "kind": self.kind}
        text = np.frombuffer(json.dumps(rest).encode(), np.uint8)
        return arrays | {"transcript": self.transcript, "rest": text}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Speech":
        *rest, columns = json.loads(arrays["rest"].tobytes())
        vocabulary, kinds, heads, annotated, left_out, notes = rest
        return cls(
            vocabulary,
            end_to_end(arrays["ids"], arrays["ends"]),
            [Utterance(*kind[:4]) for kind in kinds],
            arrays["kind"],
            [Transcript(name, (), age, unit, tuple(more)) for name, age, unit, more in heads],
            arrays["transcript"],
            _by_row(annotated),
            Counter(left_out),
            notes,
            {name: _by_row(cells) for name, cells in columns.items()},
        )


def _by_row(cells: dict[str, str]) -> dict[int, str]:
    """JSON keeps every key as text."""
    return {int(row): cell for row, cell in cells.items()}


class SpeechBuilder:
    """Takes one transcript at a time, so that no more than one file is ever held as text."""

    def __init__(self, normal_form: Callable[[str], str]) -> None:
        self.normal_form = normal_form
        self.numbers: dict[str, int] = {}  # of every item
        self.kinds: dict[tuple[str, ...], int] = {}
        self.ids, self.ends, self.kind, self.transcript = (array(code) for code in "iqii")
        self.transcripts: list[Transcript] = []
        self.annotated: dict[int, str] = {}
        self.columns: dict[str, dict[int, str]] = {}

    def add(self, transcript: Transcript) -> None:
        for utterance in transcript.utterances:
            utterance = Utterance(utterance) if isinstance(utterance, str) else utterance
            if utterance.annotated:
                self.annotated[len(self.ends)] = utterance.annotated
            for name, cell in utterance.columns:
                self.columns.setdefault(name, {})[len(self.ends)] = cell
            self.ids.extend(self._number(utterance.text))
            self.ends.append(len(self.ids))
            self.kind.append(self.kinds.setdefault(utterance[1:4], len(self.kinds)))
        self.transcript.extend([len(self.transcripts)] * len(transcript.utterances))
        self.transcripts.append(replace(transcript, utterances=()))

    def _number(self, text: str) -> list[int]:
        items = filter(None, self.normal_form(text).split(" "))
        return [self.numbers.setdefault(item, len(self.numbers)) for item in items]

    def finish(self, left_out: Counter[str], notes: list[str]) -> Speech:
        return Speech(
            list(self.numbers),
            end_to_end(np.asarray(self.ids), np.asarray(self.ends)),
            [Utterance("", role, language, flaw) for role, language, flaw in self.kinds],
            np.asarray(self.kind),
            self.transcripts,
            np.asarray(self.transcript),
            self.annotated,
            left_out,
            notes,
            self.columns,
        )


PATIENCE = 15.0  # seconds of searching, after which the user gets a hint
_SLOW = (
    "The search is slow. A repeat inside a repeat, as in (\\w+ ?)+, can take for ever on one long "
    "utterance. Press Ctrl-C, and give the pattern only one way to match, as in (\\w+ )+."
)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(
            f"The pattern {pattern!r} is not a regular expression: {error}. To mean a mark such "
            "as ? or ( itself, put a backslash before it."
        ) from None


def check_pattern(pattern: str, column: str) -> None:
    """Refuse a pattern that means nothing, and warn of one that cannot mean what it says."""
    if not pattern:
        raise UserError("The pattern is empty. Give one, or use null for no pattern.")
    if pattern.startswith("@"):
        if column != "text":
            raise UserError(f"{pattern} lists utterances, so it cannot be sought in {column}.")
        return
    ignores_case = compile_pattern(pattern).flags & re.IGNORECASE
    literal = re.sub(r"\\.|\(\?P[<=]\w+|\[[^\]]*[a-z][^\]]*\]", "", pattern)
    if column == "text" and not ignores_case and literal != literal.lower():
        notice(f"Warning: {pattern} has capitals, which never match: the text is in lower case.")
    if pattern == "none":
        notice("The pattern is the word `none`. For no pattern, use null.")


def find_matches(pattern: str, texts: Iterable[str], count: int) -> np.ndarray:
    if pattern.startswith("@"):
        return _find_listed(one_file(locate(pattern[1:]), (".txt", *SUFFIXES)), texts)
    search = compile_pattern(pattern).search
    with _hint_if_slow(), progress(texts, "searching", total=count) as each:
        return np.array([search(text) is not None for text in each], bool)


def _find_listed(file: File, texts: Iterable[str]) -> np.ndarray:
    """`@FILE` matches the utterances that it lists. One without a final mark matches with any."""
    lines = [text for text, _ in read_texts(file, "")] if text_column(file) else file.lines()
    listed = set(map(normal_form, lines)) - {""}
    forms = [text if text in listed else text.rstrip(".?! ") for text in texts]
    if unmatched := listed.difference(forms):
        notice(
            f"{len(unmatched):,} of the {len(listed):,} lines of {file.name} match no utterance, "
            f"such as {min(unmatched)!r}."
        )
    return np.array([form in listed for form in forms], bool)


@contextmanager
def _hint_if_slow() -> Iterator[None]:
    """Only a signal can interrupt one endless match. Windows has no such timer."""
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, lambda number, frame: notice(_SLOW))
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
