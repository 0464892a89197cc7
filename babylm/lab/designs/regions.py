"""How surprising each region of a sentence is.

next tokens, n-grams   The sum over the region's words, each as in evaluation/words.py.
masked models          The sum over its tokens, each given the rest of the sentence, on both sides.
your own learner       The surprisal of the text up to the region's end, minus that up to its start.

The whole sentence is worth more than its regions by the cost of its end, where there is one.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from babylm.data.normal_form import ends_in_a_mark, inner_items, normal_form
from babylm.data.tokenizer import Tokenizer
from babylm.data.transforms import transform_items
from babylm.evaluation.learner import Learner, TokenLearner, checked_surprisals, word_surprisals
from babylm.evaluation.punctuation import Punctuation
from babylm.evaluation.scoring import TIE
from babylm.seeds import generator


@dataclass(frozen=True)
class Sentence:
    """As the learner gets it: pieces of text in order, and the region that each belongs to."""

    pieces: list[str]
    regions: list[int]  # counted from 1; 0 is for a final mark that we added

    def prefixes(self) -> list[str]:
        return list(accumulate(self.pieces, _join))

    @property
    def text(self) -> str:
        return self.prefixes()[-1]


def _join(text: str, piece: str) -> str:
    return text + piece if piece[0] == "," else f"{text} {piece}"


def word_across_regions(regions: list[str]) -> str | None:
    """`the dog | 's` is heard as `the dog's`, and neither region then has tokens of its own."""
    apart = [item for region in regions for item in normal_form(region).split()]
    whole = normal_form(" ".join(regions)).split()
    joined = (word for word, item in zip(whole, apart, strict=False) if word != item)
    return next(joined) if len(whole) < len(apart) else None


class _Word(str):
    """A word that remembers its region, wherever a transform moves it."""

    region = 0


def as_shown(
    regions: list[str], punctuation: Punctuation, transform: str | None, item: int
) -> Sentence:
    heard, marks = list(map(punctuation.without_unheard, regions)), punctuation.final_marks
    regions = heard if any(heard) else regions
    numbers = [number for number, text in enumerate(regions, 1) if text]
    pieces = [regions[number - 1] for number in numbers]
    has_mark = ends_in_a_mark(" ".join(pieces))
    if marks and not has_mark:
        pieces, numbers = [*pieces, "."], [*numbers, 0]
    elif marks is False and has_mark:
        pieces[-1] = " ".join(inner_items(pieces[-1]))
        if not pieces[-1]:
            pieces, numbers = pieces[:-1], numbers[:-1]
    if not transform:
        return Sentence(pieces, numbers)
    words: list[str] = []
    for piece, number in zip(pieces, numbers, strict=True):
        for word in map(_Word, normal_form(piece).split()):
            word.region = number
            words.append(word)
    moved = transform_items(transform, words, generator("transform", item))
    return Sentence(moved, [getattr(word, "region", 0) for word in moved])


def piece_surprisals(learner: Learner, sentences: list[Sentence]) -> list[np.ndarray]:
    """For each sentence, a value for each piece, and last the whole's. NaN if it is too long."""
    if not isinstance(learner, TokenLearner):
        prefixes = list(dict.fromkeys(text for s in sentences for text in s.prefixes()))
        nats = dict(zip(prefixes, checked_surprisals(learner, prefixes), strict=True))
        totals = [[nats[text] for text in sentence.prefixes()] for sentence in sentences]
        steps = [np.diff(own, prepend=0) for own in totals]  # One that is negative spoils them all.
        steps = [own.clip(0) if own.min() >= -TIE else own * np.nan for own in steps]
        return [np.append(own, total[-1]) for own, total in zip(steps, totals, strict=True)]

    tokenizer = learner.trained.tokenizer
    scored = word_surprisals(learner, tokenizer.encode([s.text for s in sentences]))
    results = []
    for placed, lengths in zip(scored, piece_lengths(tokenizer, sentences), strict=True):
        if placed is None:
            results.append(np.full(len(lengths) + 1, np.nan))
            continue
        # up_to[n] is the surprisal of the first n tokens. Place 0 is <s>, which is in no region.
        by_place = np.bincount(placed.places, placed.nats.astype(float), lengths.sum() + 1)
        up_to = by_place.cumsum() - by_place[0]
        results.append(np.append(np.diff(up_to[lengths.cumsum()], prepend=0), by_place.sum()))
    return results


def piece_lengths(tokenizer: Tokenizer, sentences: list[Sentence]) -> list[np.ndarray]:
    """How many tokens each piece adds to the text before it."""
    prefixes = [sentence.prefixes() for sentence in sentences]
    distinct = list(dict.fromkeys(text for own in prefixes for text in own))
    tokens = dict(zip(distinct, tokenizer.encode(distinct).lengths.tolist(), strict=True))
    ends = ([min(tokens[text], tokens[own[-1]]) for text in own] for own in prefixes)
    return [np.diff(own, prepend=0) for own in ends]
