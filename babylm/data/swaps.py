"""Making word-order errors, by swapping adjacent words (Fung et al.).

The texts are in the normal form, which is lower case and has a space before every word and mark.
So a swap only moves tokens, and leaves no clue in capitals, spacing or length.

To add another kind of error, put its function in CORRUPTIONS, and train with
--set word_order.corruption=NAME.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from babylm.data.normal_form import is_word


def swap_words(text: str, rng: np.random.Generator, rate: float = 0.0) -> str | None:
    """`where is the ball ?` may become `where the is ball ?`. Punctuation never moves.

    The number of swaps is drawn from 1 up to `rate` times the number of words, so a rate of 0 gives
    exactly one. Returns None if no swap can change the text, as with `hi .` or `no no !`.
    """
    items = text.split(" ")
    # The normal form would join a moved `n't` to its new neighbour, so it stays where it is.
    movable = [is_word(item) and item != "n't" for item in items]
    places = [  # A swap at a place exchanges that word with the next.
        place
        for place, (left, right) in enumerate(pairwise(items))
        if left != right and movable[place] and movable[place + 1]
    ]
    if not places:
        return None
    swaps = rng.integers(1, max(1, int(rate * sum(movable))), endpoint=True)
    moved: set[int] = set()  # No word moves twice, so one swap cannot undo another.
    for place in rng.permutation(places).tolist():
        if moved.isdisjoint((place, place + 1)):
            items[place], items[place + 1] = items[place + 1], items[place]
            moved |= {place, place + 1}
            if len(moved) == 2 * swaps:
                break
    return " ".join(items)


CORRUPTIONS: dict[str, Callable[[str, np.random.Generator, float], str | None]] = {
    "swap": swap_words,
}
