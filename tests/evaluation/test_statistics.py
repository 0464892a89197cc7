"""Worked examples."""

import math

import numpy as np
import pytest

from babylm.evaluation import statistics


def test_accuracy_f1_and_mcc():
    # 6 true positives, 1 false positive, 2 false negatives, 3 true negatives
    predicted, gold = np.repeat([[1, 1, 0, 0], [1, 0, 1, 0]], [6, 1, 2, 3], axis=1)
    assert statistics.accuracy(predicted, gold) == 9 / 12
    assert statistics.f1(predicted, gold) == 12 / 15
    assert statistics.mcc(predicted, gold) == pytest.approx(
        (6 * 3 - 1 * 2) / math.sqrt(7 * 8 * 4 * 5)
    )


def test_a_constant_prediction_has_an_mcc_of_0():
    assert statistics.mcc(np.ones(4), np.array([0, 1, 1, 0])) == 0


def test_spearman():
    x, y = np.array([1, 2, 3, 4, 500]), np.array([20, 10, 40, 30, 50])
    assert statistics.spearman(x, y) == pytest.approx(1 - 6 * 4 / (5 * 24))
    tied = statistics.spearman(np.array([1, 1, 2]), np.array([1, 2, 3]))
    assert tied == pytest.approx(math.sqrt(3) / 2)


def test_the_bootstrap_interval_is_near_fishers():
    x, y = np.random.default_rng(0).normal(size=(2, 400))
    low, high = statistics.bootstrap(statistics.spearman, [x, y], np.random.default_rng(0))
    assert (high - low) / 2 == pytest.approx(1.96 / math.sqrt(397), rel=0.15)


def test_wilsons_interval():
    assert statistics.wilson_interval(0.5, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)


def test_silhouettes():
    points = np.array([0, 1, 4, 6, 20])
    found = statistics.silhouette(abs(points[:, None] - points), np.array(list("aabbc")))
    assert found == pytest.approx([4 / 5, 3 / 4, 1.5 / 3.5, 3.5 / 5.5, 0])


def test_partial_r_equals_the_formula_for_one_control_and_the_inverse_for_several():
    data = np.random.default_rng(0).normal(size=(50, 4)) @ np.triu(np.ones((4, 4)))
    r = np.corrcoef(data.T)
    formula = (r[0, 1] - r[0, 2] * r[1, 2]) / math.sqrt((1 - r[0, 2] ** 2) * (1 - r[1, 2] ** 2))
    assert statistics.partial_r(data[:, 0], data[:, 1], data[:, 2]) == pytest.approx(formula)
    inverse = np.linalg.inv(r)
    expected = -inverse[0, 1] / math.sqrt(inverse[0, 0] * inverse[1, 1])
    assert statistics.partial_r(data[:, 0], data[:, 1], data[:, 2:]) == pytest.approx(expected)
    assert math.isnan(statistics.partial_r(data[:, 0], data[:, 1], data[:, :1]))
