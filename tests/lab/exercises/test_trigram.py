import numpy as np
import pytest
from helpers import small_tokenizer

from babylm.data.sequences import Sequences
from babylm.lab.ngrams import NGram

A, B, C = 10, 11, 12
HEARD = Sequences.from_lists([[A, B, C], [A, B, C], [A, B, A], [C, B, C]])


def test_a_trigrams_probability_worked_by_hand():
    # There are 8 distinct bigrams. Two end in C, and they end in 4 distinct tokens.
    alone = (2 - 0.75 + 0.75 * 4 / small_tokenizer().size) / 8
    # 3 distinct trigrams have B in the middle. Two end in C, and they end in 2 distinct tokens.
    after_b = (2 - 0.75 + 0.75 * 2 * alone) / 3
    # A B was heard 3 times, twice before C, and before 2 distinct tokens.
    after_a_b = (2 - 0.75 + 0.75 * 2 * after_b) / 3
    trigram = NGram(3, HEARD, small_tokenizer())
    for context, expected in (([99, 99], alone), ([99, B], after_b), ([A, B], after_a_b)):
        found = trigram.distribution(context)[C]
        assert found == pytest.approx(expected), f"After {context}, expected p(C) = {expected:.4f}."


def test_every_token_has_a_share_and_the_shares_sum_to_one():
    for order in (1, 2, 3):
        for context in ([], [A], [A, B], [99, 98]):
            p = NGram(order, HEARD, small_tokenizer()).distribution(context)
            assert np.all(p > 0), f"After {context}, no token may have a probability of 0."
            assert p.sum() == pytest.approx(1), f"After {context}, the sum is {p.sum()}, and not 1."
