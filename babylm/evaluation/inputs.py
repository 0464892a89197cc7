"""What --data names: its texts, its name in a result, and a digest of its content."""

from collections.abc import Iterable
from pathlib import Path

from babylm.config import DataConfig
from babylm.data import records
from babylm.data.corpus import read_speech
from babylm.data.downloads import TERMS, locate
from babylm.data.select import select_any_age
from babylm.files import File, digest_of, find_files
from babylm.messages import UserError, notice


def _read_texts(name: str) -> list[str]:
    """A text file's lines, a table's `text` column, or the utterances of a corpus."""
    path = locate(name)
    if path.is_file() and (file := File.at(path)).suffix not in (
        ".cha",
        ".zip",
        ".train",
        ".dev",
        ".test",
    ):
        tabular = file.suffix in records.SUFFIXES
        if tabular and (
            file.suffix[1:] in ("jsonl", "ndjson") or records.has_columns(file, ["text"])
        ):
            return [row["text"] for _, row in records.read_records(file, ["text"])]
        if not (tabular and records.has_columns(file, ["gloss"])):
            return list(file.lines())
    settings = DataConfig(corpus=name)
    chosen = select_any_age(read_speech(settings), settings)
    left_out = "; ".join(f"{count:,} {reason}" for reason, count in chosen.left_out.items())
    notice(f"Read {name} as a corpus: {len(chosen.rows):,} utterances. Left out: {left_out or 0}.")
    return list(chosen.speech.texts(chosen.rows))


def texts_given(data: str | None, text: str | None, default: str | None) -> list[str]:
    if data and text:
        raise UserError("Give --data or --set text=, but not both.")
    texts = _read_texts(data) if data else [text or default or ""]
    if not "".join(texts).strip():
        raise UserError("There is no text. Give --data FILE, a text a line, or --set text='...'.")
    return texts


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
