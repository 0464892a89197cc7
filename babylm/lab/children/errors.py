"""Children's own errors, as transcribers marked them, each as a pair with the adult form.

he goed [: went] [* m:=ed] home .     overregularised
two foots [: feet] [* m:+s] .         inflection
he goed [= went] home .               the same, with the target as an explanation
he walk [* 0ed] home .                inflection
that 0is [*] mine .                   omission
dis [: this] [* p:n] one .            pronunciation, which says nothing of grammar
"""

import re
from collections.abc import Iterator
from contextlib import suppress

from babylm.data.normal_form import normal_form
from babylm.data.readers.chat_words import clean_utterance
from babylm.data.transcript import LeftOut
from babylm.evaluation.closed_class import FUNCTION_WORDS
from babylm.evaluation.readers.pairs import Pair
from babylm.lab.children.verbs import IRREGULAR, OVERREGULAR, with_ending

OF_GRAMMAR = ("overregularised", "inflection", "omission")
KINDS = (*OF_GRAMMAR, "pronunciation", "unclassified")
_REPLACED = re.compile(r"(<[^<>]+>|[^\s<>\[\]]+)\s+\[::?\s([^\]]+)\](?:\s*\[\*\s*([^\]]*)\])?")
_CODE = r"(?:\s*\[\*\s*([^\]]*)\])?"
_EXPLAINED = re.compile(rf"(<[^<>]+>|[^\s<>\[\]]+){_CODE}\s*\[=\s([^\]]+)\]{_CODE}")
_LACKS_ENDING = re.compile(r"(?<![^\s<])([a-z]+)\s*\[\*\s*(?:m:)?0(ed|ing|3?e?s|'s)\](?!\s*\[[:=])")
_OMITTED = re.compile(r"(?<![^\s<])0([^\W\d][\w']*)(?![^\[]*\])")
_MORPHOLOGY = re.compile(r"m\b|[+0=]|ed\b")  # CHAT's m: codes, and older ones such as +ed
_PARADIGMS = (
    "be am is are was were|have has|do does|don't doesn't|i me my|he him his|she her|they them"
)


def error_pairs(line: str, language: str = "eng") -> Iterator[tuple[str, Pair]]:
    """(kind, pair) for each error in a CHAT line. Its other replacements are made in both."""
    found = []
    for match in _REPLACED.finditer(line):
        with suppress(LeftOut):
            said, meant = (clean_utterance(text, True, language)[:-2] for text in match.group(1, 2))
            if kind := _kind(said, meant, match[3]):
                found.append((kind, line, line[: match.start()] + said + line[match.end() :]))
    for match in _EXPLAINED.finditer(line):
        with suppress(LeftOut):
            said, meant = (clean_utterance(text, True, language)[:-2] for text in match.group(1, 3))
            code = match[2] if match[4] is None else match[4]
            # An explanation is often no target, as in `it [= the ball]`, so it must be a like form.
            if OVERREGULAR.get(said) == meant or (code is not None and _are_forms(said, meant)):
                kind = "overregularised" if OVERREGULAR.get(said) == meant else "inflection"
                found.append((kind, line[: match.start()] + meant + line[match.end() :], line))
    for match in _LACKS_ENDING.finditer(line) if language == "eng" else ():
        meant = _inflected(match[1], match[2])
        found.append(("inflection", line[: match.start()] + meant + line[match.end() :], line))
    for match in _OMITTED.finditer(line):
        word = match[1].lower()  # in English, 0det and 0v name a class, and 0laughs an action
        if re.split("n't|'", word)[0] in FUNCTION_WORDS or (language != "eng" and "[*" in line):
            found.append(("omission", line[: match.start()] + line[match.start() + 1 :], line))
    for kind, *two in found:
        with suppress(LeftOut):
            good, bad = (normal_form(clean_utterance(text, False, language)) for text in two)
            if good != bad and not _OMITTED.search(two[0]):  # else the adult's is not whole
                yield kind, Pair(good, bad)


def _inflected(word: str, ending: str) -> str:
    if ending == "'s":
        return word + ending
    if ending == "ed":
        return IRREGULAR.get(word) or with_ending(word, "ed")
    return "has" if (word, ending[-1]) == ("have", "s") else with_ending(word, ending.lstrip("3e"))


def _kind(said: str, meant: str, code: str | None) -> str | None:
    """None: no error, as in `gonna [: going to]`. A bare [*] has the code ``."""
    if OVERREGULAR.get(said) == meant:
        return "overregularised"
    if code is None:
        return None
    if code.startswith("p") and code != "pos":
        return "pronunciation"
    return (
        "inflection"
        if _MORPHOLOGY.match(code) or (not code and _are_forms(said, meant))
        else "unclassified"
    )


def _are_forms(said: str, meant: str) -> bool:
    """Of one word?"""
    if any({said, meant} <= set(forms.split()) for forms in _PARADIGMS.split("|")):
        return True
    return any(
        b
        in (
            IRREGULAR.get(a),
            a + "'s",
            *(with_ending(a, ending) for ending in ("s", "ed", "ing")),
        )
        for a, b in ((said, meant), (meant, said))
    )
