import numpy as np
from helpers import small_tokenizer

from babylm.config import MaskingConfig
from babylm.data import masking
from babylm.data.sequences import IGNORE, Sequences


def masked(lists, rate, seed=0):
    settings, rng = MaskingConfig(rate=rate, random=0), np.random.default_rng(seed)
    return masking.mask_tokens(Sequences.from_lists(lists), small_tokenizer(), settings, rng)


def test_the_labels_are_the_hidden_tokens():
    t, examples = small_tokenizer(), masked([[10, 11, 12], [13]], 0.5)
    hidden = examples.labels != IGNORE
    assert examples.lengths.tolist() == [5, 3], "The lengths must count <s> and </s>."
    assert (hidden == (examples.ids == t.mask)).all(), "Only the <mask> tokens may have labels."
    restored = np.where(hidden, examples.labels, examples.ids).tolist()
    assert restored == [t.bos, 10, 11, 12, t.eos, t.bos, 13, t.eos], "A label is the hidden token."


def test_every_sequence_has_a_hidden_token_and_special_ones_are_spared():
    hidden = (masked([[10, small_tokenizer().unk]] * 200, 0.01).labels != IGNORE).reshape(200, 4)
    assert not hidden[:, [0, 2, 3]].any(), "<s>, </s> and <unk> must never be selected."
    assert hidden[:, 1].all(), "Every sequence needs at least one selected token."


def test_each_token_is_selected_at_the_rate():
    hidden = (masked([range(10, 30)] * 3000, 0.35).labels != IGNORE).reshape(3000, 22)[:, 1:-1]
    assert abs(hidden.mean() - 0.35) < 0.015, f"Expected a rate of 0.35, not {hidden.mean():.3f}."
    assert np.ptp(hidden.mean(axis=0)) < 0.07, "Every place must be selected equally often."
    assert hidden.sum(axis=1).std() > 1.8, "Each token must have a draw of its own."


def test_the_masks_depend_only_on_the_generator():
    first, again, other = (masked([range(10, 60)], 0.3, seed).ids.tolist() for seed in (0, 0, 1))
    assert first == again != other, "Draw from rng, and from nothing else, so that runs resume."
