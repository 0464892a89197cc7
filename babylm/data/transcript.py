"""What every corpus reader returns, and the rules that the readers share.

A reader only reads. It keeps every speaker, and select.py chooses among them.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

from babylm.config import DataConfig
from babylm.data.records import Record, column_name
from babylm.messages import UserError, suggest
from babylm.tables import cell_as_typed

DAYS_PER_MONTH = 365.25 / 12
ROLE = "speaker's role"
UNINTELLIGIBLE = "unintelligible"
UNTRANSCRIBED = "with xxx, yyy or www"
EVERY_COLUMN = "*"  # As data.match_in, it asks a reader for all that `export` writes.
NO_WORDS = "no words"
SWITCHED = "another language"  # than its transcript's


class Utterance(NamedTuple):
    text: str
    role: str = ""  # such as Mother; empty if the file does not say
    language: str = ""  # such as eng
    flaw: str = ""  # why it cannot be trained on, such as "unintelligible"
    annotated: str = ""  # a child's CHAT line as it stands, if it marks an error or a replacement
    columns: tuple[tuple[str, str], ...] = ()  # the tiers or columns that were asked for, by name


@dataclass(frozen=True)
class Transcript:
    """Utterances heard at one age, or a document's sentences. Pieces with one name are one."""

    name: str
    utterances: Sequence[Utterance | str]  # a bare text has no known speaker or language
    age: float | None = None  # None: missing
    unit: Literal["months", "days or months", "undated"] = "months"  # undated: files without ages
    other_ages: tuple[float, ...] = ()  # of further target children


class LeftOut(Exception):
    """An utterance that is not kept. The message is the reason that the audit counts."""


# Speakers' roles, as CHAT names them. `Target Child`, `target_child` and `CHI` are one role.

CHILDREN = ("Target_Child", "Child")
_CHAT_ROLES = """
    Target_Child Target_Adult Child Mother Father Brother Sister Sibling Grandfather Grandmother
    Aunt Uncle Cousin Relative Participant Investigator Partner Boy Girl Adult Teenager Male Female
    Visitor Friend Family_Friend Playmate Caretaker Caregiver Babysitter Housekeeper Environment
    Group Unidentified Uncertain Other Text Media PlayRole LENA Justice Judge Attorney Doctor Nurse
    Student Teacher Teacher's_Aide Host Guest Leader Member Narrator Speaker Audience Therapist
    Clinician Observer Camera_Operator Non_Human Toy
"""
_CODES = {"chi": "Target_Child", "mot": "Mother", "fat": "Father", "inv": "Investigator"}
_CODES |= {"bro": "Brother", "sis": "Sister", "grm": "Grandmother", "grf": "Grandfather"}
_CODES |= {"adu": "Adult", "env": "Environment"}


def role_key(role: str) -> str:
    return re.sub(r"[\s_*:-]+", "", role.lower())


_SPELLING = {role_key(role): role for role in _CHAT_ROLES.split()}


@lru_cache(maxsize=1024)
def role_named(text: str) -> str:
    """CHAT's spelling of a role, or of a usual speaker's code. Another role keeps its own."""
    return _SPELLING.get(role_key(text)) or _CODES.get(role_key(text)) or text.strip(" *:")


def roles_meant(setting: str, names: Iterable[str], present: Iterable[str]) -> set[str]:
    """Those of a corpus's roles that a setting names. A name that is no role is a mistake."""
    present = sorted(filter(None, set(present)))
    known = {role_key(role) for role in (*present, *_SPELLING)}
    for name in names:
        if role_key(name) not in known:
            code = _CODES.get(role_key(name))
            hint = f"Did you mean {code}?" if code else suggest(name, present or CHILDREN)
            raise UserError(
                f"{setting} has {name!r}, which is not a role of CHAT's or of this corpus's "
                f"({', '.join(present) or 'it names none'}). {hint}"
            )
    return {role for role in present if role_key(role) in map(role_key, names)}


_UNTRANSCRIBED = re.compile(r"(?<!\S)(?:xxx|yyy|www)(?![\w-]|\.\w)")


def flaw_of(text: str) -> str:
    """Text that was copied out of CHAT often keeps its marks for speech that was not understood."""
    return UNTRANSCRIBED if _UNTRANSCRIBED.search(text) else ""


def columns_asked_for(
    row: Record, settings: DataConfig, already_read: Collection[str]
) -> tuple[tuple[str, str], ...]:
    """The column that data.match_in names, or for an export all those that are not read anyway."""
    if settings.match_in == "text":
        return ()
    if settings.match_in == EVERY_COLUMN:
        names = {name: name for name in row if column_name(name) not in already_read}
    else:
        wanted = column_name(settings.match_in.lstrip("%"))
        names = {name: settings.match_in for name in row if column_name(name) == wanted}
    cells = {name: "" if row[name] is None else str(row[name]) for name in names}
    return tuple((names[name], cell_as_typed(cell).strip()) for name, cell in cells.items())
