"""Choosing, searching, removing and exporting what the child hears."""

import re

import numpy as np
import pytest
from helpers import tiny_config

from babylm.data.manipulations import matched_control
from babylm.data.prepare import make_text
from babylm.data.tokens import texts_of
from babylm.messages import UserError


@pytest.mark.parametrize("more", [{}, {"data.distinct": True}, {"data.order": "shuffled"}])
def test_a_removal_and_its_control(corpus, more):
    made = []
    for key in (None, "data.remove", "data.remove_matched"):
        config = tiny_config({"data.corpus": corpus} | more | ({key: r"\bdogs?\b"} if key else {}))
        made.append(make_text(config))

    def matching(text):
        texts = (t for s in text.stages for t in texts_of(text.tokenizer, s.train.sequences))
        return sum(bool(re.search(r"\bdogs?\b", text)) for text in texts)

    whole, removed, control = made
    assert matching(removed) == 0 < matching(control) == matching(whole)
    assert matching(whole) == sum(control.about["removed"])
    for a, b, c in zip(whole.stages, removed.stages, control.stages, strict=True):
        assert (b.steps, b.run_steps) == (c.steps, c.run_steps) and len(b.train.sequences) == len(
            c.train.sequences
        )
        held_out = texts_of(whole.tokenizer, a.validation.sequences)
        assert held_out == texts_of(control.tokenizer, c.validation.sequences)


def test_the_control_takes_the_nearest_lengths():
    lengths, matches = np.array([3, 3, 9, 3, 5, 8, 1, 20]), np.arange(8) < 3
    assert lengths[matched_control(lengths, matches, np.random.default_rng(0))].tolist() in (
        [3, 5, 8],
        [3, 8, 1],
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.remove": "Dog"}, "in lower case"),
        ({"data.remove_matched": "e"}, "Too few other utterances"),
        ({"data.remove": "dog", "data.remove_matched": "cat"}, "different patterns"),
    ],
)
def test_a_removal_that_cannot_be_done(corpus, changes, cause):
    config = tiny_config({"data.corpus": corpus} | changes)
    with pytest.raises(UserError, match=cause):
        make_text(config)
