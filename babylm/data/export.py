"""A corpus as one table that any tool can tag or filter, and that reads back unchanged."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from babylm.config import DataConfig
from babylm.data import synthetic
from babylm.data.corpus import pinned, read_speech
from babylm.data.downloads import locate
from babylm.data.readers.table import UNDATED
from babylm.data.select import ages_in_months, choose_rows
from babylm.files import atomic_write
from babylm.messages import UserError, notice
from babylm.spreadsheets import csv_text

_COLUMNS = "transcript", "age_months", "role", "language", "text"


def export(settings: DataConfig, path: Path) -> int:
    """Every age, and every speaker unless `roles` names some. Returns the number of rows."""
    _check_place(settings, path)
    speech, left_out = read_speech(settings), Counter[str]()
    rows = np.flatnonzero(choose_rows(speech, replace(settings, exclude_roles=()), left_out))
    notes = list(speech.notes)
    months = ages_in_months(speech, pinned(settings), notes).tolist()
    heads = [
        (t.name, UNDATED if t.unit == "undated" else None if t.age is None else age)
        for t, age in zip(speech.transcripts, months, strict=True)
    ]
    with atomic_write(path) as stream:
        stream.write(csv_text([_COLUMNS]).encode("utf-8-sig"))  # so that Excel takes it for UTF-8
        for block in np.array_split(rows, 1 + len(rows) // 100_000):
            columns = (
                speech.transcript[block].tolist(),
                speech.kind[block].tolist(),
                speech.texts(block),
            )
            cells = (
                (*heads[t], *speech.kinds[k][1:3], text)
                for t, k, text in zip(*columns, strict=True)
            )
            stream.write(csv_text(cells).encode())
    if left_out := left_out + speech.left_out:
        notes.append("Left out: " + "; ".join(f"{n:,} {why}" for why, n in left_out.items()) + ".")
    for note in notes:
        notice(note)
    return len(rows)


def _check_place(settings: DataConfig, path: Path) -> None:
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise UserError(f"The export is a table, and {path} is no .csv file. Choose another name.")
    own = settings.corpus != synthetic.NAME and locate(settings.corpus).resolve()
    if own and path.resolve().is_relative_to(own):
        raise UserError(
            f"{path} would overwrite the corpus, or become part of it. Choose another place."
        )
    if settings.remove or settings.remove_matched:
        raise UserError(
            "Removal comes after the split, so it is not exported. Set it when you train."
        )
