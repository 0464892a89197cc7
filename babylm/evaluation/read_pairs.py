"""Reading minimal pairs: text files, and JSON Lines, CSV or TSV. A file is a paradigm."""

import csv
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from babylm.data import records
from babylm.data.normal_form import words_in
from babylm.data.records import by_name, files_in, require_bare, show_first, without_a_star
from babylm.files import File
from babylm.messages import UserError
from babylm.tables import cell_as_typed

COLUMNS = ["sentence_good", "sentence_bad"]
_IS_GOOD = {"true": True, "false": False, "good": True, "bad": False}  # 0 and 1 could mean either.
_LABELS = "|".join(_IS_GOOD)
_LABELLED = re.compile(rf'"?({_LABELS})"?[\t,;]([^\t]+)|([^\t]+)[\t,;]"?({_LABELS})"?', re.I)
_HEADER = re.compile(r"(?:(?:label|sentence|text|good|bad|one)[\s,;_]*)+", re.IGNORECASE)
_FIX = (
    f"Make it a table with a header row that has the columns {' and '.join(COLUMNS)}. If its "
    "header has other names for them, give those: --set good=NAME --set bad=NAME."
)


@dataclass(frozen=True)
class Pair:
    good: str
    bad: str
    extra: records.Record = field(default_factory=dict)  # the file's other columns


Suite = dict[str, list[Pair]]  # by paradigm


def read_suite(path: Path, first: str | None = None, columns: list[str] | None = None) -> Suite:
    """`first` says which of two bare lines comes first. In Zorro's .txt files, the bad one does.

    `columns` are a table's own names for the good sentence and the bad one.
    """
    first = first or ("good" if "fit-clams-fr" in path.parts[-2:] else None)
    suite, assumed = {}, ""
    for name, file in by_name(files_in(path, (".txt", *records.SUFFIXES))).items():
        if columns or file.suffix in (".jsonl", ".ndjson") or records.has_columns(file, COLUMNS):
            suite[name] = _table_pairs(file, columns or COLUMNS)
        else:
            suite[name], is_labelled = _line_pairs(file, first)
            if not (is_labelled or first):
                assumed = (
                    "Bare lines are taken to have the bad one first. If not: --set first=good."
                )
        if not suite[name]:
            raise UserError(f"{file.name} has no minimal pairs. Fill it, or remove it.")
    pairs = next(iter(suite.values()))
    texts = [text for pair in pairs for text in (pair.good, pair.bad)]
    show_first(path, f"good: {texts[0]!r}, bad: {texts[1]!r}", texts, assumed)
    return suite


def _table_pairs(file: File, columns: list[str]) -> list[Pair]:
    pairs = []
    columns = list(map(records.column_name, columns))
    for line, row in records.read_records(file, columns):
        good, bad = (without_a_star(cell_as_typed(row.pop(column))).strip() for column in columns)
        if "|" in good + bad:
            raise UserError(f"{file.name}, line {line} has regions. Drop each |, or use contrasts.")
        if not good or not bad:
            raise UserError(f"{file.name}, line {line} lacks a sentence. Give both, or remove it.")
        extra = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        pairs.append(Pair(good, bad, extra))
    return pairs


def _line_pairs(file: File, first: str | None) -> tuple[list[Pair], bool]:
    """The pairs, and whether labels said which line is the good one."""
    lines = {n: line.strip() for n, line in enumerate(file.lines(), 1) if line.strip(" \t,;")}
    fix = "Write them as good and bad, or give a table with sentence_good and sentence_bad."
    records.require_no_labels(file, lines.values(), fix)
    if lines and _HEADER.fullmatch(header := lines[min(lines)]):
        if "label" not in header.lower():
            raise UserError(f"{file.name} starts with {header!r}, which is no sentence. {_FIX}")
        del lines[min(lines)]
    labels, texts = zip(*map(_label_of, lines.values()), strict=True) if lines else ((), ())
    require_bare(file, list(zip(lines, texts, strict=True)), _FIX)

    is_labelled = False in labels or True in labels
    if is_labelled:  # A line with no label is good only where the others have a linguist's *.
        starred = all(
            line[0] == "*" or label is None
            for line, label in zip(lines.values(), labels, strict=True)
        )
        marks = "".join({True: "G", False: "B", None: "G" if starred else "?"}[x] for x in labels)
    elif file.suffix != ".txt" and not first:
        raise UserError(
            f"{file.name} needs a header row with the columns {', '.join(COLUMNS)}. If it has a "
            "bare sentence a line, say which of a pair is first: --set first=good, or first=bad."
        )
    elif len(texts) % 2:
        raise UserError(f"{file.name} has an odd number of lines ({len(texts)}). {_FIX}")
    else:
        marks = ("GB" if first == "good" else "BG") * (len(texts) // 2)

    if re.fullmatch("(GB|BG)*", marks):  # The lines go two at a time.
        places = [(n, n + 1) if marks[n] == "G" else (n + 1, n) for n in range(0, len(marks), 2)]
    elif re.fullmatch("(GB+)+", marks):  # Each good line goes with the bad ones that follow it.
        places = [(marks.rindex("G", 0, n), n) for n, mark in enumerate(marks) if mark == "B"]
    else:
        raise UserError(f"{file.name} labels its lines, but not as pairs. {_FIX}")
    pairs = [Pair(texts[good], texts[bad]) for good, bad in places]
    _require_minimal(file, pairs)
    return pairs, is_labelled


def _label_of(line: str) -> tuple[bool | None, str]:
    """Is it good, and its sentence. CLAMS writes `True<TAB>`, and a linguist `*`."""
    label = False if line[0] == "*" else None
    if found := _LABELLED.fullmatch(line):
        label, line = _IS_GOOD[(found[1] or found[4]).lower()], found[2] or found[3]
    if line[0] == line[-1] == '"':  # A spreadsheet quotes a sentence that has a comma.
        line = "\t".join(next(csv.reader([line])))
    return label, line.lstrip("* ").strip()


def _require_minimal(file: File, pairs: list[Pair]) -> None:
    """Nothing but their likeness shows that two lines were meant as a pair, and hold no label."""
    sides = [(words_in(pair.good), words_in(pair.bad)) for pair in pairs[:200]]
    longest = max((len(good) for good, _ in sides), default=0)
    for pair, (good, bad) in zip(pairs, sides, strict=False):
        shared = {word[:3] for word in good} & {word[:3] for word in bad}  # `dog` is like `dogs`.
        if (3 * len(shared) < max(len(good), len(bad)) and longest > 2) or not (good and bad):
            raise UserError(
                f"{file.name} has neighbours that are no pairs, such as {pair.good[:40]!r} and "
                f"{pair.bad[:40]!r}. {_FIX}"
            )
    for side in (0, 1):
        for end in (0, -1):  # A label is at one end of the same side of every pair.
            words = {both[side][end] for both in sides}
            others = {word for both in sides for word in both[1 - side]}
            if (
                len(words) == 1
                and len(pairs) > 1
                and not words & others
                and _differ_within(sides, end)
            ):
                raise UserError(
                    f"{file.name} has a label that is not known, {words.pop()!r}. {_FIX}"
                )


def _differ_within(sides: list[tuple[list[str], list[str]]], end: int) -> bool:
    """Do the two sentences of every pair differ in more than their word at that end?"""
    inner = slice(1, None) if end == 0 else slice(-1)
    return all(a[inner] not in (b, b[inner]) and a != b[inner] for a, b in sides)
