"""Choosing, searching, removing and exporting what the child hears."""

import re

import numpy as np
import pytest
from helpers import tiny_config

from babylm.data.prepare import prepare
from babylm.data.removal import matched_control
from babylm.data.stages import make_stages
from babylm.messages import UserError


@pytest.mark.parametrize("more", [{}, {"data.distinct": True}, {"data.order": "shuffled"}])
def test_a_removal_and_its_control(corpus, more):
    made = []
    for key in (None, "data.remove", "data.remove_matched"):
        config = tiny_config({"data.corpus": corpus} | more | ({key: r"\bdogs?\b"} if key else {}))
        made.append((data := prepare(config.data), make_stages(data, config)))
    assert len({data.tokenizer.json for data, _ in made}) == 1

    def matching(stages):
        texts = (data.tokenizer.decode(ids) for s in stages for ids in s.train.sequences)
        return sum(bool(re.search(r"\bdogs?\b", text)) for text in texts)

    whole, removed, control = (text.stages for _, text in made)
    assert (
        matching(removed)
        == 0
        < matching(control)
        == matching(whole)
        == sum(made[2][1].about["removed"])
    )
    for a, b, c in zip(whole, removed, control, strict=True):
        assert b.schedule == c.schedule and len(b.train.sequences) == len(c.train.sequences)
        assert a.validation.sequences.starts.tolist() == c.validation.sequences.starts.tolist()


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
        make_stages(prepare(config.data), config)
