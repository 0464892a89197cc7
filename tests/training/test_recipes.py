"""The manual's figures were measured with the recipes as they stand, so these are pinned."""

import json
from pathlib import Path

import pytest
from helpers import stepper, untrained

from babylm.recipes import get_recipe
from babylm.settings import override

STEPS = json.loads(Path(__file__).with_name("pinned-steps.json").read_text())


@pytest.mark.parametrize("recipe", STEPS)
@pytest.mark.slow
def test_the_first_steps_give_the_same_losses_and_weights(recipe, six_constructions):
    pinned = STEPS[recipe]
    trained, text = untrained(override(get_recipe(recipe), pinned["changes"]))
    take = stepper(trained.model, trained.config, text.stages[0], text.tokenizer)
    for step, losses in enumerate(pinned["losses"]):
        assert take(step).tolist() == pytest.approx(losses, abs=1e-4)
    weights = trained.model.encoder.blocks[0].attention.qkv.weight[0, :4].tolist()
    assert weights == pytest.approx(pinned["weights"], abs=1e-5)
