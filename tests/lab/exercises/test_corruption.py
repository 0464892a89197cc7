import numpy as np

from babylm.data import swaps


def outcomes(text, rate=0.0):
    return {swaps.swap_words(text, np.random.default_rng(seed), rate) for seed in range(300)}


def test_one_swap_of_any_two_neighbouring_words():
    expected = {"b a c , d e ?", "a c b , d e ?", "a b c , e d ?"}
    found = outcomes("a b c , d e ?")
    assert found == expected, f"Expected exactly {expected}, since marks never move, not {found}."


def test_a_text_that_no_swap_changes_gives_none():
    for text in ("hi .", "no no no !", "do n't", "yes , please"):
        assert outcomes(text) == {None}, f"Expected None for {text!r}."


def test_a_rate_allows_more_swaps_but_no_word_moves_twice():
    expected = {"b a c d", "a c b d", "a b d c", "b a d c"}
    found = outcomes("a b c d", rate=0.5)
    assert found == expected, f"With up to two swaps, expected exactly {expected}, not {found}."


def test_the_swaps_depend_only_on_the_generator():
    text = " ".join("abcdefghijklmnopqrstuvwxyz")
    found = {swaps.swap_words(text, np.random.default_rng(0), 0.3) for _ in range(5)}
    assert len(found) == 1, "Draw from rng, and from nothing else, so that runs resume."
