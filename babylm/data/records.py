"""Reading a user's own tables and lists, as people and spreadsheets save them.

A table is CSV, TSV or JSON Lines, with named columns. A list has a sentence on each line. Every
task and setting that takes such a file reads it here.
"""

import csv
import json
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, tee
from pathlib import Path
from typing import Any

from babylm.data.downloads import TERMS, data_home, locate
from babylm.data.normal_form import ends_in_a_mark, normal_form, words_in
from babylm.files import MAX_LINE, File, find_files, is_inside, other_kind
from babylm.messages import UserError, notice
from babylm.tables import cell_as_typed

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
TITLE_ROWS = 20  # how far down the header may be
MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_SENTENCES = ("text", "gloss", "sentence_good", "sentence_bad", "sentence", "utterance", "stimulus")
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
        if wary and separator + " " in line:
            for n in before_others:
                has_ended = ends_in_a_mark("".join(cells[n : n + 1]))
                if not has_ended and _runs_on(cells[n : n + 2], line, separator):
                    raise UserError(
                        f"{file.name}, line {number}: the {header[n]} seems to run on into the "
                        f"next column. Put quotes around text with {separator!r} in it."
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


TEXT_COLUMNS = (
    *("text", "sentence", "utterance", "stimulus"),
    *("texts", "sentences", "utterances", "stimuli"),
)
_NEVER_IN_A_SENTENCE = re.compile(r"[\t*#|{}=\\]|<(?!mask>)")
_A_LAYOUT = re.compile(  # One sentence may show one of these by chance, but not line after line.
    r"""^[^\w"'“‘«¿¡<] | ^\w*[\d_] | ^\w[.)]\s | ^\S+[:;]\s  # a bullet, a number or a speaker
    | [,;](?![\s\d"”]|$) | [,;]\s*\d+$                      # columns
    | [(\[].*[)\]] | \w/\w | \s[-–—+/~](\s|$) | \?\?$       # notes and alternatives
    | [\u2190-\u2bff\U0001f300-\U0001faff]                  # arrows, ticks and emoji
    """,
    re.VERBOSE,
)
NOT_DATA = ".png .jpg .jpeg .gif .mp3 .mp4 .wav .mov .m4a .cdc .db .ini".split()  # noqa: SIM905


def skipped(files: Iterable[File], advice: str) -> list[str]:
    """A note for each kind of file that is not read, apart from pictures and sounds."""
    files = [file for file in files if file.suffix not in NOT_DATA]
    notes = []
    for suffix, count in Counter(file.suffix for file in files).items():
        example = next(file for file in files if file.suffix == suffix)
        more = f" and {count - 1} like it" if count > 1 else ""
        notes.append(f"Not read: {example.name}{more}. {other_kind(example) or advice}")
    return notes


def files_in(path: Path, suffixes: Collection[str]) -> list[File]:
    """The file, or those of a folder that can be read. Any others are named."""
    found = find_files(path)
    advice = f"Only files that end in {', '.join(suffixes)} are."
    notes = skipped((file for file in found if file.suffix not in suffixes), advice)
    files = [file for file in found if file.suffix in suffixes]
    if not files:
        raise UserError(f"{path} has nothing to read. {notes[0] if notes else 'It is empty.'}")
    for note in notes:
        notice(note)
    return files


def one_file(path: Path, suffixes: Collection[str]) -> File:
    first, *others = files_in(path, suffixes)
    if others:
        raise UserError(f"{path} has several files, such as {first.name}. Give one of them.")
    return first


def by_name(files: Sequence[File]) -> dict[str, File]:
    """Each file under its name in the results, where `all` is the summary's."""
    uses = Counter(["all", *(file.stem for file in files)])
    return {file.stem if uses[file.stem] == 1 else file.name: file for file in files}


def text_column(file: File) -> str | None:
    """The column of its sentences, if it is a table that has one."""
    if file.suffix in (".jsonl", ".ndjson"):
        first = next(filter(str.strip, file.lines()), "").lower()
        return next((name for name in TEXT_COLUMNS if f'"{name}"' in first), "text")
    is_table = file.suffix in SUFFIXES or "\t" in next(file.lines(), "")
    return next((n for n in TEXT_COLUMNS if is_table and has_columns(file, [n])), None)


def without_a_star(sentence: str) -> str:
    """A linguist's *, ? or # before a sentence is a judgement on it, and no part of it."""
    return re.sub(r"^\s*[*?#]+\s*(?=\w)", "", sentence)


def read_texts(
    file: File, fix: str, column: str | None = None, keep_stars: bool = False
) -> list[tuple[str, Record]]:
    """A table's texts, each with its other columns, or else a text from each line."""
    if column := column_name(column) if column else text_column(file):
        rows = read_records(file, [column])
        texts = [(cell_as_typed(row.pop(column)), row) for _, row in rows]
        return texts if keep_stars else [(without_a_star(text), row) for text, row in texts]
    lines = list(file.lines())
    require_no_labels(file, lines, fix)
    if file.suffix == ".csv" and all("," in line for line in lines if line.strip()) and lines[1:]:
        raise UserError(f"{file.name} has columns, but none called `text` or `sentence`. {fix}")
    if file.suffix == ".csv":  # It has one column, in which a spreadsheet quotes some cells.
        cells = (cells_between_tabs(file, *numbered) for numbered in enumerate(lines, 1))
        lines = list(map("\t".join, cells))
    require_bare(file, list(enumerate(lines, 1)), fix)
    return [(line, {}) for line in lines]


def require_no_labels(file: File, lines: Iterable[str], fix: str) -> None:
    filled = [line.strip() for line in lines if line.strip()]
    if len(filled) > 1 and all(re.search(r'[,;\t] ?"?[01]"?$', line) for line in filled):
        raise UserError(
            f"{file.name} has no header, and its last column looks like labels of 0 and 1, which "
            f"could mean either good or bad. {fix}"
        )


def require_bare(file: File, lines: Sequence[tuple[int, str]], fix: str) -> None:
    """A label or a number that is taken for part of a sentence gives a wrong result unnoticed."""
    lines = [(number, line.strip()) for number, line in lines if line.strip()]
    laid_out = [(number, line) for number, line in lines[:300] if _A_LAYOUT.search(line)]
    odd = [(number, line) for number, line in lines if _NEVER_IN_A_SENTENCE.search(line)]
    if refused := laid_out if 3 * len(laid_out) > len(lines[:300]) else odd:
        number, line = refused[0]
        raise UserError(
            f"{file.name}, line {number} has more than a sentence: {line[:70]!r}. {fix}"
        )


def show_first(path: Path, item: str, texts: Sequence[str] = (), assumed: str = "") -> None:
    """A data set that we fetch is known to be read rightly, and so goes unremarked."""
    if any(is_inside(path, data_home() / name) for name in TERMS):
        return
    notice(f"The first item of {path.name} was read as {item}. {assumed}".strip())
    if len(texts) > 1 and all(len(words_in(text)) <= 1 for text in texts):
        notice(
            "Warning: each of its sentences is a single word, and is scored alone. If the table "
            "has a row for each word, or a prefix in another column, join them into sentences."
        )


def sentences_to_add(name: str) -> list[str]:
    """Those of data.add, in the normal form."""
    path = locate(name)
    if not path.is_file():
        raise UserError(f"{name} is a folder. Give one file of sentences.")
    fix = "Give only a sentence a line, or a table with a column `sentence`."
    file = File.at(path)
    texts = [text for text, _ in read_texts(file, fix)]
    if not text_column(file):  # What is added is heard, so here even one odd line is refused.
        for number, line in enumerate(map(str.strip, texts), 1):
            is_odd = _A_LAYOUT.search(line) and line != normal_form(line)
            if is_odd or line.endswith(":") or line.lower() in TEXT_COLUMNS:
                raise UserError(
                    f"{name}, line {number} is not only a sentence: {line[:70]!r}. {fix}"
                )
    if divided := [text for text in texts if "|" in text]:
        raise UserError(f"{name} has regions, as in {divided[0][:50]!r}. {fix}")
    sentences = list(filter(None, map(normal_form, texts)))
    if not sentences:
        raise UserError(f"{name} has no sentences. Write one a line.")
    show_first(path, repr(sentences[0]))
    return sentences
