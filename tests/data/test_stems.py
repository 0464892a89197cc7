import pickle
from collections import Counter

import numpy as np
import pytest
import tokenizers

from babylm.data.prepare import open_tokenizer, restore_tokenizer, with_new_words
from babylm.data.stems import find_endings, find_whole_words, stem_splitter
from babylm.data.tokenizer import train_tokenizer
from babylm.data.tokens import texts_of


def made_up_language():
    """300 stems, of which most take -ku, fewer -mo, and a few -t. `babaku` is common and whole."""
    rng, counts = np.random.default_rng(0), Counter({"babaku": 900, ".": 999, "zephyrmo": 1})
    for number in range(300):
        stem = "".join(rng.choice(list("bdfgaei"), 6))
        counts[stem] = 400 - number
        for ending, share in (("ku", 1), ("mo", 2), ("t", 5)):
            if number % share == 0:
                counts[stem + ending] = 3
    return counts


@pytest.fixture(scope="module")
def stems():
    counts = made_up_language()
    return train_tokenizer([" ".join(counts.elements())], 3000, splitter=stem_splitter(counts))


def pieces(tokenizer, text):
    return [tokenizer.decode([token]) for token in tokenizer.encode([text])[0]]


def test_it_finds_the_endings_of_a_language_that_it_has_never_met(stems):
    stem = list(made_up_language())[3]
    assert find_endings(made_up_language()) == ["ku", "mo", "t"]
    assert pieces(stems, f"{stem.title()}mo babaku.") == [stem, "mo", "babaku", "."]
    assert (
        pieces(stems, "wugku")[:-1] == pieces(stems, "wug") and pieces(stems, "wugku")[-1] == "ku"
    )


def test_only_a_familiar_word_that_has_no_stem_stays_whole():
    common = {f"{n}x": 999 for n in range(199)} | {"this": 999, "thi": 900}
    counts = common | {"glass": 20, "dogs": 40, "dog": 2, "wugs": 19, "bus": 50}
    assert find_whole_words(counts, ["s"]) == ["glass", "this"]  # `bu` is too short to be a stem.


def test_a_word_that_was_heard_a_few_times_is_nowhere_in_it(stems):
    assert "zephyr" not in stems.json and len(pieces(stems, "zephyrmo")) > 3


def test_any_text_comes_back_whole_and_any_library_gives_the_same_ids(stems, tmp_path):
    rng, words = np.random.default_rng(1), [*made_up_language(), "ku", "zzzku", "é", "?", "鱼"]
    texts = [" ".join(rng.choice(words, rng.integers(1, 6))) for _ in range(200)]
    (tmp_path / "tokenizer.json").write_text(stems.json, "utf-8")
    theirs = tokenizers.Tokenizer.from_str(stems.json).encode_batch(texts, add_special_tokens=False)
    copies = restore_tokenizer(stems.json), open_tokenizer(str(tmp_path))
    for copy in (*copies, pickle.loads(pickle.dumps(stems))):
        assert texts_of(copy, copy.encode(texts)) == texts
        assert [ids.tolist() for ids in copy.encode_normal(texts)] == [e.ids for e in theirs]


def test_a_new_word_is_one_token_and_takes_endings(stems):
    more = with_new_words(stems, ["wug", "blicket"])
    assert pieces(more, "wugku blicket blicketmo") == ["wug", "ku", "blicket", "blicket", "mo"]
    assert more.size == stems.size + 2
