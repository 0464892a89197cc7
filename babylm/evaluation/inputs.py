"""What --data names: its texts, its name in a result, and a digest of its content."""

from collections.abc import Iterable
from pathlib import Path

from babylm.config import DataConfig
from babylm.data import records
from babylm.data.corpus import read_speech
from babylm.data.downloads import TERMS, locate
from babylm.data.own_files import read_texts, show_first, text_column
from babylm.data.select import select_any_age
from babylm.files import File, digest_of, find_files
from babylm.messages import UserError, notice


def _read_texts(name: str, column: str | None) -> list[tuple[str, records.Record]]:
    """A text file's lines, a table's texts with its other columns, or a corpus's utterances."""
    path = locate(name)
    if path.is_file() and path.suffix.lower() not in (".cha", ".zip", ".train", ".dev", ".test"):
        file = File.at(path)
        if column or text_column(file) or not records.has_columns(file, ["gloss"]):
            fix = "Give it a header with `text`, or for `score`, name a column: --set column=NAME."
            rows = read_texts(file, fix, column)
            if texts := [text for text, _ in rows if text.strip()]:
                show_first(path, repr(texts[0]), texts)
            return rows
    settings = DataConfig(corpus=name)
    chosen = select_any_age(read_speech(settings), settings)
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in chosen.left_out.items())
    notice(f"Read {name} as a corpus: {len(chosen.rows):,} utterances. Left out: {left_out or 0}.")
    return [(text, {}) for text in chosen.speech.texts(chosen.rows)]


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
