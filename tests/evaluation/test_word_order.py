import numpy as np
import pytest

from babylm.evaluation.word_order import _thresholds, fit_threshold


def test_the_threshold_is_the_best_of_all():
    rng = np.random.default_rng(0)
    original, swapped = rng.normal(0, 1, 50).round(1), rng.normal(1, 1, 50).round(1)

    def right(threshold):
        return (original <= threshold).sum() + (swapped > threshold).sum()

    assert right(fit_threshold(original, swapped)) == max(map(right, np.arange(-4, 5, 0.05)))


def test_a_threshold_is_never_fitted_to_the_pair_that_it_judges():
    rng, right = np.random.default_rng(0), []
    for values in rng.normal(size=(300, 10, 2)):  # Nothing tells the swapped sentences apart.
        right.append(((values > _thresholds(None, [], values)[:, None]) == [False, True]).mean())
    assert np.mean(right) == pytest.approx(0.5, abs=0.02)
