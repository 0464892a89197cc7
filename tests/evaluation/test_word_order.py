import numpy as np

from babylm.evaluation.word_order import fit_threshold


def test_the_threshold_is_the_best_of_all():
    rng = np.random.default_rng(0)
    original, swapped = rng.normal(0, 1, 50).round(1), rng.normal(1, 1, 50).round(1)

    def right(threshold):
        return (original <= threshold).sum() + (swapped > threshold).sum()

    assert right(fit_threshold(original, swapped)) == max(map(right, np.arange(-4, 5, 0.05)))
