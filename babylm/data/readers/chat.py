"""CHILDES transcripts in CHAT (`.cha`; MacWhinney 2000): headers, then a line per utterance."""

import re
from collections import Counter
from collections.abc import Iterator

from babylm.config import DataConfig
from babylm.data.readers.chat_words import clean_utterance
from babylm.data.roles import CHILDREN, role_named
from babylm.data.transcript import (
    DAYS_PER_MONTH,
    EVERY_COLUMN,
    SWITCHED,
    LeftOut,
    Transcript,
    Utterance,
)
from babylm.files import File
from babylm.messages import UserError

AGE = re.compile(r"(\d{1,3});(\d{1,2})?(?:\.(\d{1,2})?)?")
_DAMAGED = "damaged tier"
_MAIN_TIER = re.compile(r"\*[^\s:@*]+")
_LOST_STAR = re.compile(r"[A-Z][A-Z0-9]{1,6}:\s")
_ENDED = re.compile(r"[.?!\x15]\s*(\[\+ [^\]]*\]\s*)*$")
_PRECODE = re.compile(r"\[-\s(\w+)\s*\]")  # [- spa]: the line is in another language
_MARKED = re.compile(r"\[[*:]|\[= |[\s<]0[^\W\d]")  # an error, a replacement or an omitted word

_Tier = tuple[str, str]  # (`*MOT`, `where is it ?`)


