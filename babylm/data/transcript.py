"""What every reader returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

DAYS_PER_MONTH = 365.25 / 12
ROLE = "speaker's role"
UNINTELLIGIBLE = "unintelligible"
UNTRANSCRIBED = "with xxx, yyy or www"
EVERY_COLUMN = "*"  # As data.match_in, it asks a reader for all that `export` writes.
NO_WORDS = "no words"
SWITCHED = "another language"  # than its transcript's


class Utterance(NamedTuple):
    text: str
    role: str = ""  # such as Mother; empty if the file does not say
    language: str = ""  # such as eng
    flaw: str = ""  # why it cannot be trained on, such as "unintelligible"
    annotated: str = ""  # a child's CHAT line as it stands, if it marks an error or a replacement
    columns: tuple[tuple[str, str], ...] = ()  # the tiers or columns that were asked for, by name


@dataclass(frozen=True)
class Transcript:
    """Utterances heard at one age, or a document's sentences. Pieces with one name are one."""

    name: str
    utterances: Sequence[Utterance | str]  # a bare text has no known speaker or language
    age: float | None = None  # None: missing
    unit: Literal["months", "days or months", "undated"] = "months"  # undated: files without ages
    other_ages: tuple[float, ...] = ()  # of further target children


class LeftOut(Exception):
    """An utterance that is not kept. The message is the reason that the audit counts."""
