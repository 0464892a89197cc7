"""Plain tables: the columns `age_months` and `text`, and optionally `transcript`."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from babylm.config import DataConfig
from babylm.data.records import optional, parse_number, read_records
from babylm.data.transcript import Transcript
from babylm.files import File


def read_table(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    rows = (
        (
            optional(row, "transcript"),
            parse_number(row["age_months"], f"{file.name}, line {line}: age_months"),
            row["text"],
        )
        for line, row in read_records(file, ["age_months", "text"])
    )
    for (name, age), group in groupby(rows, key=lambda row: row[:2]):
        yield Transcript(f"{file.name}/{name}", [text for _, _, text in group], age)
