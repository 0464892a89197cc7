"""Reading minimal pairs: Zorro's text files, and JSON Lines, CSV or TSV. A file is a paradigm."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from babylm.data import records
from babylm.files import File, find_files
from babylm.messages import UserError

COLUMNS = ["sentence_good", "sentence_bad"]


@dataclass(frozen=True)
class Pair:
    good: str
    bad: str
    extra: records.Record = field(default_factory=dict)  # the file's other columns


Suite = dict[str, list[Pair]]  # by paradigm


def read_suite(path: Path) -> Suite:
    files = [file for file in find_files(path) if file.suffix in (".txt", *records.SUFFIXES)]
    if not files:
        raise UserError(f"{path} has no minimal pairs. Give .txt, .jsonl, .csv or .tsv files.")
    uses = Counter(["all", *(file.stem for file in files)])  # `all` is the summary's name
    suite = {}
    for file in files:
        pairs = _zorro_pairs(file) if file.suffix == ".txt" else _table_pairs(file)
        if not pairs:
            raise UserError(f"{file.name} has no minimal pairs. Fill it, or remove it.")
        suite[file.stem if uses[file.stem] == 1 else file.name] = pairs
    return suite


def _zorro_pairs(file: File) -> list[Pair]:
    lines = [line.strip() for line in file.lines() if line.strip()]
    if len(lines) % 2:
        raise UserError(
            f"{file.name} has an odd number of lines ({len(lines)}). "
            "Each pair needs two: the bad sentence, then the good one."
        )
    return [Pair(good, bad) for bad, good in zip(lines[::2], lines[1::2], strict=True)]


def _table_pairs(file: File) -> list[Pair]:
    pairs = []
    for line, row in records.read_records(file, COLUMNS):
        good, bad = (row.pop(column).strip() for column in COLUMNS)
        if not good or not bad:
            raise UserError(f"{file.name}, line {line} lacks a sentence. Give both, or remove it.")
        extra = {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in row.items()}
        pairs.append(Pair(good, bad, extra))
    return pairs
