"""Reading a corpus from a table: a plain one, or one from childes-db."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from babylm.config import DataConfig
from babylm.data.read_chat import AGE, clean_words, parse_age
from babylm.data.records import (
    Record,
    first_language,
    first_of,
    optional,
    parse_number,
    read_records,
)
from babylm.data.transcript import (
    LeftOut,
    Transcript,
    Utterance,
    columns_asked_for,
    flaw_of,
    role_named,
)
from babylm.files import File
from babylm.messages import UserError
from babylm.tables import cell_as_typed

# Plain tables: `age_months` and `text`, and optionally `transcript`, `role` and `language`.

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
    if AGE.fullmatch(age):  # CHAT's years;months.days
        return parse_age(age)
    if re.fullmatch(r"[12],\d{3}", age):
        raise UserError(f"{where} age_months is {age!r}, which may be days. Give months, as 14.5.")
    return UNDATED if age.lower() == UNDATED else parse_number(age, f"{where} age_months")


# Utterance tables from childes-db (Sanchez et al. 2019), as in AO-CHILDES or from childesr.

COLUMNS = ["gloss", "type", "speaker_role", "target_child_age", "transcript_id", "utterance_order"]
_READ = {*COLUMNS, *OWN_COLUMNS}
_GROUPED = re.compile(r"([1-9])([,.'\s])(\d{3})([.,]\d+)?")  # 1,096 or 1.096,5


def childes_db_transcripts(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    rows: dict[tuple[str, str], list[tuple[float, Utterance]]] = defaultdict(list)
    places: dict[str, str] = {}  # where each age is first written
    for line, row in read_records(file, COLUMNS):
        if (
            settings.corpus == "aochildes"
            and "clinical" in optional(row, "collection_name").lower()
        ):
            left_out["from a clinical collection"] += 1  # AO-CHILDES drops these too.
            continue
        where, age = f"{file.name}, line {line}:", row["target_child_age"].strip()
        places.setdefault(age, f"{where} target_child_age")
        order = _parse_count(row["utterance_order"], f"{where} utterance_order")
        role, language = (
            role_named(first_of(row, ("speaker_role", "speaker_code"))),
            first_language(optional(row, "language")),
        )
        try:
            words = clean_words(row["gloss"].split(), language=language or "eng")
            columns = columns_asked_for(row, settings, _READ)
            text = f"{words} {final_mark(row['type'])}"
            utterance = Utterance(text, role, language, columns=columns)
        except LeftOut as reason:
            utterance = Utterance("", role, language, str(reason))
        rows[row["transcript_id"].strip(), age].append((order, utterance))
    ages = _parse_ages(places, settings.age_unit)
    for name, age in sorted(rows, key=lambda key: key[0].zfill(20)):  # 9 before 10
        utterances = [found for _, found in sorted(rows[name, age], key=lambda pair: pair[0])]
        yield Transcript(f"{file.name}/{name}", utterances, ages[age], unit="days or months")


def _ungrouped(text: str) -> str:
    return _GROUPED.sub(r"\1\3\4", text) if _GROUPED.fullmatch(text) else text


def _parse_count(text: str, where: str) -> float:
    return parse_number(_ungrouped(text.strip()), where) or 0


def _parse_ages(places: dict[str, str], unit: str | None) -> dict[str, float | None]:
    """`1,096` is three years in days, or about a month. The unit, or the other ages, must tell."""
    grouped = {text: match for text in places if (match := _GROUPED.fullmatch(text))}
    ages = {text: parse_number(text, places[text]) for text in places if text not in grouped}
    in_days = unit == "days" or (not unit and any(age and age > 240 for age in ages.values()))
    for text, match in grouped.items():
        thousands = in_days or match[4] or match[2] not in ",."
        if not thousands and not unit and match[2] == ",":
            raise UserError(
                f"{places[text]} is {text!r}, which may be days or a fraction of months. Say "
                "which, with --set data.age_unit=days or months."
            )
        ages[text] = parse_number(_ungrouped(text) if thousands else text, places[text])
    return ages


def final_mark(kind: str) -> str:
    kind = kind.strip().lower()
    return "?" if "question" in kind else "!" if kind == "imperative_emphatic" else "."
