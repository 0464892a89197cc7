"""How a corpus was found, read and normalised under the earlier reading rules.

A run can only resume, or be tested on its held-out text, if its corpus gives the text that it gave
then. So nothing here may be corrected.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path

import tokenizers

from babylm.config import DataConfig
from babylm.data import normal_form
from babylm.data import read_chat as chat
from babylm.data.corpus import Reader
from babylm.data.normal_form import is_word
from babylm.data.read_chat import parse_age
from babylm.data.read_tables import COLUMNS, final_mark, table_transcripts
from babylm.data.read_text import SPEAKER, age_in_name, lines_transcripts
from babylm.data.records import optional, parse_number, read_records
from babylm.data.tokenizer import Tokenizer
from babylm.data.transcript import (
    NO_WORDS,
    ROLE,
    UNINTELLIGIBLE,
    LeftOut,
    Transcript,
    Utterance,
    role_named,
)
from babylm.files import File
from babylm.messages import UserError
from babylm.upgrade.stems import StemTokenizer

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


def _chat_1(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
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


_TITLE = re.compile(r"(?:= ){3}(.*)(?: =){3}")
UNKNOWN_SUFFIXES = {1: {".train", ".dev", ".test"}, 2: {".dev", ".test"}, 3: set()}


def _normalizer(rules: int) -> tokenizers.normalizers.Normalizer:
    stored = json.loads(Path(__file__).with_name("normal_forms.json").read_bytes())
    return normal_form.make_normalizer(stored[str(rules)], invisible="[\u00ad\u200b\ufeff]")


def old_normal_form(rules: int) -> Callable[[str], str]:
    whole = _normalizer(rules).normalize_str
    piece, may_join = lru_cache(maxsize=1 << 17)(whole), re.compile(r"  | n't| ' ")

    def normalise(text: str) -> str:
        by_piece = " ".join(map(piece, text.split(" ")))
        return whole(text) if may_join.search(f" {by_piece} ") else by_piece

    return normalise


def with_old_normalizer(tokenizer: Tokenizer, rules: int) -> Tokenizer:
    """For a new run of an old study, which must get the tokenizer that its other runs got."""
    if isinstance(tokenizer, StemTokenizer):
        return tokenizer
    inner = tokenizers.Tokenizer.from_str(tokenizer.json)
    inner.normalizer = _normalizer(max(rules, 2))
    return Tokenizer(inner.to_str())


def was_found(file: File, top: Path) -> bool:
    """Zips inside zips, and linked folders, were passed over."""
    folders = Path(file.name).parents[:-1]
    zips = sum(f.suffix.lower() == ".zip" and not (top / f).is_dir() for f in folders)
    linked = any((top / folder).is_symlink() and (top / folder).is_dir() for folder in folders)
    return zips <= top.is_dir() and not linked


def _read_childes_db(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    excluded = {role.lower() for role in settings.exclude_roles}
    transcripts: dict[tuple[str, float | None], list[tuple[float, str]]] = defaultdict(list)
    for line, row in read_records(file, COLUMNS, wary=False):
        where = f"{file.name}, line {line}:"
        age = parse_number(row["target_child_age"], f"{where} target_child_age")
        order = parse_number(row["utterance_order"], f"{where} utterance_order") or 0
        utterances = transcripts[row["transcript_id"].strip(), age]
        try:
            if row["speaker_role"].strip().lower() in excluded:
                raise LeftOut(ROLE)
            words = clean_words(row["gloss"].split())
            utterances.append((order, f"{words} {final_mark(row['type'])}"))
        except LeftOut as reason:
            left_out[str(reason)] += 1
    for name, age in sorted(transcripts, key=lambda key: key[0].zfill(20)):  # 9 before 10
        texts = [text for _, text in sorted(transcripts[name, age], key=lambda pair: pair[0])]
        yield Transcript(f"{file.name}/{name}", texts, age, unit="days or months")


def _read_table(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    rows = (
        (
            optional(row, "transcript"),
            parse_number(row["age_months"], f"{file.name}, line {line}: age_months"),
            row["text"],
        )
        for line, row in read_records(file, ["age_months", "text"], wary=False)
    )
    for (name, age), group in groupby(rows, key=lambda row: row[:2]):
        yield Transcript(f"{file.name}/{name}", [text for _, _, text in group], age)


def _read_lines(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    utterances = [line for line in file.lines() if line.strip()]
    if match := re.search(r"(?<![a-z])age_(\d+)", file.stem, re.IGNORECASE):
        yield Transcript(file.name, utterances, 12 * int(match[1]))
    else:
        yield Transcript(file.name, utterances, unit="undated")


def _chat_2(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    """It missed `@Age of` headers, a lone Child's age, and the Turkish dotless i."""
    for title, tiers in chat.split_joined(file):
        roles, ages, language = chat.read_headers(title, tiers)
        utterances = chat.read_utterances(tiers, roles, language, settings, left_out)
        yield chat.with_age(title, utterances, ages, chat.target_children(roles, ages))


def _table_2(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    """It kept lines with xxx in them."""
    for transcript in table_transcripts(file, settings, left_out):
        kept = [u if isinstance(u, str) else u._replace(flaw="") for u in transcript.utterances]
        yield replace(transcript, utterances=kept)


def _lines_2(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    """It too kept xxx, and it took any speaker's tag but CHAT's for speech."""
    lines = [line.strip() for line in file.lines() if line.strip()]
    if any(line.startswith(("@Participants:", "@ID:")) for line in lines[:20]):
        yield from _chat_2(file, settings, left_out)
        return
    marked_up = any(SPEAKER.match(line) or _TITLE.fullmatch(line) for line in lines)
    parts: dict[str, list[Utterance | str]] = defaultdict(list)
    name, age = file.name, age_in_name(file)
    for line in lines:
        if title := _TITLE.fullmatch(line):
            name = f"{file.name}/{title[1]}"
        elif marked_up and line.startswith(("[", "%", "@")):
            left_out["not speech"] += 1
        elif said := SPEAKER.match(line):
            parts[name].append(
                chat.chat_utterance(said[2], role_named(said[1]), "", settings.as_spoken)
            )
        else:
            parts[name].append(line)
    for name, utterances in parts.items():
        yield Transcript(name, utterances, age, "undated" if age is None else "months")


# By rules and format, the readers that differ from today's. Those of rules 1 leave out the
# excluded speakers themselves.
READERS: dict[int, dict[str, Reader]] = {
    1: {
        "chat": _chat_1,
        "childes-db": _read_childes_db,
        "table": _read_table,
        "lines": _read_lines,
    },
    2: {"chat": _chat_2, "table": _table_2, "lines": _lines_2},
    3: {"lines": partial(lines_transcripts, titles=_TITLE)},
}
