"""The manual's figures were measured with the recipes as they stand, so these are pinned."""

import json
from pathlib import Path

import pytest
from helpers import stepper, untrained

import babylm
from babylm.recipes import get_recipe
from babylm.settings import override

STEPS = json.loads(Path(__file__).with_name("pinned-steps.json").read_text())

SMALL = {
    "data.corpus": "synthetic",
    "data.train_words": 20_000,
    "data.vocab_size": 100,
    "training.negatives": 8,
    "training.batch_tokens": 128,
    "training.precision": "float32",
    "training.quick_pairs": 0,
    "training.validation_limit": 5,
}
PINNED = {"lab": (30.002, 53.045), "lab-large": (41.004, 69.325)}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", PINNED)
def test_the_first_stage_gives_the_same_surprisals(recipe):
    model = babylm.train(recipe, settings=SMALL, stage=1, device="cpu")
    surprisals = model.surprisal(["look at these dogs .", "look at this wugs ."])
    assert list(surprisals) == pytest.approx(PINNED[recipe], rel=2e-3)


@pytest.mark.parametrize("recipe", STEPS)
def test_the_first_steps_give_the_same_losses_and_weights(recipe):
    pinned = STEPS[recipe]
    trained, text = untrained(override(get_recipe(recipe), pinned["changes"]))
    take = stepper(trained.model, trained.config, text.stages[0], text.tokenizer)
    for step, losses in enumerate(pinned["losses"]):
        assert take(step).tolist() == pytest.approx(losses, abs=1e-4)
    weights = trained.model.encoder.blocks[0].attention.qkv.weight[0, :4].tolist()
    assert weights == pytest.approx(pinned["weights"], abs=1e-5)
