"""What --data names: its texts, its name in a result, and a digest of its content."""

import csv
import re
from collections.abc import Iterable
from pathlib import Path

from babylm.config import DataConfig
from babylm.data import records
from babylm.data.corpus import read_speech
from babylm.data.downloads import TERMS, locate
from babylm.data.select import select_any_age
from babylm.files import File, digest_of, find_files
from babylm.messages import UserError, notice

_TEXT_COLUMNS = (
    *("text", "sentence", "utterance", "stimulus"),
    *("texts", "sentences", "utterances", "stimuli"),
)


def _read_texts(name: str, column: str | None) -> list[tuple[str, records.Record]]:
    """A text file's lines, a table's texts with its other columns, or a corpus's utterances."""
    path = locate(name)
    if path.is_file() and path.suffix.lower() not in (".cha", ".zip", ".train", ".dev", ".test"):
        file = File.at(path)
        wanted = _text_column(file, column)
        if wanted:
            return [(row.pop(wanted), row) for _, row in records.read_records(file, [wanted])]
        if not records.has_columns(file, ["gloss"]):
            return [(line, {}) for line in _bare_lines(file)]
    settings = DataConfig(corpus=name)
    chosen = select_any_age(read_speech(settings), settings)
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in chosen.left_out.items())
    notice(f"Read {name} as a corpus: {len(chosen.rows):,} utterances. Left out: {left_out or 0}.")
    return [(text, {}) for text in chosen.speech.texts(chosen.rows)]


def _text_column(file: File, column: str | None) -> str | None:
    if column:
        return records.column_name(column)
    if file.suffix in (".jsonl", ".ndjson"):
        first = next(filter(str.strip, file.lines()), "").lower()
        return next((name for name in _TEXT_COLUMNS if f'"{name}"' in first), "text")
    is_table = file.suffix in records.SUFFIXES or "\t" in next(file.lines(), "")
    return next((n for n in _TEXT_COLUMNS if is_table and records.has_columns(file, [n])), None)


def _bare_lines(file: File) -> list[str]:
    lines = list(file.lines())
    filled = list(filter(str.strip, lines))
    separated = sum(
        re.search(r"\t|[,;](?![\s\d\"”]|$)", line.strip()) is not None for line in filled
    )
    is_csv = file.suffix == ".csv" and len(filled) > 1
    widths = {len(next(csv.reader([line]))) for line in filled} if is_csv else set()
    if 2 * separated > len(filled) or (len(widths) == 1 and widths != {1}):
        raise UserError(
            f"{file.name} has columns, as in {filled[0][:60]!r}, but none called `text` or "
            "`sentence`. Give it such a header, or for `score`, name one with --set column=NAME."
        )
    return lines


def rows_given(
    data: str | None, text: str | None, default: str | None, column: str | None = None
) -> list[tuple[str, records.Record]]:
    if data and text:
        raise UserError("Give --data or --set text=, but not both.")
    rows = _read_texts(data, column) if data else [(text or default or "", {})]
    if not any(text.strip() for text, _ in rows):
        raise UserError("There is no text. Give --data FILE, a text a line, or --set text='...'.")
    return rows


def texts_given(data: str | None, text: str | None, default: str | None) -> list[str]:
    return [text for text, _ in rows_given(data, text, default)]


def own_path(data: str | None) -> Path | None:
    """Where the user's own data is. None for a named data set."""
    own = data and data not in TERMS and Path(data).expanduser().exists()
    return Path(str(data)).expanduser().resolve() if own else None


def short_name(data: str | None) -> str | None:
    return f"{path.parent.name}/{path.name}" if (path := own_path(data)) else data


def content_digest(names: Iterable[str]) -> str | None:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    files = [file for name in names for file in find_files(locate(name), skipped=[])]
    return "d" + digest_of(files)[:11] if files else None
