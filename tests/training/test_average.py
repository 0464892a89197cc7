from types import SimpleNamespace

import pytest
import torch
from helpers import tiny_config

from babylm.training.average import update_average


def averages(steps, earlier=None):
    """Of a weight that is 1 after the stage's first step, 2 after its second, and so on."""
    config = tiny_config({"training.average_steps": 8})
    state = SimpleNamespace(config=config, averaged_weights=earlier)
    for step in range(1, steps + 1):
        state.stage_step, state.weights = step, {"w": torch.tensor(float(step))}
        update_average(state)
        yield state.averaged_weights["w"].item()


def test_it_begins_as_the_plain_mean_of_the_stages_own_steps():
    assert list(averages(4, earlier={"w": torch.tensor(99.0)})) == [1, 1.5, 2, 2.5]


def test_it_then_lags_a_steady_drift_by_its_length():
    *_, last = averages(200)
    assert last == pytest.approx(200 - (8 - 1))
