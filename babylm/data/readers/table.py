"""Plain tables: `age_months` and `text`, and optionally `transcript`, `role` and `language`."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from babylm.config import DataConfig
from babylm.data.readers.shared import columns_asked_for, flaw_of
from babylm.data.records import Record, first_language, first_of, parse_number, read_records
from babylm.data.roles import role_named
from babylm.data.transcript import Transcript, Utterance
from babylm.files import File
from babylm.messages import UserError
from babylm.spreadsheets import cell_as_typed

UNDATED = "undated"  # as an age: the corpus has none, and is one stage
_TRANSCRIPT = ("transcript", "transcript_id", "transcript_name")
_ROLE = ("role", "speaker_role", "speaker", "speaker_code", "participant")
OWN_COLUMNS = {"age_months", "text", "language", *_TRANSCRIPT, *_ROLE}


def table_transcripts(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    rows = (
        (_cell(row, _TRANSCRIPT), _age(row, file, line), _utterance(row, settings))
        for line, row in read_records(file, ["age_months", "text"])
    )
    for (name, age), group in groupby(rows, key=lambda row: row[:2]):
        title, utterances = f"{file.name}/{name}", [utterance for _, _, utterance in group]
        if isinstance(age, str):
            yield Transcript(title, utterances, unit="undated")
        else:
            yield Transcript(title, utterances, age)


def _cell(row: Record, names: tuple[str, ...]) -> str:
    return cell_as_typed(first_of(row, names))


def _utterance(row: Record, settings: DataConfig) -> Utterance:
    text = cell_as_typed(row["text"])
    role = role_named(_cell(row, _ROLE))
    language = first_language(_cell(row, ("language",)))
    # Beside a column `role`, one called `speaker` is one of the user's own.
    spare = [name for names in (_TRANSCRIPT, _ROLE) if names[0] in row for name in names[1:]]
    columns = columns_asked_for(row, settings, OWN_COLUMNS.difference(spare))
    return Utterance(text, role, language, flaw_of(text), columns=columns)


def _age(row: Record, file: File, line: int) -> float | str | None:
    age, text, where = row["age_months"].strip(), row["text"].strip(), f"{file.name}, line {line}:"
    if age.isdecimal() and re.fullmatch(r"(0?\d|1[01])(\.\d{0,2})?", text):
        columns = list(row)[list(row).index("age_months") :]
        if columns[1:2] == ["text"] and any(row[later] for later in columns[2:]):
            raise UserError(
                f"{where} the age is {age} and the text is {text}, as if {age};{text} had been "
                "split in two. Give age_months as one number of months, such as 30."
            )
    if re.fullmatch(r"[12],\d{3}", age):
        raise UserError(f"{where} age_months is {age!r}, which may be days. Give months, as 14.5.")
    return UNDATED if age.lower() == UNDATED else parse_number(age, f"{where} age_months")
