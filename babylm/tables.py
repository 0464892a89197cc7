"""Tables: as plain text for the terminal, and as CSV files.

In a CSV file, users' text stays text, even if a spreadsheet would take it for a formula.
"""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from babylm.messages import UserError


def table(header: Sequence[Any], rows: Sequence[Sequence[Any]], left: int = 0) -> str:
    """Columns are aligned to the right, but for the first `left`."""
    cells = [[_cell(value) for value in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )


def _cell(value: Any) -> str:
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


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


def read_csv(path: Path) -> list[dict[str, str]]:
    """The rows of a file that `to_csv` wrote, or none if there is no such file.

    A spreadsheet may have saved it again, with semicolons or tabs.
    """
    try:
        text = path.read_bytes().decode("utf-8-sig")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        rows = list(csv.DictReader(io.StringIO(text, newline=""), delimiter=separator))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except (UnicodeDecodeError, csv.Error):
        raise unreadable(path) from None
    if any(None in row or None in row.values() for row in rows):  # too many cells, or too few
        raise unreadable(path)
    filled = (row for row in rows if any(row.values()))
    return [{cell_as_typed(name): cell_as_typed(row[name]) for name in row} for row in filled]


def unreadable(path: Path) -> UserError:
    return UserError(
        f"{path} has rows that cannot be read, so it is left as it is. Save it as CSV (UTF-8) with "
        "its columns and numbers as they were, or move it away."
    )
