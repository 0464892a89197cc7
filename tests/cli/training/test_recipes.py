"""The manual's figures were measured with the recipes as they stand, so these are pinned."""

import pytest

import babylm

SMALL = {
    "data.corpus": "synthetic",
    "data.train_words": 20_000,
    "data.vocab_size": 400,
    "training.passes": 1,
    "training.negatives": 8,
    "training.batch_tokens": 128,
    "training.precision": "float32",
    "training.quick_pairs": 0,
    "training.validation_limit": 5,
}
PINNED = {"lab": (28.079, 53.561), "lab-large": (31.316, 59.23)}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", PINNED)
def test_the_first_stage_gives_the_same_surprisals(recipe, six_constructions):
    model = babylm.train(recipe, settings=SMALL, stage=1, device="cpu")
    surprisals = model.surprisal(["look at these dogs .", "look at this wugs ."])
    assert list(surprisals) == pytest.approx(PINNED[recipe], rel=2e-3)
