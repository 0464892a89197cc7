import signal
from types import SimpleNamespace

import pytest
import torch
from helpers import tiny_config

from babylm.messages import Stopped
from babylm.training.trainer import stop_at_once, stop_between_steps, update_average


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


def test_during_steps_a_signal_is_only_noted_but_a_second_ctrl_c_stops():
    with stop_between_steps() as signals:
        signal.raise_signal(signal.SIGINT)
        assert signals == [signal.SIGINT]
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_during_a_stages_tests_it_stops_at_once():
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(Stopped), stop_at_once():
        signal.raise_signal(signal.SIGTERM)
    assert signal.getsignal(signal.SIGTERM) is before
