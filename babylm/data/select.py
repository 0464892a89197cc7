"""Choosing the utterances that the child hears, and counting them (Shah, section 3.1)."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from babylm.config import DataConfig
from babylm.data.corpus import pinned
from babylm.data.normal_form import ends_in_a_mark
from babylm.data.speech import Speech
from babylm.data.stages import stage_of_age
from babylm.data.transcript import (
    DAYS_PER_MONTH,
    NO_WORDS,
    ROLE,
    SWITCHED,
    UNTRANSCRIBED,
    roles_meant,
)
from babylm.messages import UserError

_HOW = "To give ages, put age_N in a file's name (N in years), or use a table with age_months."


@dataclass(frozen=True)
class Selection:
    speech: Speech
    rows: np.ndarray  # of the speech, youngest first
    stage: np.ndarray  # of each of those
    months: np.ndarray  # the age of each of the speech's transcripts; NaN: it has none
    stage_count: int  # empty ones included
    left_out: Counter[str]  # utterances (or files), by reason
    notes: list[str]  # what the user should be told

    def transcript(self) -> np.ndarray:
        """Each row's transcript, numbered from 0 as they come. Pieces with one name are one."""
        pieces, numbers = self.speech.transcript[self.rows], dict[str, int]()
        number = np.zeros(len(self.months), np.int32)
        for piece in pieces[np.flatnonzero(np.diff(pieces, prepend=-1))]:
            number[piece] = numbers.setdefault(self.speech.transcripts[piece].name, len(numbers))
        return number[pieces]


def select(speech: Speech, settings: DataConfig) -> Selection:
    left_out, notes = Counter[str](), list(speech.notes)
    kept = choose_rows(speech, settings, left_out)
    if count := left_out[UNTRANSCRIBED]:
        notes.append(f"Lines {UNTRANSCRIBED}, which are left out as unintelligible: {count:,}.")
    months = ages_in_months(speech, pinned(settings), notes)
    present = np.bincount(speech.transcript[kept], minlength=len(months)) > 0
    undated = [
        t.name
        for t, p in zip(speech.transcripts, present, strict=True)
        if p and t.unit == "undated"
    ]
    if undated and len(undated) == present.sum():
        stage, stage_count = np.ones(len(months), np.int32), 1
        if pinned(settings).format != "prose":
            notes.append(f"The files have no ages, so they form one stage. {_HOW}")
    else:
        if undated:
            notes.append(f"Left out {len(undated)} undated, such as {undated[0]}. {_HOW}")
        stage, stage_count = (
            stage_of_age(months, settings).astype(np.int32),
            len(settings.age_edges) - 1,
        )
        _drop(kept, np.isnan(months)[speech.transcript], "no age", left_out)
        outside = (stage < 1) | (stage > stage_count)
        _drop(kept, outside[speech.transcript], "age out of range", left_out)
    left_out += speech.left_out
    if not kept.any():
        reasons = ", ".join(f"{reason}: {count}" for reason, count in left_out.items())
        raise UserError(
            f"{settings.corpus} has no utterances to train on ({reasons or 'it is empty'}). "
            "Check its text, its speakers and its ages."
        )
    rank = np.lexsort((np.nan_to_num(months), stage)).argsort().astype(np.int32)  # of transcripts
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(rank[speech.transcript[rows]], kind="stable")]
    stage = stage[speech.transcript[rows]]
    return Selection(speech, rows, stage, months, stage_count, left_out, notes)


def select_any_age(speech: Speech, settings: DataConfig) -> Selection:
    """For a corpus to test on: one stage, in the order of the files."""
    undated = [replace(t, age=None, unit="undated") for t in speech.transcripts]
    return replace(select(replace(speech, transcripts=undated), settings), notes=speech.notes)


def choose_rows(speech: Speech, settings: DataConfig, left_out: Counter[str]) -> np.ndarray:
    """For each row: is it kept, whatever its age? One that is not counts under its first reason."""
    kept = np.ones(len(speech.kind), bool)
    if settings.include:
        _drop(kept, ~_included(speech, settings.include), "not in data.include", left_out)
    _drop(kept, ~_by_role(speech, settings, kept), ROLE, left_out)
    languages = re.findall(r"[\w-]+", (settings.language or "").lower())
    if languages:
        there = {speech.kinds[kind].language for kind in np.unique(speech.kind[kept])}
        if absent := sorted(set(languages) - there):
            raise UserError(
                f"data.language is {absent[0]}, but the speech is in: {_listed(there)}."
            )
        _drop(kept, ~speech.where(lambda kind: kind.language in languages), SWITCHED, left_out)
    for flaw in dict.fromkeys(kind.flaw for kind in speech.kinds):
        if flaw and not (languages and flaw == SWITCHED):
            _drop(kept, speech.where(lambda kind: kind.flaw == flaw), flaw, left_out)  # noqa: B023
    _drop(kept, speech.words == 0, NO_WORDS, left_out)
    return kept


def _drop(kept: np.ndarray, which: np.ndarray, reason: str, left_out: Counter[str]) -> None:
    if count := np.count_nonzero(kept & which):
        left_out[reason] += int(count)
    kept &= ~which


