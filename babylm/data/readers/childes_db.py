"""Utterance tables from childes-db (Sanchez et al. 2019), as in AO-CHILDES or from childesr."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from babylm.config import DataConfig
from babylm.data.readers.chat_words import clean_words
from babylm.data.readers.shared import columns_asked_for
from babylm.data.readers.table import OWN_COLUMNS
from babylm.data.records import first_language, first_of, optional, parse_number, read_records
from babylm.data.roles import role_named
from babylm.data.transcript import LeftOut, Transcript, Utterance
from babylm.files import File
from babylm.messages import UserError

COLUMNS = ["gloss", "type", "speaker_role", "target_child_age", "transcript_id", "utterance_order"]
_READ = {*COLUMNS, *OWN_COLUMNS}
_GROUPED = re.compile(r"([1-9])([,.'\s])(\d{3})([.,]\d+)?")  # 1,096 or 1.096,5


def childes_db_transcripts(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    rows: dict[tuple[str, str], list[tuple[float, Utterance]]] = defaultdict(list)
    places: dict[str, str] = {}  # where each age is first written
    for line, row in read_records(file, COLUMNS):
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
