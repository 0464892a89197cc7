"""Rows with named columns, from CSV, TSV or JSON Lines as people and spreadsheets save them."""

import csv
import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, tee
from typing import Any

from babylm.data.normal_form import ends_in_a_mark
from babylm.files import MAX_LINE, File
from babylm.messages import UserError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
TITLE_ROWS = 20  # how far down the header may be
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_SENTENCES = ("text", "gloss", "sentence_good", "sentence_bad", "sentence")
csv.field_size_limit(MAX_LINE)

Record = dict[str, Any]


@lru_cache(maxsize=1024)
def column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip().lower())


def read_records(
    file: File, columns: Sequence[str], wary: bool = True
) -> Iterator[tuple[int, Record]]:
    """(line number, row) for each row. `columns` must be there, as text; others keep their name.

    If `wary`, a row is refused where a sentence seems to have run on into the next column.
    """
    if file.suffix in (".jsonl", ".ndjson"):
        return _json_records(file, columns)
    return _table_records(file, columns, wary)


def has_columns(file: File, columns: Sequence[str]) -> bool:
    return _find_header(file, columns) is not None


def optional(record: Record, column: str) -> str:
    """The text in a column that a file need not have."""
    values = (value for name, value in record.items() if column_name(name) == column)
    return _text(next(values, None)).strip()


def first_of(record: Record, columns: tuple[str, ...]) -> str:
    """The same, for a column that goes by several names: the first of them that is filled."""
    for name in _columns_for(tuple(record), columns):
        if text := _text(record[name]).strip():
            return text
    return ""


@lru_cache(maxsize=256)
def _columns_for(header: tuple[str, ...], columns: tuple[str, ...]) -> list[str]:
    return [name for column in columns for name in header if column_name(name) == column]


@lru_cache(maxsize=256)
def first_language(text: str) -> str:
    """`eng spa` -> `eng`"""
    return "" if text.lower() in MISSING - {"nan"} else re.split(r"[,\s]", text.lower())[0]


def parse_number(text: str, where: str) -> float | None:
    """A number of 0 or more, with a decimal point or comma; None if it is missing."""
    if text.strip().lower() in MISSING:
        return None
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise UserError(f"{where} is {text[:40]!r}. Write a number such as 14.5, or nothing.")
    return number


def cell_of(row: Any, column: str) -> str:
    """A cell of a row that was made in Python. It is empty if it is None, NaN or not there."""
    value = row.get(column) if isinstance(row, Mapping) else None
    is_nan = isinstance(value, float) and math.isnan(value)
    return "" if is_nan else _text(value).strip()


def _text(value: Any) -> str:
    return "" if value is None else str(value)


def _json_records(file: File, columns: Sequence[str]) -> Iterator[tuple[int, Record]]:
    for number, line in enumerate(file.lines(), 1):
        if not line.strip():
            continue
        try:
            parsed = json.loads(line)
            json.dumps(parsed, ensure_ascii=False).encode()  # half a surrogate pair is not text
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise UserError(f"{file.name}, line {number} is not JSON. Write one object a line.")
        record = dict(zip(_names(list(parsed), columns), parsed.values(), strict=True))
        for column in columns:
            if column not in record or isinstance(record[column], list | dict):
                raise UserError(f"{file.name}, line {number} needs a plain value for {column!r}.")
            record[column] = _text(record[column])
        yield number, record


def _names(header: list[str], columns: Sequence[str]) -> list[str]:
    return [column_name(cell) if column_name(cell) in columns else cell.strip() for cell in header]


def _find_header(file: File, columns: Sequence[str]) -> tuple[int, str, list[str]] | None:
    for number, line in enumerate(islice(file.lines(), TITLE_ROWS), 1):
        for separator in "\t,;":
            header = _names(next(csv.reader([line], delimiter=separator), []), columns)
            if set(columns) <= set(header):
                return number, separator, header
    return None


def _table_records(file: File, columns: Sequence[str], wary: bool) -> Iterator[tuple[int, Record]]:
    found = _find_header(file, columns)
    if not found:
        raise UserError(f"{file.name} needs a header row with the columns {', '.join(columns)}.")
    start, separator, header = found
    if any(header.count(column) > 1 for column in columns):
        raise UserError(f"{file.name} has two columns of the same name. Remove one.")
    needed = max(map(header.index, columns)) + 1
    before_others = [
        n
        for n, name in enumerate(header[:-1])
        if name in _SENTENCES and header[n + 1] not in columns
    ]
    for number, cells, line in _rows(file, start, separator):
        if not "".join(cells).strip() or _names(cells[:1], columns) + cells[1:2] == header[:2]:
            continue  # a blank row, or the header again where files were joined
        if len(cells) < needed or "".join(cells[len(header) :]).strip():
            raise UserError(
                f"{file.name}, line {number} has {len(cells)} cells, but the header has "
                f"{len(header)}. Fill the row, or put quotes around text with {separator!r} in it."
            )
        for n in before_others if wary and separator + " " in line else ():
            has_ended = ends_in_a_mark("".join(cells[n : n + 1]))
            if not has_ended and _runs_on(cells[n : n + 2], line, separator):
                raise UserError(
                    f"{file.name}, line {number}: the {header[n]} seems to run on into the next "
                    f"column. Put quotes around text with {separator!r} in it."
                )
        yield number, {name: cell for name, cell in zip(header, cells, strict=False) if name}


def _runs_on(two: list[str], line: str, separator: str) -> bool:
    """Are two cells joined as in prose, `well, where`, in a row whose others are not, `18,well`?"""
    filled = len(two) == 2 and all(two) and not two[0].endswith(" ")
    return filled and f"{separator} ".join(two) in line and bool(re.search(rf"{separator}\S", line))


def cells_between_tabs(file: File, number: int, line: str) -> list[str]:
    """Spreadsheets quote their cells, and other writers leave `"Hi," she said` as it is."""
    try:
        return next(csv.reader([line], delimiter="\t", strict=True), [])
    except csv.Error:
        if file.suffix == ".csv" and line.startswith('"') and line.count('"') % 2:
            raise UserError(
                f"{file.name}, line {number} does not close its quotation mark. If the cell has a "
                "line break in it, take that out."
            ) from None
        return line.split("\t")


def _rows(file: File, start: int, separator: str) -> Iterator[tuple[int, list[str], str]]:
    """Each row's number, its cells, and its last line as it was written."""
    lines, copies = tee(islice(file.lines(), start, None))
    if separator == "\t":  # A table of one column comes here too, so its commas need no quotes.
        del copies
        for number, line in enumerate(lines, start + 1):
            yield number, cells_between_tabs(file, number, line), ""
        return
    ended = (line + "\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, strict=True, skipinitialspace=True)
    number = start + 1
    try:
        for cells in reader:
            *_, line = islice(copies, start + reader.line_num + 1 - number)
            yield number, cells, line
            number = start + reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{file.name}, line {number} has a stray quotation mark. "
            "Put quotes around the whole cell, and double those inside it."
        ) from None
