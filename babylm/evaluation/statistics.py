"""Measures of agreement, of clustering and of uncertainty."""

import math
from collections.abc import Callable, Sequence

import numpy as np


def accuracy(predicted: np.ndarray, gold: np.ndarray) -> float:
    return float(np.mean(predicted == gold))


def f1(predicted: np.ndarray, gold: np.ndarray) -> float:
    """Of class 1."""
    claimed_or_true = predicted.sum() + gold.sum()
    return float(2 * np.sum(predicted * gold) / claimed_or_true) if claimed_or_true else 0.0


def mcc(predicted: np.ndarray, gold: np.ndarray) -> float:
    """Matthews' coefficient is Pearson's, of two binary variables. A constant answer gets 0."""
    value = pearson(predicted, gold)
    return 0.0 if math.isnan(value) else value


def pearson(x: np.ndarray, y: np.ndarray) -> float:
    x, y = x - x.mean(), y - y.mean()
    spread = math.sqrt((x @ x) * (y @ y))
    return float(x @ y / spread) if spread else math.nan


def spearman(x: np.ndarray, y: np.ndarray) -> float:
    def ranks(values: np.ndarray) -> np.ndarray:
        _, group, sizes = np.unique(values, return_inverse=True, return_counts=True)
        return (sizes.cumsum() - (sizes - 1) / 2)[group]  # ties share their mean rank

    return pearson(ranks(x), ranks(y))


def partial_r(x: np.ndarray, y: np.ndarray, controls: np.ndarray) -> float:
    """Pearson's r between what is left of each, once a linear fit to the controls is taken away."""
    design, both = np.column_stack([np.ones(len(x)), controls]), np.column_stack([x, y])
    left = both - design @ np.linalg.lstsq(design, both, rcond=None)[0]
    nothing_left = (left.std(axis=0) <= 1e-9 * np.abs(both).max(axis=0)).any()
    return math.nan if nothing_left else pearson(*left.T)


def bootstrap(
    measure: Callable[..., float], columns: Sequence[np.ndarray], rng: np.random.Generator
) -> tuple[float, float]:
    """A 95% interval, from 1,000 samples of the points."""
    draws = rng.integers(len(columns[0]), size=(1000, len(columns[0])))
    samples = [measure(*(column[drawn] for column in columns)) for drawn in draws]
    defined = [value for value in samples if not math.isnan(value)]
    low, high = np.percentile(defined or [math.nan], [2.5, 97.5])
    return float(low), float(high)


def wilson_interval(share: float, n: int) -> tuple[float, float]:
    """95%, for a share of n independent items."""
    z = 1.96
    centre = share + z * z / (2 * n)
    margin = z * math.sqrt(share * (1 - share) / n + z * z / (4 * n * n))
    return (centre - margin) / (1 + z * z / n), (centre + margin) / (1 + z * z / n)


def silhouette(distances: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each point, from -1 to 1: how much nearer its own group is than the next nearest."""
    member = groups[:, None] == np.unique(groups)  # [points, groups]
    means = distances @ member / np.maximum(1, member.sum(axis=0) - member)
    own, nearest = means[member], np.where(member, np.inf, means).min(axis=1)
    alone = member.sum(axis=0)[member.argmax(axis=1)] == 1
    return np.where(alone, 0.0, (nearest - own) / np.maximum(np.maximum(own, nearest), 1e-12))
