"""Reading one recording of a child with adults, from a spreadsheet or a CHAT file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from babylm.config import DataConfig
from babylm.data import records
from babylm.data.normal_form import normal_form, words_in
from babylm.data.read_chat import AGE, chat_transcripts, parse_age
from babylm.data.transcript import Utterance, flaw_of, role_key, role_named
from babylm.files import File
from babylm.messages import UserError, notice, suggest
from babylm.tables import cell_as_typed

CHILD, ADULTS = "child", "adults"
NOT_ADULTS = (
    *DataConfig().exclude_roles,
    *("Brother", "Sister", "Sibling", "Boy", "Girl", "Playmate", "Teenager"),
)
_SPEAKER = ("speaker", "role", "speaker_role", "speaker_code", "participant")
_AGE = ("age_months", "age", "age_(months)", "age_in_months")
_NOTE = re.compile(r"\[[^\]]*\]|<[^>]*>|\*[^*]+\*|(?<!\w)\([^)]*\)(?!\w)")
_UNCLEAR = re.compile(r"unintelligible|inaudible|unclear|xxx|\?\?", re.IGNORECASE)
_BETWEEN_SENTENCES = re.compile(r"(?<= [.?!])(?<!\b(?:mr|ms|dr|st) \.)(?<!\bmrs \.) (?=\w)")
_MONTHS = re.compile(r"(\d+(?:[.,]\d+)?)\s*(m|mos?\.?|months?)?", re.IGNORECASE)


@dataclass(frozen=True)
class Recorded:
    """What the file may not say."""

    child: str | None = None  # the child's name among the speakers; None: CHI, or Child
    age_months: float | None = None
    others: tuple[str, ...] = ()  # speakers who are neither the child nor adults


class Recording(NamedTuple):
    months: float
    texts: dict[str, list[str]]  # in the normal form, for CHILD and for ADULTS


def group_of(role: str) -> str | None:
    """Other children, and what is not a person, are in neither group."""
    return CHILD if role == "Target_Child" else None if role in NOT_ADULTS else ADULTS


def read_recording(path: Path, given: Recorded) -> Recording:
    file = records.one_file(path, (".cha", ".txt", *records.SUFFIXES))
    left_out = Counter[str]()
    said, months = _chat(file, left_out) if file.suffix == ".cha" else _table(file, given)
    months = months if given.age_months is None else given.age_months
    if months is None or months < 0:
        raise UserError(f"{file.name} gives no age. Give it in months, as in --set age_months=27.")

    groups = _groups(list(dict.fromkeys(utterance.role for utterance in said)), given, file)
    texts: dict[str, list[str]] = {CHILD: [], ADULTS: []}
    for utterance in said:
        reason = utterance.flaw or ("" if words_in(utterance.text) else "no words")
        if group := groups[utterance.role]:
            if reason:
                left_out[reason] += 1
            else:
                texts[group].append(normal_form(utterance.text))
    who = ", ".join(f"{name}: {group or 'left out'}" for name, group in groups.items())
    lost = "".join(f" Left out: {count:,} {reason}." for reason, count in left_out.items())
    if not any(texts.values()):
        raise UserError(f"{file.name} has no utterance to measure.{lost}")
    notice(f"Read {file.name} as a recording at {months:.3g} months ({who}).{lost}")
    return Recording(months, texts)


def _groups(speakers: Sequence[str], given: Recorded, file: File) -> dict[str, str | None]:
    by_key = {role_key(name): name for name in speakers}

    def speaker(name: str) -> str:
        if role_key(role_named(name)) not in by_key:
            raise UserError(f"{file.name} has no speaker {name!r}. {suggest(name, speakers)}")
        return by_key[role_key(role_named(name))]

    usual = (name for name in ("Target_Child", "Child") if name in speakers)
    child = speaker(given.child) if given.child else next(usual, None)
    if child is None:
        raise UserError(
            f"Which speaker of {file.name} is the child? They are {', '.join(speakers[:20])}. Say "
            "which with --set child=NAME, and name any other children with --set others=NAME,NAME."
        )
    groups = {name: ADULTS if group_of(name) == ADULTS else None for name in speakers}
    return groups | dict.fromkeys(map(speaker, given.others)) | {child: CHILD}


def _chat(file: File, left_out: Counter[str]) -> tuple[list[Utterance], float | None]:
    found = list(chat_transcripts(file, DataConfig(), left_out))
    if len({transcript.age for transcript in found}) != 1:
        raise UserError(f"{file.name} must hold one recording, at one age. Split it.")
    said = [u for transcript in found for u in transcript.utterances if isinstance(u, Utterance)]
    if found[0].age is None and all(utterance.flaw for utterance in said):
        raise UserError(f"{file.name} has an age that cannot be read. In @ID, write it as 2;03.")
    return said, found[0].age


def _table(file: File, given: Recorded) -> tuple[list[Utterance], float | None]:
    """A row for each utterance. The age may stand in one row, or in all."""
    column = records.text_column(file)
    speaker = next((name for name in _SPEAKER if records.has_columns(file, [name])), None)
    if not column or not (speaker or file.suffix in (".jsonl", ".ndjson")):
        raise UserError(f"{file.name} needs a header row with Speaker, Utterance and Age.")
    said, ages, spelling = [], set(), dict[str, str]()
    for line, row in records.read_records(file, [column]):
        text, name = cell_as_typed(row[column]), role_named(records.first_of(row, _SPEAKER))
        if given.age_months is None and (age := records.first_of(row, _AGE)):
            ages.add(_months(age, f"{file.name}, line {line}"))
        if not text.strip():
            continue
        if not name:
            raise UserError(f"{file.name}, line {line} has no speaker. Give one in every row.")
        role = spelling.setdefault(role_key(name), name)
        said += [Utterance(own, role, "", flaw_of(own)) for own in _utterances_in(text)]
    if not said:
        raise UserError(f"{file.name} has no utterances.")
    if len(ages) > 1:
        raise UserError(
            f"{file.name} has several ages, such as {min(ages):g} and {max(ages):g} months. Give "
            "the child's age alone, or say it with --set age_months=27."
        )
    return said, next(iter(ages), None)


def _utterances_in(cell: str) -> list[str]:
    """Each sentence of a cell, in the normal form, without notes such as [laughs] or (points)."""
    text = _NOTE.sub(lambda note: " xxx " if _UNCLEAR.search(note[0]) else " ", cell)
    text = normal_form(re.sub(r"[()]", "", text))  # CHAT's (be)cause keeps its letters.
    return _BETWEEN_SENTENCES.split(text)


def _months(age: str, where: str) -> float:
    if AGE.fullmatch(age) and (months := parse_age(age)) is not None:
        return months
    found = _MONTHS.fullmatch(age)
    months = float(found[1].replace(",", ".")) if found else 0
    if not found or (months < 8 and not found[2]):  # A small number may well be years.
        raise UserError(f"{where}: the age is {age[:30]!r}. Write it as `27 months`, or as `2;03`.")
    return months
