import math

import numpy as np
import pytest

from babylm.lab.findings import ABOVE_ZERO, BELOW_ZERO, Finding, interval

stats = pytest.importorskip("scipy.stats")


def test_the_interval_is_scipys():
    values = np.random.default_rng(0).normal(size=5)
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert interval(values) == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("between", "ours", "verdict"),
    [
        (ABOVE_ZERO, [3, 4, 5], "yes"),
        (BELOW_ZERO, [3, 4, 5], "no"),
        (ABOVE_ZERO, [1, 4, 7], "cannot tell"),
        ((-2, 2), [-0.1, 0, 0.1], "yes"),
        ((-2, 2), [-3, 0, 3], "cannot tell"),  # To find no difference is not to find them the same.
        ((-2, 2), [0, 0, 0], "cannot tell"),
        (ABOVE_ZERO, [1], "yes, in one seed"),
        (ABOVE_ZERO, [math.nan], "not measured"),
    ],
)
def test_a_finding_agrees_only_if_the_whole_interval_does(between, ours, verdict):
    assert Finding("", "", between, np.array(ours, float)).agrees() == verdict
