import math
import pickle
from collections import Counter

import numpy as np
import pytest

from babylm.data.prepare import restore_tokenizer
from babylm.data.tokens import join, spell
from babylm.lab.ngrams import NGram
from babylm.upgrade.stems import find_endings, learn_stems, spellings_of


def made_up_language():
    """300 stems, of which most take -ku, fewer -mo, and a few -t. `baku` is common and whole."""
    rng, counts = np.random.default_rng(0), Counter({"baku": 900, "bakuku": 1, ".": 999})
    for number in range(300):
        stem = "".join(rng.choice(list("bdfgaei"), 6))
        counts[stem] = 400 - number
        for ending, share in (("ku", 1), ("mo", 2), ("t", 5)):
            if number % share == 0:
                counts[stem + ending] = 3
    return counts


def pieces(tokenizer, text):
    return [spell(tokenizer, token) for token in tokenizer.encode([text])[0]]


def test_it_finds_the_endings_of_a_language_that_it_has_never_met():
    counts = made_up_language()
    assert find_endings(counts) == ["ku", "mo", "t"]
    tokenizer, stem = learn_stems(counts, 100), list(counts)[3]
    assert pieces(tokenizer, f"{stem.title()}mo baku.") == [stem, "mo", "baku", "."]
    assert pieces(tokenizer, "wugku wug") == ["<rare>", "ku", "<rare>"]


def test_any_text_comes_back_whole_and_survives_saving():
    tokenizer, rng = learn_stems(made_up_language(), 50), np.random.default_rng(1)
    words = [*made_up_language(), "ku", "zzzku", "é", "?", "鱼"]
    texts = [" ".join(rng.choice(words, rng.integers(0, 6))) for _ in range(200)]
    for copy in (
        tokenizer,
        restore_tokenizer(tokenizer.json),
        pickle.loads(pickle.dumps(tokenizer)),
    ):
        halves = [copy.encode(texts[:99]), copy.encode(texts[99:])]
        assert copy.texts(join(halves)) == texts


def test_a_rare_stem_costs_its_spelling_whether_or_not_it_was_heard():
    counts = made_up_language()
    tokenizer, heard = learn_stems(counts, 50), [word for word in counts if len(word) == 6][-1]
    unigram = NGram(1, tokenizer.encode(list(counts)), tokenizer)
    rare, unheard, longer = unigram.surprisal([heard, "zzzzzz", "zzzzzzz"])
    per_letter = math.log(len(set("".join(counts))) + 2)
    assert unheard == pytest.approx(rare) == pytest.approx(longer - per_letter)
    tokens = -np.log(unigram.distribution([])[[tokenizer.rare, tokenizer.eos]]).sum()
    assert rare == pytest.approx(tokens + 7 * per_letter)


def test_a_familiar_word_without_a_token_costs_no_more_than_an_unheard_one():
    tokenizer = learn_stems(made_up_language() | Counter({"bbbbku": 50}), 100)
    heard, unheard = (tokenizer.encode([word]) for word in ("bbbbku", "ddddku"))
    assert heard[0].tolist() == unheard[0].tolist()
    assert list(spellings_of(heard)) == ["bbbb", ""]