def chat_transcripts(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    """A file has one transcript, unless several were joined."""
    for title, tiers in split_joined(file):
        roles, ages, language = read_headers(title, tiers)
        for name, content in tiers:  # Older transcripts give an age as `@Age of CHI: 1;8.12`.
            if name.startswith("@Age of ") and not ages.get(code := name.split()[-1]):
                ages[code] = content.strip()
        targets = target_children(roles, ages)
        children = [code for code in roles if roles[code] == "Child"]
        if not targets and len(children) == 1 and "Target_Child" not in roles.values():
            targets = children
        if targets:
            roles[targets[0]] = "Target_Child"  # It is the child whose age the transcript takes.
        if language in ("tur", "aze"):  # The small form of their I has no dot.
            tiers = [(n, text.replace("I", "ı") if n[:1] == "*" else text) for n, text in tiers]
        utterances = read_utterances(tiers, roles, language, settings, left_out)
        yield with_age(title, utterances, ages, targets)


def split_joined(file: File) -> Iterator[tuple[str, list[_Tier]]]:
    """Each transcript's title and tiers."""
    parts: list[list[_Tier]] = [[]]
    for tier in _tiers(file):
        if tier[0] in ("@Begin", "@Languages", "@Participants") and any(
            name.startswith("*") for name, _ in parts[-1]
        ):
            parts.append([])
        parts[-1].append(tier)
    for number, tiers in enumerate(parts, 1):
        yield file.name if number == 1 else f"{file.name}#{number}", tiers


def target_children(roles: dict[str, str], ages: dict[str, str]) -> list[str]:
    """Their codes, with CHI first."""
    targets = [code for code in ages if roles.get(code) == "Target_Child"]
    targets = targets or [code for code in ages if code == "CHI" and roles.get(code) == "Child"]
    return sorted(targets, key=lambda code: code != "CHI")


def with_age(
    title: str, utterances: list[Utterance], ages: dict[str, str], targets: list[str]
) -> Transcript:
    """A transcript takes the age of its first target child."""
    child = targets[0] if targets else ""
    if ages.get(child) and not re.fullmatch(rf"{AGE.pattern}(\s*[-?].*)?|NA", ages[child]):
        flaw = f"age written as {ages[child][:12]!r}, and not as years;months.days"
        return Transcript(title, [u._replace(flaw=flaw) for u in utterances])
    others = (parse_age(ages[code]) for code in targets if code != child)
    other_ages = tuple(age for age in others if age is not None)
    return Transcript(title, utterances, parse_age(ages.get(child, "")), other_ages=other_ages)


def read_utterances(
    tiers: list[_Tier],
    roles: dict[str, str],
    language: str,
    settings: DataConfig,
    left_out: Counter[str],
) -> list[Utterance]:
    """One for each main tier, with those of the tiers under it that data.match_in asks for."""
    wanted = {"%" + settings.match_in.lstrip("%").lower(): settings.match_in}
    if settings.match_in in ("text", EVERY_COLUMN):
        wanted = {} if settings.match_in == "text" else {"%mor": "mor", "%gra": "gra"}
    utterances: list[Utterance] = []
    last_was_read = False
    for name, content in tiers:
        if name == _DAMAGED or (name[:1] == "*" and name[1:] not in roles):
            left_out[_DAMAGED if name == _DAMAGED else "undeclared speaker"] += 1
            last_was_read = False
        elif name[:1] == "*":
            utterances.append(
                chat_utterance(content, roles[name[1:]], language, settings.as_spoken)
            )
            last_was_read = True
        elif name in wanted and last_was_read:
            columns = (*utterances[-1].columns, (wanted[name], " ".join(content.split())))
            utterances[-1] = utterances[-1]._replace(columns=columns)
    return utterances


def read_headers(title: str, tiers: list[_Tier]) -> tuple[dict[str, str], dict[str, str], str]:
    """Roles and ages by speaker's code, and the transcript's first language."""
    roles: dict[str, str] = {}
    ages: dict[str, str] = {}
    language = ""
    for name, content in tiers:
        if name == "@Participants":  # CHI Eve Target_Child, MOT Mother
            for code, *words in filter(None, map(str.split, content.split(","))):
                spaced = role_named(" ".join(words[-2:])) == "Target_Child"
                roles.setdefault(code, "Target_Child" if spaced else role_named([code, *words][-1]))
        elif name == "@ID" and content.count("|") >= 7:  # eng|Brown|CHI|1;06.00|||MC|Target_Child|
            fields = [field.strip() for field in content.split("|")]
            ages[fields[2]], language = fields[3], language or fields[0]
            if fields[7]:
                roles[fields[2]] = role_named(fields[7])
        elif name == "@Languages":
            language = content
    if not roles:
        raise UserError(f"{title} is not CHAT: it needs an @Participants or @ID header.")
    return roles, ages, re.split(r"[,\s]", language.strip().lower())[0]


def chat_utterance(line: str, role: str, language: str, as_spoken: bool) -> Utterance:
    precode = _PRECODE.search(line) if "[-" in line else None
    spoken = precode[1] if precode else language
    try:
        text = clean_utterance(line, as_spoken, spoken or "eng")
    except LeftOut as reason:
        return Utterance("", role, spoken, str(reason))
    annotated = line.strip() if role in CHILDREN and _MARKED.search(line) else ""
    switched = precode and spoken != (language or "eng")
    return Utterance(text, role, spoken, SWITCHED if switched else "", annotated)


def parse_age(text: str) -> float | None:
    """Months from `years;months.days`; of a range, its start."""
    match = AGE.match(text)
    if not match:
        return None
    years, months, days = (int(part or 0) for part in match.groups())
    return 12 * years + months + min(days, 30) / DAYS_PER_MONTH  # day 31 is still in its month


def _tiers(file: File) -> Iterator[_Tier]:
    """Each header and tier, with its continuation lines joined."""
    name = content = ""
    for line in file.lines():
        start = line.lstrip(" \ufeff")
        if start.startswith(("@", "*", "%")):
            yield name, content
            name, colon, content = start.partition(":")
            name = name.strip()
            if name.startswith("*") and not (colon and _MAIN_TIER.fullmatch(name)):
                name = _DAMAGED
        elif _LOST_STAR.match(line) or (
            line[:1].strip() and name.startswith("*") and _ENDED.search(content[-200:])
        ):  # a continuation is indented, or else carries on a line that has not ended
            yield name, content
            name, content = _DAMAGED, ""
        else:
            content += " " + line
    yield name, content
