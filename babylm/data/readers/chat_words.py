"""From CHAT's annotated main tier to the words that were meant.

<we can> [/-] &-uh he 0is go(ing) (.) home@c [= house] .   ->   he going home .
"""

import re
import unicodedata
from functools import lru_cache

from babylm.data.normal_form import is_word
from babylm.data.transcript import NO_WORDS, SWITCHED, UNINTELLIGIBLE, LeftOut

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
