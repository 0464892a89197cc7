"""A corpus as one table that any tool can tag or filter, and that reads back unchanged."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from babylm.config import DataConfig
from babylm.data import synthetic
from babylm.data.corpus import pinned, read_speech
from babylm.data.downloads import place_of
from babylm.data.readers.table import UNDATED
from babylm.data.select import ages_in_months, choose_rows
from babylm.data.transcript import EVERY_COLUMN
from babylm.files import atomic_write, is_inside
from babylm.messages import UserError, notice
from babylm.outputs import require_ours
from babylm.spreadsheets import csv_text

_COLUMNS = "transcript", "age_months", "role", "language", "text"
Tagger = Callable[[Iterable[str]], Mapping[str, str]]  # It gives the tags of each of the texts.


def export(settings: DataConfig, path: Path, tagger: Tagger | None = None) -> int:
    """Every age, and every speaker unless `roles` names some. Returns the number of rows."""
    require_new_table(settings, path)
    if settings.remove or settings.remove_matched:
        raise UserError("Removal comes after the split, so it is not exported. Set it to train.")
    speech = read_speech(replace(settings, match_in=EVERY_COLUMN))
    left_out = Counter[str]()
    rows = np.flatnonzero(choose_rows(speech, replace(settings, exclude_roles=()), left_out))
    notes = list(speech.notes)
    months = ages_in_months(speech, pinned(settings), notes).tolist()
    heads = [
        (t.name, UNDATED if t.unit == "undated" else None if t.age is None else age)
        for t, age in zip(speech.transcripts, months, strict=True)
    ]
    tags = tagger(speech.texts(rows)) if tagger else None
    others = [name for name in speech.columns if tags is None or name != "tags"]

    def cells(row: int, text: str) -> list[object]:
        kind = speech.kinds[speech.kind[row]]
        own = [*heads[speech.transcript[row]], kind.role, kind.language, text]
        own += [speech.columns[name].get(row, "") for name in others]
        return [*own] if tags is None else [*own, tags[text]]

    header = [*_COLUMNS, *others] if tags is None else [*_COLUMNS, *others, "tags"]
    with atomic_write(path) as stream:
        stream.write(csv_text([header]).encode("utf-8-sig"))  # Excel then takes it for UTF-8.
        for block in np.array_split(rows, 1 + len(rows) // 100_000):
            stream.write(csv_text(map(cells, block.tolist(), speech.texts(block))).encode())
    if left_out := left_out + speech.left_out:
        notes.append("Left out: " + "; ".join(f"{n:,} {why}" for why, n in left_out.items()) + ".")
    for note in notes:
        notice(note)
    return len(rows)


def require_new_table(
    settings: DataConfig, path: Path, *may_replace: str, suffixes: tuple[str, ...] = (".csv",)
) -> None:
    """A table that we write must not replace, or join, any text that the settings read."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UserError(f"{path} is no {' or '.join(suffixes)} file. Choose another name.")
    for name in (settings.corpus, settings.mix, settings.add):
        if name not in (None, synthetic.NAME) and is_inside(path, place_of(str(name))):
            raise UserError(
                f"{path} would overwrite the corpus, or become part of it. Choose another place."
            )

    require_ours(path, *may_replace)
