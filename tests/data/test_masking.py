import numpy as np
import pytest
from helpers import small_tokenizer

from babylm.config import MaskingConfig
from babylm.data.masking import mask_tokens, mask_words, next_tokens
from babylm.data.sequences import IGNORE, Sequences, enclose


@pytest.fixture
def tokenizer():
    return small_tokenizer()


def masked(tokenizer, lengths, seed=0, **settings):
    """The original ids, and the examples made from them."""
    rng = np.random.default_rng(seed)
    sequences = Sequences.from_lists(rng.choice(tokenizer.ordinary, n) for n in lengths)
    original = enclose(sequences, tokenizer)[0]
    return original, mask_tokens(sequences, tokenizer, MaskingConfig(**settings), rng)


@pytest.mark.parametrize("length", [1, 2, 5, 50])
def test_tokens_are_selected_independently_given_that_one_is(tokenizer, length):
    _, examples = masked(tokenizer, [length] * 8000)
    selected = (examples.labels != IGNORE).reshape(8000, length + 2)
    assert selected.any(axis=1).all() and not selected[:, [0, -1]].any()
    expected = 0.15 / (1 - 0.85**length)
    assert selected[:, 1:-1].mean(axis=0) == pytest.approx([expected] * length, abs=0.02)


@pytest.mark.parametrize(("unchanged", "shares"), [(0, [0.9, 0.1, 0]), (0.1, [0.8, 0.1, 0.1])])
def test_what_selected_tokens_become(tokenizer, unchanged, shares):
    original, examples = masked(tokenizer, [100] * 2000, unchanged=unchanged)
    selected = examples.labels != IGNORE
    hidden = examples.ids[selected] == tokenizer.mask
    same = examples.ids[selected] == original[selected]
    assert [hidden.mean(), (~hidden & ~same).mean(), same.mean()] == pytest.approx(
        shares, abs=0.006
    )
    assert (examples.labels[selected] == original[selected]).all()
    assert (examples.ids[~selected] == original[~selected]).all()


def test_a_random_token_is_never_the_original_nor_a_special_one(tokenizer):
    original, examples = masked(tokenizer, [100] * 500, rate=1.0, random=1.0)
    selected = examples.labels != IGNORE
    assert (examples.ids[selected] != original[selected]).all()  # by chance, about 90 would be
    assert set(examples.ids[selected]) == set(tokenizer.ordinary)


def test_an_utterance_with_nothing_to_select_gets_no_label(tokenizer):
    unknown = Sequences.from_lists([[tokenizer.unk], []])
    examples = mask_tokens(unknown, tokenizer, MaskingConfig(), np.random.default_rng(0))
    assert (examples.labels == IGNORE).all()


def test_a_masked_sentence(tokenizer):
    sentence, rng = tokenizer.encode(["the dog is big ."]), np.random.default_rng(0)
    examples = mask_tokens(sentence, tokenizer, MaskingConfig(random=0), rng)
    assert tokenizer.decode(examples.ids) == "<s> the<mask><mask> big .</s>"
    assert tokenizer.decode(examples.labels[examples.labels != IGNORE]) == "dog is"


def test_whole_word_masking_hides_all_of_a_words_tokens_or_none(tokenizer):
    sentences, rng = tokenizer.encode(["the zebra is big ."] * 400), np.random.default_rng(0)
    examples = mask_words(sentences, tokenizer, MaskingConfig(rate=0.5), rng)
    selected = (examples.labels != IGNORE).reshape(400, -1)
    zebra = selected[:, 2:-4]
    assert zebra.shape[1] > 1 and (zebra.all(axis=1) == zebra.any(axis=1)).all()
    assert 0.4 < zebra.mean() < 0.6 and not selected[:, [0, -1]].any()


def test_each_tokens_label_is_the_next_one(tokenizer):
    examples = next_tokens(tokenizer.encode(["the dog", "hi"]), tokenizer)
    labels = [None if label == IGNORE else tokenizer.decode([label]) for label in examples.labels]
    assert labels == ["the", "dog", "</s>", None, "hi", "</s>", None] and examples.causal
