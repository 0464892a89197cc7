"""Do a file's lines look like bare sentences, and nothing else?

A label, a number or a second column that is taken for part of a sentence gives a score that looks
fine and is wrong. So lines are only taken as they stand when they show no sign of any layout.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from itertools import groupby

from babylm.data.normal_form import ends_in_a_mark, words_in

_A_PAIR = 0.75  # The two sentences of a minimal pair share at least this much of their spelling.
_NEVER_IN_SPEECH = re.compile(r"[\t*#|{}<>=\\✓✔✗✘]")


def likeness(first: str, second: str) -> float:
    """The share of their words that two lines have in common."""
    a, b = set(words_in(first)), set(words_in(second))
    return len(a & b) / max(1, len(a | b))


def _has_two_like_halves(line: str) -> bool:
    words = words_in(line)
    half = len(words) // 2
    starts_again = half > 2 and words[0] in words[half : half + 2]
    if starts_again and likeness(" ".join(words[:half]), " ".join(words[half:])) >= 0.5:
        return True
    cuts = re.finditer(r"[,;:/~]|  | - | vs\b", line)
    return any(likeness(line[: cut.start()], line[cut.end() :]) >= 1 / 3 for cut in cuts)


# One line may show such a sign by chance. A layout shows it in line after line.
_SIGNS: dict[str, Callable[[str], object]] = {
    "a number or a mark before the sentence": re.compile(
        r"[^\w\s\"'“‘«¿¡]|\w*[\d_]|\w[.):]\s"
    ).match,
    "columns": re.compile(r"[,;](?![\s\d\"”])|^\S+[:;]\s|[,;]\s*\d+$").search,
    "more after the sentence's end": re.compile(r"(?<![A-Z])(?<![A-Z]\w)(?<!Mrs)[.?!]\W*\w").search,
    "a mark after the sentence": re.compile(r"[.?!]\s+[^\s\"'”’»)]\W*$|\s(?:[-–—]|\?\?+)$").search,
    "symbols": lambda line: any(unicodedata.category(c) in ("Sm", "So") for c in line),
    "alternatives": re.compile(r"\w/\w").search,
    "a note in brackets": re.compile(r"[(\[].*[)\]]").search,
    "two sentences in one line": _has_two_like_halves,
}


def layout_of_lines(lines: Sequence[str]) -> str | None:
    """What they seem to hold besides one sentence each, with an example; None if nothing."""
    for line in filter(_NEVER_IN_SPEECH.search, lines):
        what = "columns" if "\t" in line else "marks that are no part of a sentence"
        return f"{what}, as in {line[:60]!r}"
    sample = lines[:100]
    for what, shows in _SIGNS.items():
        showing = list(filter(shows, sample))
        if len(showing) >= 0.4 * max(1, len(sample)):
            return f"{what}, as in {showing[0][:60]!r}"
    return None


def layout_of_pairs(lines: Sequence[str]) -> str | None:
    """The same, for lines that are to be taken two at a time."""
    if layout := layout_of_lines(lines):
        return layout
    pairs = list(zip(lines[:200:2], lines[1:200:2], strict=False))
    if _starts_with_a_header(lines):
        return f"a first line that is no sentence, {lines[0][:60]!r}"
    if label := _label_at(pairs, 0) or _label_at(pairs, -1):
        return f"labels that are not known, such as {label!r}"

    half = len(lines) // 2
    as_neighbours = _mean_spelled_alike(lines[::2], lines[1::2])
    as_halves = _mean_spelled_alike(lines[:half], lines[half:])
    if as_neighbours < _A_PAIR < as_halves < 1:
        return f"pairs that are not on neighbouring lines, such as {lines[0][:60]!r}"
    for first, second, third in zip(lines[:400:2], lines[1::2], lines[2::2], strict=False):
        is_alone = _spelled_alike(first, second) < 0.5 and len(second.split()) > 2
        if is_alone and _A_PAIR < _spelled_alike(second, third) < 1:
            return f"a line that belongs to no pair, {first[:60]!r}"
    return None


def are_unrelated(first: str, second: str) -> bool:
    is_long = min(len(words_in(first)), len(words_in(second))) > 2
    return is_long and likeness(first, second) < 0.25 and _spelled_alike(first, second) < 0.6


def _spelled_alike(first: str, second: str) -> float:
    return SequenceMatcher(None, first[:200], second[:200]).ratio()


def _mean_spelled_alike(firsts: Sequence[str], seconds: Sequence[str]) -> float:
    ratios = list(map(_spelled_alike, firsts[:100], seconds[:100]))
    return sum(ratios) / max(1, len(ratios))


def odd_groups(lines: Sequence[str]) -> str | None:
    """Blank lines may set the pairs apart, but groups of three are something else."""
    groups = groupby(lines, key=lambda line: bool(line.strip(" \t,;")))
    sizes = [len(list(group)) for filled, group in groups if filled]
    is_odd = len(sizes) > 1 and len(set(sizes)) == 1 and sizes[0] in (3, 5)
    return f"groups of {sizes[0]} lines" if is_odd else None


def _starts_with_a_header(lines: Sequence[str]) -> bool:
    """Is the first line short, and of another shape than all the lines after the first two?"""
    rest, length = lines[2:200], len(lines[0].split()) if lines else 0
    if not rest or ends_in_a_mark(lines[0]):
        return False
    only_single_word = length == 1 and all(len(line.split()) > 1 for line in rest)
    only_unmarked = length <= 2 and all(map(ends_in_a_mark, rest))
    return only_single_word or only_unmarked


def _label_at(pairs: list[tuple[str, str]], end: int) -> str | None:
    """A word that marks one sentence in pair after pair, at its start (0) or its end (-1)."""
    marking = Counter[str]()
    for pair in pairs:
        first, second = (re.findall(r"[\w'’]+", line) for line in pair)
        marking.update(_extra_words(first, second, end))
    for word, count in marking.most_common(1):
        is_shouted = len(word) > 1 and word.isupper()
        if count >= 0.75 * len(pairs) and (len(pairs) > 1 or is_shouted):
            return word
    return None


def _extra_words(first: list[str], second: list[str], end: int) -> set[str]:
    """The words at one end of two sentences, if they differ there besides differing elsewhere."""
    if not first or not second or sorted(map(str.lower, first)) == sorted(map(str.lower, second)):
        return set()
    if first[end][:2].lower() == second[end][:2].lower():  # `le` and `les` are forms of one word.
        return set()
    inner = slice(1, None) if end == 0 else slice(-1)
    a, b = ([word.lower() for word in words] for words in (first, second))
    is_only_difference = a[inner] == b[inner] or a[inner] == b or a == b[inner]
    return set() if is_only_difference else {first[end], second[end]}
