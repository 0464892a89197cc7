"""Reading minimal pairs: text files, and JSON Lines, CSV or TSV. A file is a paradigm."""

import csv
import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from babylm.data import records
from babylm.evaluation.readers.bare_lines import (
    are_unrelated,
    layout_of_lines,
    layout_of_pairs,
    odd_groups,
)
from babylm.files import File, find_files
from babylm.messages import UserError

COLUMNS = ["sentence_good", "sentence_bad"]
_GOOD = "true good grammatical correct yes 1 acceptable"
_BAD = "false bad ungrammatical incorrect no 0 unacceptable"
_LABELS = dict.fromkeys(_GOOD.split(), True) | dict.fromkeys(_BAD.split(), False)
_PLAIN_HEADER = {*_GOOD.split(), "label", "is", "grammaticality", "acceptability", "judgement"}
_PLAIN_HEADER |= {"judgment", "sentence", "sentences", "text"}
_ALSO_SPOKEN = ("yes", "no", "good", "correct")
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
    files = [file for file in find_files(path) if file.suffix in (".txt", *records.SUFFIXES)]
    if not files:
        raise UserError(f"{path} has no minimal pairs. Give .txt, .jsonl, .csv or .tsv files.")
    uses = Counter(["all", *(file.stem for file in files)])  # `all` is the summary's name
    suite = {}
    for file in files:
        if columns or _is_table(file):
            pairs = _table_pairs(file, columns or COLUMNS)
        else:
            pairs = _line_pairs(file, first)
        if not pairs:
            raise UserError(f"{file.name} has no minimal pairs. Fill it, or remove it.")
        suite[file.stem if uses[file.stem] == 1 else file.name] = pairs
    return suite


def _is_table(file: File) -> bool:
    return file.suffix in (".jsonl", ".ndjson") or records.has_columns(file, COLUMNS)


def _lines(file: File) -> list[str]:
    return [line.strip() for line in file.lines() if line.strip(" \t,;")]


def _label_of(line: str) -> tuple[bool | None, str]:
    """(is it good?, the sentence), from a label in the first or the last cell; else None."""
    for separator in "\t,;:":
        first, *rest = next(csv.reader([line], delimiter=separator))
        for label, cells in ((first, rest), (rest[-1], [first, *rest[:-1]])) if rest else ():
            spoken = separator == "," and label.strip().lower() in _ALSO_SPOKEN
            if label.strip().lower() in _LABELS and not (spoken and ", " in line):  # `no, he runs`
                lengths = [len(cell.split()) for cell in cells]
                is_a_name = lengths[0] == 1 and max(lengths) > 2  # of a condition, say
                has_notes_after = separator == "\t" and label is first and not is_a_name
                text = cells[0] if has_notes_after else separator.join(cells)
                return _LABELS[label.strip().lower()], text.strip()
    word, _, text = line.partition(" ")
    return (word[0] == "T", text) if word in ("True", "False", "TRUE", "FALSE") else (None, line)


def _labels(lines: list[str]) -> list[tuple[bool | None, str]]:
    """Each line's, if they have them: CLAMS's `True<TAB>`, or a linguist's `*`."""
    labelled = list(map(_label_of, lines))
    kinds = [label for label, text in labelled if label is not None and text]
    if 2 * len(kinds) > len(lines):
        return labelled
    starred = sum(line.startswith("*") for line in lines)
    return (
        [(line[0] != "*", line.lstrip("* ")) for line in lines] if 4 * starred > len(lines) else []
    )


def _line_pairs(file: File, first: str | None) -> list[Pair]:
    def plain(text: str) -> str:  # a spreadsheet quotes a sentence that has a comma
        cells = next(csv.reader([text])) if file.suffix == ".csv" and text[0] == '"' else [text]
        return "\t".join(cells).strip()

    lines = _lines(file)
    if labelled := _labels(lines):
        if labelled[0][0] is None:  # It is a header, which may say that True means an error.
            if not set(re.findall(r"[^\s,;:_\"?()]+", lines[0].lower())) <= _PLAIN_HEADER:
                raise UserError(
                    f"{file.name} has labels under the header {lines[0][:60]!r}. {_FIX}"
                )
            labelled = labelled[1:]
        if layout := layout_of_lines([text for label, text in labelled if label is not None]):
            raise UserError(f"{file.name} has labels, but also {layout}. {_FIX}")
        pairs = _by_labels(file, labelled)
        if 2 * sum(pair.good == pair.bad for pair in pairs) > len(pairs):
            raise UserError(f"{file.name} has {pairs[0].good!r} where a sentence should be. {_FIX}")
        return _require_alike(file, pairs)
    lines = list(map(plain, lines))
    layout = layout_of_lines(lines) if len(lines) % 2 else layout_of_pairs(lines)
    if layout := layout or odd_groups(list(file.lines())):
        raise UserError(f"{file.name} has {layout}, and no header that is known. {_FIX}")
    if file.suffix != ".txt" and not first:
        raise UserError(
            f"{file.name} needs a header row with the columns {', '.join(COLUMNS)}. If it has a "
            "bare sentence a line, say which of a pair is first: --set first=good, or first=bad."
        )
    if len(lines) % 2:
        raise UserError(
            f"{file.name} has an odd number of lines ({len(lines)}). Each pair needs two: "
            + (
                "the good sentence, then the bad one."
                if first == "good"
                else "the bad sentence, then the good one."
            )
        )
    good, bad = (lines[::2], lines[1::2]) if first == "good" else (lines[1::2], lines[::2])
    pairs = [Pair(a, b) for a, b in zip(good, bad, strict=True)]
    return pairs if first else _require_alike(file, pairs)


def _require_alike(file: File, pairs: list[Pair]) -> list[Pair]:
    """Nothing but their likeness shows that two neighbouring lines were meant as a pair."""
    unlike = [pair for pair in pairs[:100] if are_unrelated(pair.good, pair.bad)]
    if len(pairs) > 1 and 2 * len(unlike) > len(pairs[:100]):
        example = f"{unlike[0].good[:40]!r} and {unlike[0].bad[:40]!r}"
        raise UserError(f"{file.name} has neighbours that are no pairs, such as {example}. {_FIX}")
    return pairs


def _by_labels(file: File, labelled: list[tuple[bool | None, str]]) -> list[Pair]:
    """Two lines at a time, in either order. Or each good line, with the bad ones that follow it."""
    marks = "".join({True: "G", False: "B", None: "?"}[label] for label, _ in labelled)
    texts = [text for _, text in labelled]
    if re.fullmatch("(GB|BG)+", marks):
        twos = zip(marks[::2], texts[::2], texts[1::2], strict=True)
        return [Pair(a, b) if mark == "G" else Pair(b, a) for mark, a, b in twos]
    paired = re.match("(GB+)*", marks).end()  # type: ignore[union-attr]
    if paired < len(marks):
        raise UserError(
            f"{file.name} labels its lines, but not as pairs, from {texts[paired][:50]!r} on. Give "
            "each good sentence, then its bad one, and a label to every line."
        )
    return [
        Pair(texts[marks.rindex("G", 0, at)], texts[at]) for at, m in enumerate(marks) if m == "B"
    ]


def _table_pairs(file: File, columns: list[str]) -> list[Pair]:
    pairs = []
    columns = list(map(records.column_name, columns))
    for line, row in records.read_records(file, columns):
        good, bad = (row.pop(column).strip() for column in columns)
        if not good or not bad:
            raise UserError(f"{file.name}, line {line} lacks a sentence. Give both, or remove it.")
        extra = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        pairs.append(Pair(good, bad, extra))
    return pairs
