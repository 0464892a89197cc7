import numpy as np
import pytest

from babylm.config import MaskingConfig
from babylm.data.masking import mask_tokens
from babylm.data.sequences import IGNORE, Sequences, enclose


def masked(tokenizer, lengths, seed=0, **settings):
    """The original ids, and the examples made from them."""
    rng = np.random.default_rng(seed)
    sequences = Sequences.from_lists(rng.choice(tokenizer.ordinary, n) for n in lengths)
    original = enclose(sequences, tokenizer)[0]
    return original, mask_tokens(sequences, tokenizer, MaskingConfig(**settings), rng)


def test_15_percent_of_long_utterances_are_selected_evenly(tokenizer):
    _, examples = masked(tokenizer, [50] * 4000)
    selected = (examples.labels != IGNORE).reshape(4000, 52)[:, 1:-1]
    assert selected.mean() == pytest.approx(0.15, abs=0.001)
    assert abs(selected.mean(axis=0) - 0.15).max() < 0.025


def test_short_utterances_get_one_and_the_ends_get_none(tokenizer):
    original, examples = masked(tokenizer, [1, 2, 3] * 300)
    selected = examples.labels != IGNORE
    assert set(np.add.reduceat(selected, np.flatnonzero(original == tokenizer.bos))) == {1}
    assert not selected[np.isin(original, [tokenizer.bos, tokenizer.eos])].any()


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
