import numpy as np
import pytest
from helpers import small_tokenizer

from babylm.data.normal_form import is_word, normal_form
from babylm.data.swaps import swap_words

WORDS = ["The", "the", "dog's", "zigzag", "yo-yo", "1,200", "Café", "no", "n't", ",", "?", '"', "'"]


@pytest.fixture
def tokenizer():
    return small_tokenizer()


def test_a_swap_changes_the_order_and_nothing_else(tokenizer):
    rng, swapped_texts = np.random.default_rng(0), 0
    for _ in range(1500):
        text = normal_form(" ".join(rng.choice(WORDS, rng.integers(1, 25))))
        swapped = swap_words(text, rng, rate=rng.choice([0, 0.3]))
        if swapped is None:
            continue
        swapped_texts += 1
        assert swapped != text
        assert swapped == normal_form(swapped)  # so no cue in case or spacing
        assert sorted(swapped.split()) == sorted(text.split())
        marks = [[None if is_word(x) else x for x in t.split()] for t in (text, swapped)]
        assert marks[0] == marks[1]
        encoded = tokenizer.encode([text, swapped])
        assert sorted(encoded[0]) == sorted(encoded[1])
    assert swapped_texts > 1000


def test_one_swap_moves_two_neighbours():
    rng = np.random.default_rng(0)
    assert {swap_words("a b c .", rng) for _ in range(30)} == {"b a c .", "a c b ."}


@pytest.mark.parametrize("text", ["hi", "no no", "yes , please ."])
def test_texts_that_no_swap_can_change(text):
    assert swap_words(text, np.random.default_rng(0)) is None


def test_a_rate_allows_more_swaps_but_no_word_moves_twice():
    rng = np.random.default_rng(0)
    found = {swap_words("a b c d", rng, rate=0.5) for _ in range(100)}
    assert found == {"b a c d", "a c b d", "a b d c", "b a d c"}
