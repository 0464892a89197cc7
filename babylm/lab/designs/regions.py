"""How surprising each region of a sentence is.

next tokens, n-grams   The sum over the region's tokens, each given those before it.
masked models          The sum over its tokens, each given the rest of the sentence, on both sides.
your own learner       The surprisal of the text up to the region's end, minus that up to its start.

The whole sentence is worth more than its regions by the cost of its end, where there is one.
The one exception is at the end of this file, and is for comparing `dog` with `dog -s`.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from babylm.data.normal_form import ends_in_a_mark, inner_items, normal_form
from babylm.data.tokenizer import Tokenizer
from babylm.data.transforms import transform_items
from babylm.evaluation.learner import Learner, TokenLearner, checked_surprisals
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


def as_shown(regions: list[str], marks: bool | None, transform: str | None, item: int) -> Sentence:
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
    scored = learner.token_surprisals(tokenizer.encode([s.text for s in sentences]))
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


# Comparing `dog` with `dogs`, when the tokens of one are the start of the other's.
#
# A next-token model reads `dogs` as `dog -s`, so by the sum over their tokens `dog` always wins. It
# pays for the missing `-s` only at the next token, which is in the next region. But to be the word
# `dog` is to be that token, followed by the start of another word:
#
#     p(the word dog) = p(dog) * p(the next token starts a word | dog)
#
# So where two conditions of an item part in that way, the second factor moves back to `dog`'s
# region. The sentence's surprisal does not change.


def charge_for_word_ends(
    learner: TokenLearner,
    sentences: list[Sentence],  # an item's conditions
    values: list[np.ndarray],  # as `piece_surprisals` gives them. They are changed in place.
    regions: Collection[int],  # those that the item's predictions compare
) -> None:
    tokenizer = learner.trained.tokenizer
    for number, piece, tokens in open_ends(tokenizer, sentences, regions):
        nats = values[number]
        if not np.isnan(nats[piece]):
            [cost] = cost_of_ending(
                learner.next_logits(np.array([[tokenizer.bos, *tokens]])), tokenizer
            )
            nats[piece] += cost
            if piece + 1 < len(sentences[number].pieces):  # Otherwise it comes out of </s>.
                nats[piece + 1] -= cost


def open_ends(
    tokenizer: Tokenizer, sentences: list[Sentence], regions: Collection[int]
) -> Iterator[tuple[int, int, list[int]]]:
    """Each piece whose last word goes on in another sentence: (sentence, piece, tokens so far)."""
    encoded = tokenizer.encode([sentence.text for sentence in sentences])
    tokens = [encoded[number].tolist() for number in range(len(sentences))]
    for number, lengths in enumerate(piece_lengths(tokenizer, sentences)):
        for piece, end in enumerate(lengths.cumsum()):
            start = tokens[number][:end]
            is_compared = sentences[number].regions[piece] in regions
            if is_compared and any(_goes_on(other, start, tokenizer) for other in tokens):
                yield number, piece, start


def _goes_on(tokens: list[int], start: list[int], tokenizer: Tokenizer) -> bool:
    """Do the tokens begin with `start`, and then add to its last word?"""
    size = len(start)
    return len(tokens) > size and tokens[:size] == start and not tokenizer.starts_item[tokens[size]]


def cost_of_ending(logits: np.ndarray, tokenizer: Tokenizer) -> np.ndarray:
    """[K, V] -> [K]: the surprisal of the next token's being a new word, or </s>."""
    ends_the_word = tokenizer.starts_item | (np.arange(tokenizer.size) == tokenizer.eos)
    total = np.logaddexp.reduce(logits, axis=1)
    return total - np.logaddexp.reduce(logits[:, ends_the_word], axis=1)