def _included(speech: Speech, globs: tuple[str, ...]) -> np.ndarray:
    """A glob may also name a folder, for all that is in it."""
    names, included = [t.name for t in speech.transcripts], np.zeros(len(speech.transcripts), bool)
    for glob in globs:
        plain = glob.replace("\\", "/")
        forms = [plain, plain.rstrip("/") + "/*"]
        forms += [form.replace("[", "[[]") for form in forms]  # A name may have [ in it.
        found = [any(name == form or fnmatchcase(name, form) for form in forms) for name in names]
        if not any(found):
            top = plain.partition("/")[0] + "/"  # if the glob starts well, list what is there
            near = [name for name in names if name.startswith(top)]
            depth = 2 if near else 1
            parts = (name.split("/") for name in near or names)
            there = _listed({"/".join(p[:depth]) + "/*" * (len(p) > depth) for p in parts})
            raise UserError(
                f"data.include has {glob}, which matches no transcript. There are: {there}."
            )
        included |= found
    return included[speech.transcript]


def _by_role(speech: Speech, settings: DataConfig, kept: np.ndarray) -> np.ndarray:
    roles = {kind.role for kind in speech.kinds}
    if not settings.roles:
        excluded = roles_meant("data.exclude_roles", settings.exclude_roles, roles)
        return speech.where(lambda kind: kind.role not in excluded)
    speaking = {speech.kinds[kind].role for kind in np.unique(speech.kind[kept])}
    for name in settings.roles:
        if not roles_meant("data.roles", [name], roles) & speaking:
            raise UserError(
                f"data.roles has {name}, who never speaks. There are: {_listed(speaking)}."
            )
    wanted = roles_meant("data.roles", settings.roles, roles)
    return speech.where(lambda kind: kind.role in wanted)


def _listed(names: set[str]) -> str:
    known = sorted(filter(None, names))
    more = f" and {len(known) - 40:,} more" if len(known) > 40 else ""
    return ", ".join(known[:40]) + more or "none that the files name"


def ages_in_months(speech: Speech, settings: DataConfig, notes: list[str]) -> np.ndarray:
    """childes-db has given ages in days and in months. Decide once, for the whole corpus."""
    ages = np.array([np.nan if t.age is None else t.age for t in speech.transcripts], float)
    unsure = np.array([t.unit == "days or months" for t in speech.transcripts], bool) & (ages >= 0)
    unit = settings.age_unit
    if unsure.any() and not unit:
        unit = "days" if ages[unsure].max() > 240 else "months"
        notes.append(
            f"Reading target_child_age as {unit}, since its largest value is "
            f"{ages[unsure].max():g}. To change that, use --set data.age_unit=days or months."
        )
    return np.where(unsure & (unit == "days"), ages / DAYS_PER_MONTH, ages)


_ENGLISH = "the you it is i to and that what this we of are he she it's don't with your these"


def describe_selection(selection: Selection, settings: DataConfig) -> dict[str, Any]:
    speech, rows = selection.speech, selection.rows
    words, transcript = speech.words[rows], selection.transcript()
    stages = np.flatnonzero(np.bincount(selection.stage)).tolist()
    audit = [
        {
            "stage": stage,
            "transcripts": int(np.count_nonzero(np.bincount(transcript[selection.stage == stage]))),
            "utterances": int(np.count_nonzero(selection.stage == stage)),
            "words": int(words[selection.stage == stage].sum()),
        }
        for stage in stages
    ]
    roles, languages = Counter[str](), Counter[str]()
    by_kind = np.bincount(speech.kind[rows], words), np.bincount(speech.kind[rows])
    for kind, count, utterances in zip(speech.kinds, *by_kind, strict=False):
        roles[kind.role or "not given"] += int(count)
        languages[kind.language] += int(utterances)
    roles, languages, notes = +roles, +languages, list(selection.notes)
    if len(languages.keys() - {""}) > 1:
        counts = ", ".join(f"{name or 'not given'} {n:,}" for name, n in languages.most_common())
        notes.append(f"Utterances by language: {counts}. To keep one, use --set data.language=.")
    if guessed := _guessed_ages(selection, settings):
        notes.append(
            f"Transcripts whose target children fall in different stages: {guessed:,}. Each goes "
            "by the age of CHI, or else of the first."
        )
    marks = np.array(list(map(ends_in_a_mark, speech.vocabulary)))
    return {
        "stage_count": selection.stage_count,
        "audit": audit,
        "months": _months_by_stage(selection),
        "left_out": selection.left_out,
        "notes": notes,
        "roles": dict(roles.most_common()),
        "guessed_ages": guessed,
        "language": languages.most_common(1)[0][0] or _unnamed_language(selection),
        "final_marks": float(marks[speech.items.ids[speech.items.ends[rows] - 1]].mean()),
    }


def _months_by_stage(selection: Selection) -> dict[int, list[float]]:
    """The youngest and the oldest age in each stage that has ages."""
    months = selection.months[selection.speech.transcript[selection.rows]]
    spans = {}
    for stage in np.flatnonzero(np.bincount(selection.stage)).tolist():
        ages = months[selection.stage == stage]
        if np.isfinite(ages).all():
            spans[stage] = [float(ages.min()), float(ages.max())]
    return spans


def _guessed_ages(selection: Selection, settings: DataConfig) -> int:
    """Among all that were read, since the guess may be what left one out."""
    several = (t for t in selection.speech.transcripts if t.age is not None and t.other_ages)
    return sum(
        len(set(stage_of_age(np.array([t.age, *t.other_ages]), settings))) > 1 for t in several
    )


def _unnamed_language(selection: Selection) -> str:
    """English, unless a fair sample lacks its commonest words, which make a quarter of speech."""
    rows = selection.rows[:: 1 + len(selection.rows) // 2000]
    items = " ".join(selection.speech.texts(rows)).split()
    share = sum(map(set(_ENGLISH.split()).__contains__, items)) / len(items)
    latin = sum(map(str.isascii, items)) / len(items) > 0.7
    return "eng" if latin and (share > 0.03 or len(items) < 200) else "unknown"
