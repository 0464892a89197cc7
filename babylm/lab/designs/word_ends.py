"""Comparing `dog` with `dogs`, when the tokens of one are the start of the other's.

A next-token model reads `dogs` as `dog -s`, so by the sum over their tokens `dog` always wins. It
pays for the missing `-s` only at the next token, which is in the next region. But to be the word
`dog` is to be that token, followed by the start of another word:

    p(the word dog) = p(dog) * p(the next token starts a word | dog)

So where two conditions of an item part in that way, the second factor moves back to `dog`'s region.
The sentence's surprisal does not change.
"""

from collections.abc import Collection, Iterator

import numpy as np

from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.learner import TokenLearner
from babylm.lab.designs.regions import Sentence, piece_lengths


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
