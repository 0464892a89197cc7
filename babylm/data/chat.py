"""CHILDES transcripts in CHAT (`.cha`; MacWhinney 2000): headers, then a line per utterance."""

import re
from collections import Counter
from collections.abc import Iterator

from babylm.config import DataConfig
from babylm.data.chat_words import clean_utterance
from babylm.data.transcript import DAYS_PER_MONTH, ROLE, LeftOut, Transcript
from babylm.files import File
from babylm.messages import UserError

AGE = re.compile(r"(\d{1,3});(\d{1,2})?(?:\.(\d{1,2})?)?")


def read_chat(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    tiers = list(_tiers(file))
    roles: dict[str, str] = {}  # by speaker's code
    ages: dict[str, str] = {}
    language = "eng"
    for name, content in tiers:
        if name == "@Participants":  # CHI Eve Target_Child, MOT Mother
            for person in filter(None, map(str.split, content.split(","))):
                roles.setdefault(person[0], person[-1].lower())
        elif name == "@ID" and content.count("|") >= 7:  # eng|Brown|CHI|1;06.00|||MC|Target_Child|
            fields = [field.strip() for field in content.split("|")]
            ages[fields[2]] = fields[3]
            if fields[7]:
                roles[fields[2]] = fields[7].lower()
        elif name == "@Languages":
            language = re.split(r"[,\s]", content.strip())[0]
    if not roles:
        raise UserError(f"{file.name} is not CHAT: it needs an @Participants or @ID header.")

    excluded = {role.lower() for role in settings.exclude_roles}
    utterances = []
    for name, content in tiers:
        if not name.startswith("*"):
            continue
        if name[1:] not in roles:
            left_out["undeclared speaker"] += 1
        elif roles[name[1:]] in excluded:
            left_out[ROLE] += 1
        else:
            try:
                utterances.append(clean_utterance(content, settings.as_spoken, language))
            except LeftOut as reason:
                left_out[str(reason)] += 1

    targets = [code for code in ages if roles.get(code) == "target_child"]
    child = "CHI" if "CHI" in targets else next(iter(targets), "")
    yield Transcript(file.name, utterances, parse_age(ages.get(child, "")))


def parse_age(text: str) -> float | None:
    """Months from `years;months.days`; of a range, its start."""
    match = AGE.match(text)
    if not match:
        return None
    years, months, days = (int(part or 0) for part in match.groups())
    return 12 * years + months + min(days, 30) / DAYS_PER_MONTH  # day 31 is still in its month


def _tiers(file: File) -> Iterator[tuple[str, str]]:
    """(`*MOT`, `where is it ?`) for each header and tier, with continuation lines joined."""
    name = ""
    parts: list[str] = []
    for line in file.lines():
        if line.lstrip(" ").startswith(("@", "*", "%")):
            yield name, " ".join(parts)
            name, _, content = line.partition(":")
            name, parts = name.strip(), [content]
        else:
            parts.append(line)
    yield name, " ".join(parts)
