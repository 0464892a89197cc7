import math

import numpy as np
import pytest

from babylm.lab.findings import (
    Finding,
    Scores,
    findings_table,
    interval,
    mean_and_interval,
    scores_table,
)

ABOVE_ZERO, BELOW_ZERO = (0, math.inf), (-math.inf, 0)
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
        ((-2, 2), [0, 0, 0], "cannot tell: all seeds score alike"),
        (ABOVE_ZERO, [1], "yes, in one seed"),
        (ABOVE_ZERO, [math.nan], "not measured"),
    ],
)
def test_a_finding_agrees_only_if_the_whole_interval_does(between, ours, verdict):
    assert Finding("", "", between, np.array(ours, float)).agrees() == verdict


@pytest.mark.parametrize(
    ("between", "baselines", "verdict", "best"),
    [
        ((80, math.inf), {"untrained": [70, 99], "trigram": [60]}, "uninformative", "untrained"),
        ((80, math.inf), {"untrained": [50, 51], "trigram": [79]}, "yes", "trigram"),
        (ABOVE_ZERO, {"untrained": [0], "trigram": [4]}, "uninformative", "trigram"),
        (ABOVE_ZERO, {"untrained": [-1, 2], "trigram": [math.nan]}, "yes", "untrained"),
    ],
)
def test_a_finding_that_needs_no_learning_is_not_counted(between, baselines, verdict, best):
    others = {name: np.array(values, float) for name, values in baselines.items()}
    found = Finding("", "", between, np.array([90.0, 91, 92]), baselines=others)
    assert (found.agrees(), found.best_baseline()[0]) == (verdict, best)
    counted = int(verdict == "yes")
    assert f"Of the {counted} that count, {counted} agree" in findings_table([found])


def test_the_untrained_model_has_its_first_score_at_every_stage():
    row = {"condition": "a", "task": "t", "subset": "all", "metric": "accuracy", "seed": 0}
    scores = Scores(row | {"stage": stage, "value": 0.5 + stage / 4} for stage in (0, 1))
    assert (scores.of("a", "t", 1), scores.untrained().of("a", "t", 1)) == (75, 50)


def test_two_seeds_give_no_impossible_accuracy():
    assert mean_and_interval(np.array([56.6, 90.0])) == "73.3 [0.0, 100.0]"


def test_each_kind_of_cell():
    cells = ["name", 1.26, np.array([49.0, 51.0]), (60.0, 61.82), (60.0, math.nan)]
    shown = scores_table(list("abcde"), [cells]).splitlines()[1]
    assert shown.split("  ") == ["name", "1.3", "50.0 [37.3, 62.7]", "60.0 (61.8)", "60.0"]
