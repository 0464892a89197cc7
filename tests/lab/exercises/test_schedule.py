import pytest

from babylm.training.optimizer import Schedule


def expect(schedule, factors):
    found = [schedule.factor(step) for step in range(schedule.steps)]
    assert found == pytest.approx(factors), f"For {schedule}, expected {factors}, not {found}."


def test_it_warms_up_and_then_decays():
    expect(Schedule(8, warmup=4), [0.25, 0.5, 0.75, 1, 1, 0.75, 0.5, 0.25])


def test_without_a_warm_up_or_without_decay():
    expect(Schedule(4, warmup=0), [1, 0.75, 0.5, 0.25])
    expect(Schedule(4, warmup=2, decay=False), [0.5, 1, 1, 1])
