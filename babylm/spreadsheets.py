"""Writing CSV in which users' text stays text, and reading such a cell back as it was."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")  # how a cell starts if a spreadsheet would run it


def _as_cell(value: Any) -> Any:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    if isinstance(value, list):
        return json.dumps(value, ensure_ascii=False)
    return "'" + value if isinstance(value, str) and FORMULA.match(value) else value


def cell_as_typed(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_cell, row) for row in rows)
    return text.getvalue()


def to_csv(rows: Sequence[Mapping[str, Any]]) -> str:
    """A header with every column that any row has, then the rows."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return csv_text([columns, *(map(row.get, columns) for row in rows)])
