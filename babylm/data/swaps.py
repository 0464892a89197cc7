"""Word-order errors (Fung et al.): adjacent whole words change places.

Texts are in the normal form, which is lower case and has a space before every item. So a swap moves
tokens and changes none, and leaves no cue in case, spacing or length.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from babylm.data.normal_form import is_word

# (text, rng, rate) -> a different text, or None if this text cannot be corrupted.
# `rate` is the most changes per word; a rate of 0 asks for exactly one.
Corruption = Callable[[str, np.random.Generator, float], str | None]


def swap_words(text: str, rng: np.random.Generator, rate: float = 0.0) -> str | None:
    """`where is the ball ?` -> `where the is ball ?`"""
    items = text.split(" ")
    movable = [is_word(item) and item != "n't" for item in items]  # n't would join its neighbour
    places = [
        place
        for place, (left, right) in enumerate(pairwise(items))
        if left != right and movable[place] and movable[place + 1]
    ]
    if not places:
        return None
    swaps = rng.integers(1, max(1, int(rate * sum(movable))), endpoint=True)
    moved: set[int] = set()  # no word moves twice, so no swap undoes another
    for place in rng.permutation(places).tolist():
        if moved.isdisjoint((place, place + 1)):
            items[place], items[place + 1] = items[place + 1], items[place]
            moved |= {place, place + 1}
            if len(moved) == 2 * swaps:
                break
    return " ".join(items)


CORRUPTIONS: dict[str, Corruption] = {"swap": swap_words}
