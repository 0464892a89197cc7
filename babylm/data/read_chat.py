"""CHILDES transcripts in CHAT (`.cha`; MacWhinney 2000): headers, then a line per utterance."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from babylm.config import DataConfig
from babylm.data.normal_form import is_word
from babylm.data.transcript import (
    CHILDREN,
    DAYS_PER_MONTH,
    EVERY_COLUMN,
    NO_WORDS,
    SWITCHED,
    UNINTELLIGIBLE,
    LeftOut,
    Transcript,
    Utterance,
    role_named,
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


# From CHAT's annotated main tier to the words that were meant.
#
# <we can> [/-] &-uh he 0is go(ing) (.) home@c [= house] .   ->   he going home .

MAX_UTTERANCE = 20_000  # characters; far above any real main tier
BULLET = re.compile("\x15[^\x15]*\x15")  # a time in the recording
PIECE = re.compile(r"\[[^\[\]]*\]|\+<|[<>]|[^\s<>\[\],;„‡，、،]+")
_HARMLESS = re.compile(r"\[[+<>=!?*%][^\[\]]*\]| \(\.+\)(?= )|\+[<\"] |[,<>]")  # codes and pauses
_PLAIN = re.compile(r"[a-z][a-z ]*(?:'[a-z][a-z ]*)* [.?!]")
_BRACKETING = re.compile(r"[⌈⌉⌊⌋]\d?|[“”]")  # overlaps, which may be numbered, and quotations
_SPELLINGS = str.maketrans("‹›？؟！。।", "<>??!..")  # groups for %pho, and other scripts' marks
_FORM_MARKER = re.compile(r"@[a-z]*(?::[\w+&]+)?(?:-(?='?s\b))?|\$.*")  # home@c, p@l-s, goed$v
RETRACED = {"[/]", "[//]", "[///]", "[/-]", "[/?]"}
REPEATED = re.compile(r"\[x (\d\d?)\]")
STUTTER = re.compile("↫[^↫]*↫")
SHORTENING = re.compile(r"\([^()]*\)")
PROSODY = re.compile("[ˈˌː]")  # stress and length, which Unicode counts as letters
_GREEK_MARKS = re.compile("[ἩἡΫϋᾕ]")  # laughs and breaths, but only in a word that is not Greek
_IN_WORDS = "'’-·׳״־\u200c\u200d"  # besides letters, accents and digits
NOT_TRANSCRIBED = {"xxx", "yyy", "www", "xx", "yy"}


def clean_utterance(line: str, as_spoken: bool = False, language: str = "eng") -> str:
    """The words and the final mark of one main tier. Raises LeftOut if it is of no use."""
    if len(line) > MAX_UTTERANCE:
        raise LeftOut("too long")
    line = BULLET.sub(" ", line)
    items = _HARMLESS.sub(" ", line).lower().split()
    if _PLAIN.fullmatch(plain := " ".join(items)):  # most lines need no more than this
        if not NOT_TRANSCRIBED.isdisjoint(items):
            raise LeftOut(UNINTELLIGIBLE)
        return plain
    line = " ".join(line.split())
    if language == "ell":
        line = re.sub("[;\u037e]$", "?", line)  # Greek's question mark
    if not line.isascii():
        line = _BRACKETING.sub("", line).translate(_SPELLINGS)
    # A code in [brackets] applies to the word or the <group> before it, and groups nest.
    words: list[str] = []
    open_groups: list[int] = []
    scope = 0  # where in `words` the latest word or group starts
    mark = "."
    for piece in PIECE.findall(line):
        if piece.isalpha():
            scope = len(words)
            words.append(piece)
        elif piece == "<":
            open_groups.append(len(words))
        elif piece == ">":
            scope = open_groups.pop() if open_groups else scope
        elif piece.startswith("[- ") and piece[3:-1].strip() != language:
            raise LeftOut(SWITCHED)
        elif piece[0] == "[":
            words[scope:] = _apply_code(piece, words[scope:], as_spoken)
            if len(words) > MAX_UTTERANCE:
                raise LeftOut("too long")
        elif piece[0] != "(":
            mark = piece[-1] if piece[-1] in ".?!" else mark
            mark = "?" if piece == "+?!" else mark
            if is_word(piece):
                scope = len(words)
                words.append(piece)
        elif any(map(str.isalpha, piece)):  # (be)cause, but not the pauses (.) and (1.5)
            scope = len(words)
            words.append(piece)
    return f"{clean_words(words, as_spoken, language)} {mark}"


def _apply_code(code: str, words: list[str], as_spoken: bool) -> list[str]:
    if code == "[e]":  # the transcriber's "exclude this"
        return []
    if as_spoken:
        repeated = REPEATED.fullmatch(code)
        return words * int(repeated[1]) if repeated else words
    if code in RETRACED:
        return []
    if code.startswith(("[: ", "[:: ")):  # wanna [: want to]
        return code[1:-1].lstrip(":").split()
    return words


def clean_words(words: list[str], as_spoken: bool = False, language: str = "eng") -> str:
    """Spell CHAT words plainly. childes-db's glosses keep the same marks, so they come here too."""
    kept = [part for word in words for part in _spell(word, as_spoken, language)]
    if NOT_TRANSCRIBED.intersection(kept):
        raise LeftOut(UNINTELLIGIBLE)
    if not kept:
        raise LeftOut(NO_WORDS)
    return " ".join(kept)


@lru_cache(maxsize=1 << 16)
def _spell(word: str, as_spoken: bool, language: str) -> tuple[str, ...]:
    """`Ice+crea:m@c` -> (`ice`, `cream`)"""
    if word.lstrip("↑↓°∆∇").startswith(("&", "0")):  # fillers, fragments, events; words not said
        return ()
    word = PROSODY.sub("", _FORM_MARKER.sub("", STUTTER.sub("", word)))
    word = SHORTENING.sub("", word) if as_spoken else word
    if not re.search("[\u0370-\u03ff\u1f00-\u1fff]", _GREEK_MARKS.sub("", word)):
        word = word if language == "ell" else _GREEK_MARKS.sub("", word)
    if language == "eng":  # elsewhere, as in Hebrew, these are letters
        word = re.sub("[ʔʕ]", "", word)
    parts = ("".join(filter(_is_in_words, part)) for part in re.split("[+_]", word))
    return tuple(part.strip("-·").lower() for part in parts if is_word(part))


def _is_in_words(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN" or character in _IN_WORDS
