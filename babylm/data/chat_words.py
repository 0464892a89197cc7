"""From CHAT's annotated main tier to the words that were meant.

<we can> [/-] &-uh he 0is go(ing) (.) home@c [= house] .   ->   he going home .
"""

import re

from babylm.data.normal_form import is_word
from babylm.data.transcript import NO_WORDS, UNINTELLIGIBLE, LeftOut

MAX_UTTERANCE = 20_000  # characters; far above any real main tier
BULLET = re.compile("\x15[^\x15]*\x15")  # a time in the recording
PIECE = re.compile(r"\[[^\[\]]*\]|\+<|[<>]|[^\s<>\[\],;„‡]+")
RETRACED = {"[/]", "[//]", "[///]", "[/-]", "[/?]"}
REPEATED = re.compile(r"\[x (\d\d?)\]")
STUTTER = re.compile("↫[^↫]*↫")
SHORTENING = re.compile(r"\([^()]*\)")
PROSODY = re.compile("[ʔʕˈˌːἩἡΫϋạᾕ]|[^\\w'’\\-\u0300-\u1dff]")  # marks on a word, not its letters
NOT_TRANSCRIBED = {"xxx", "yyy", "www", "xx", "yy"}


def clean_utterance(line: str, as_spoken: bool = False, language: str = "eng") -> str:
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
