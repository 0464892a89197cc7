"""Impossible languages (Kallini et al. 2024): the same utterances, with their words moved.

A transform takes an utterance's words, without its final mark, and returns them in a new order.
It may also drop or add words, though the languages then differ in their steps.
To add one, put its function in TRANSFORMS, and --set data.transform=NAME.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from babylm.data.normal_form import is_word
from babylm.messages import UserError, suggest
from babylm.seeds import generator

Generator = np.random.Generator


def reverse(words: list[str], rng: Generator) -> list[str]:
    return words[::-1]


def shuffle(words: list[str], rng: Generator) -> list[str]:
    """A fresh order for each utterance, so that order says nothing."""
    return [words[place] for place in rng.permutation(len(words))]


def fixed_shuffle(words: list[str], rng: Generator) -> list[str]:
    """One order for each length of utterance."""
    return [words[place] for place in _order_for_length(len(words))]


@cache
def _order_for_length(length: int) -> list[int]:
    return generator("fixed-shuffle", length).permutation(length).tolist()


def window_3(words: list[str], rng: Generator) -> list[str]:
    """In each run of three words, the last comes first: a b c d e -> c a b e d."""
    moved = []
    for start in range(0, len(words), 3):
        *others, last = words[start : start + 3]
        moved += [last, *others]
    return moved


def even_odd(words: list[str], rng: Generator) -> list[str]:
    """The words at even places, counted from 0, and then the others: a b c d e -> a c e b d."""
    return words[::2] + words[1::2]


def no_spaces(words: list[str], rng: Generator) -> list[str]:
    """Speech has no spaces: the dog -> thedog. It suits --tokenizer letters."""
    return ["".join(words)] if words else []


TRANSFORMS: dict[str, Callable[[list[str], Generator], list[str]]] = {
    "reverse": reverse,
    "shuffle": shuffle,
    "fixed-shuffle": fixed_shuffle,
    "window-3": window_3,
    "even-odd": even_odd,
    "no-spaces": no_spaces,
}


def transform_items(
    name: str, items: list[str], rng: Generator, in_phonemes: bool = False
) -> list[str]:
    """Move an utterance's words and inner marks. The marks at its end stay there."""
    if name not in TRANSFORMS:
        raise UserError(f"There is no data.transform {name!r}. {suggest(name, TRANSFORMS)}")

    def is_mark(item: str) -> bool:
        """In phonemes, a symbol such as # may be a word."""
        return item in (".", "?", "!") if in_phonemes else not is_word(item)

    end = len(items)
    while end and is_mark(items[end - 1]):
        end -= 1
    return [*TRANSFORMS[name](items[:end], rng), *items[end:]]
