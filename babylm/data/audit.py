"""What a selection holds, for the user to check: by stage, by role and by language."""

from collections import Counter
from typing import Any

import numpy as np

from babylm.config import DataConfig
from babylm.data.normal_form import ends_in_a_mark
from babylm.data.select import Selection, stages_of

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
    return sum(len(set(stages_of(np.array([t.age, *t.other_ages]), settings))) > 1 for t in several)


def _unnamed_language(selection: Selection) -> str:
    """English, unless a fair sample lacks its commonest words, which make a quarter of speech."""
    rows = selection.rows[:: 1 + len(selection.rows) // 2000]
    items = " ".join(selection.speech.texts(rows)).split()
    share = sum(map(set(_ENGLISH.split()).__contains__, items)) / len(items)
    latin = sum(map(str.isascii, items)) / len(items) > 0.7
    return "eng" if latin and (share > 0.03 or len(items) < 200) else "unknown"
