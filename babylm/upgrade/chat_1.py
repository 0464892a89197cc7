"""CHAT under reading rules 1. Its faults must stay: older runs trained on what it gives."""

import re
from collections import Counter
from collections.abc import Iterator

from babylm.config import DataConfig
from babylm.data.normal_form import is_word
from babylm.data.readers.chat import parse_age
from babylm.data.transcript import NO_WORDS, ROLE, UNINTELLIGIBLE, LeftOut, Transcript
from babylm.files import File
from babylm.messages import UserError

MAX_UTTERANCE = 20_000  # characters; far above any real main tier
BULLET = re.compile("\x15[^\x15]*\x15")  # a time in the recording
PIECE = re.compile(r"\[[^\[\]]*\]|\+<|[<>]|[^\s<>\[\],;„‡]+")
RETRACED = {"[/]", "[//]", "[///]", "[/-]", "[/?]"}
REPEATED = re.compile(r"\[x (\d\d?)\]")
STUTTER = re.compile("↫[^↫]*↫")
SHORTENING = re.compile(r"\([^()]*\)")
PROSODY = re.compile("[ʔʕˈˌːἩἡΫϋạᾕ]|[^\\w'’\\-\u0300-\u1dff]")  # marks on a word, not its letters
NOT_TRANSCRIBED = {"xxx", "yyy", "www", "xx", "yy"}


def _clean_utterance(line: str, as_spoken: bool = False, language: str = "eng") -> str:
    """The words and the final mark of one main tier. Raises LeftOut if it is of no use."""
    if len(line) > MAX_UTTERANCE:
        raise LeftOut("too long")
    # A code in [brackets] applies to the word or the <group> before it, and groups nest.
    words: list[str] = []
    open_groups: list[int] = []
    scope = 0  # where in `words` the latest word or group starts
    mark = "."
    for piece in PIECE.findall(BULLET.sub(" ", line)):
        if piece == "<":
            open_groups.append(len(words))
        elif piece == ">":
            scope = open_groups.pop() if open_groups else scope
        elif piece.startswith("[- ") and piece[3:-1].strip() != language:
            raise LeftOut("another language")
        elif piece.startswith("["):
            words[scope:] = _apply_code(piece, words[scope:], as_spoken)
            if len(words) > MAX_UTTERANCE:
                raise LeftOut("too long")
        elif not piece.startswith("("):
            mark = piece[-1] if piece[-1] in ".?!" else mark
            mark = "?" if piece == "+?!" else mark
            if is_word(piece):
                scope = len(words)
                words.append(piece)
        elif any(map(str.isalpha, piece)):  # (be)cause, but not the pauses (.) and (1.5)
            scope = len(words)
            words.append(piece)
    return f"{clean_words(words, as_spoken)} {mark}"


def _apply_code(code: str, words: list[str], as_spoken: bool) -> list[str]:
    if as_spoken:
        repeated = REPEATED.fullmatch(code)
        return words * int(repeated[1]) if repeated else words
    if code in RETRACED:
        return []
    if code.startswith(("[: ", "[:: ")):  # wanna [: want to]
        return code[1:-1].lstrip(":").split()
    return words


def clean_words(words: list[str], as_spoken: bool = False) -> str:
    """Spell CHAT words plainly. childes-db's glosses keep the same marks, so they come here too."""
    kept = []
    for word in words:
        if not word.isascii() or not word.isalpha():
            if word.startswith(("&", "0")):  # fillers, fragments, events; words that were not said
                continue
            word = STUTTER.sub("", word).partition("@")[0].partition("$")[0]  # home@c, goed$v
            word = SHORTENING.sub("", word) if as_spoken else word
            word = " ".join(filter(is_word, (PROSODY.sub("", w) for w in re.split("[+_]", word))))
        kept += [part.strip("-") for part in word.lower().split()]
    if NOT_TRANSCRIBED.intersection(kept):
        raise LeftOut(UNINTELLIGIBLE)
    if not kept:
        raise LeftOut(NO_WORDS)
    return " ".join(kept)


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
    utterances: list[str] = []
    for name, content in tiers:
        if not name.startswith("*"):
            continue
        if name[1:] not in roles:
            left_out["undeclared speaker"] += 1
        elif roles[name[1:]] in excluded:
            left_out[ROLE] += 1
        else:
            try:
                utterances.append(_clean_utterance(content, settings.as_spoken, language))
            except LeftOut as reason:
                left_out[str(reason)] += 1

    targets = [code for code in ages if roles.get(code) == "target_child"]
    child = "CHI" if "CHI" in targets else next(iter(targets), "")
    yield Transcript(file.name, utterances, parse_age(ages.get(child, "")))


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
