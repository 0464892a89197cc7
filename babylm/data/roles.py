"""Speakers' roles, as CHAT names them. `Target Child`, `target_child` and `CHI` are one role."""

import re
from collections.abc import Iterable
from functools import lru_cache

from babylm.messages import UserError, suggest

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
