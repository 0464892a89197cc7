"""What every reader returns."""

from dataclasses import dataclass
from typing import Literal

DAYS_PER_MONTH = 365.25 / 12
ROLE = "speaker's role"
UNINTELLIGIBLE = "unintelligible"
NO_WORDS = "no words"


@dataclass(frozen=True)
class Transcript:
    """Utterances heard at one age, or a document's sentences. Pieces with one name are one."""

    name: str
    utterances: list[str]
    age: float | None = None  # None: missing
    unit: Literal["months", "days or months", "undated"] = "months"  # undated: files without ages


class LeftOut(Exception):
    """An utterance that is not kept. The message is the reason that the audit counts."""
