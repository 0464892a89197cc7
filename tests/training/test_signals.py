import signal

import pytest

from babylm.messages import Stopped
from babylm.training.signals import stop_at_once, stop_between_steps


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
