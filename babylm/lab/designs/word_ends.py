"""Comparing `dog` with `dogs`, when the tokens of one are the start of the other's.

A next-token model reads `dogs` as `dog -s`, so by the sum over their tokens `dog` always wins. It
pays for the missing `-s` only at the next token, which is in the next region. But to be the word
`dog` is to be that token, followed by the start of another word:

    p(the word dog) = p(dog) * p(the next token starts a word | dog)

So where two conditions of an item part in that way, the second factor moves back to `dog`'s region.
The sentence's surprisal does not change.
"""

from collections.abc import Collection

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
    encoded = tokenizer.encode([sentence.text for sentence in sentences])
    tokens = [encoded[number].tolist() for number in range(len(sentences))]
    all_lengths = piece_lengths(tokenizer, sentences)
    for sentence, own, lengths, nats in zip(sentences, tokens, all_lengths, values, strict=True):
        for piece, end in enumerate(lengths.cumsum()):
            is_compared = sentence.regions[piece] in regions and not np.isnan(nats[piece])
            if is_compared and any(_goes_on(other, own[:end], tokenizer) for other in tokens):
                cost = _cost_of_ending(learner, own[:end])
                nats[piece] += cost
                if piece + 1 < len(lengths):  # After the last piece, it comes out of </s>.
                    nats[piece + 1] -= cost


def _goes_on(tokens: list[int], start: list[int], tokenizer: Tokenizer) -> bool:
    """Do the tokens begin with `start`, and then add to its last word?"""
    size = len(start)
    return len(tokens) > size and tokens[:size] == start and not tokenizer.starts_item[tokens[size]]


def _cost_of_ending(learner: TokenLearner, tokens: list[int]) -> float:
    tokenizer = learner.trained.tokenizer
    [logits] = learner.next_logits(np.array([[tokenizer.bos, *tokens]]))  # [V]
    ends_the_word = tokenizer.starts_item | (np.arange(tokenizer.size) == tokenizer.eos)
    return float(np.logaddexp.reduce(logits) - np.logaddexp.reduce(logits[ends_the_word]))
