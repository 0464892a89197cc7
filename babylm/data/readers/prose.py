"""Books and other running text, for Fung et al.: each file is a document, split into sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from babylm.config import DataConfig
from babylm.data.transcript import Transcript
from babylm.files import File

WRAP_WIDTH = 200  # no one wraps wider, so a longer line is a whole paragraph
END = re.compile(r"""[.?!…][’”'")\]_]{0,4} (?=[‘“'"(\[_]{0,4}(\w))""")
ABBREVIATION = re.compile(r"\b(?:Mr|Mrs|Ms|Messrs|Dr|St|Mt|Prof|Rev|Capt|Col|Gen|[A-HJ-Z])\.$")


def read_prose(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    sentences = [s for paragraph in paragraphs(file.lines()) for s in split_sentences(paragraph)]
    yield Transcript(file.name, sentences, unit="undated")


def paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Undo hard wrapping: a paragraph ends at a blank line, or with a line too long to wrap."""
    for filled, group in groupby(map(str.strip, lines), key=bool):
        parts: list[str] = []
        for line in group if filled else ():
            if parts and re.search(r"[^\W\d]-$", parts[-1][-2:]):  # waistcoat-/pocket
                parts[-1] += line
            else:
                parts.append(line)
            if len(line) > WRAP_WIDTH:
                yield " ".join(parts)
                parts = []
        if parts:
            yield " ".join(parts)


def split_sentences(paragraph: str) -> Iterator[str]:
    """Split where a final mark meets a capital, but not in `Mr. Toad` or `"Oh!" said Alice`."""
    text = " ".join(paragraph.replace("_", "").split())  # plain-text books mark _italics_
    start = 0
    for end in END.finditer(text):
        before = text[max(start, end.start() - 8) : end.start() + 1]
        if not end[1].islower() and not ABBREVIATION.search(before):
            yield text[start : end.end() - 1]
            start = end.end()
    yield text[start:]
