"""A screening design (Plackett and Burman 1946), folded over, and its analysis.

In a Hadamard matrix, any two columns agree in half of the rows. Each column is a kind of speech,
and each row a run. With the matrix's negative below it, a kind is also even with every pair of
others. So its effect is simply the mean of the runs that heard it, minus that of the rest.
"""

from dataclasses import dataclass

import numpy as np

from babylm.messages import import_extra


def make_design(kinds: int) -> np.ndarray:
    """[runs, kinds]: 1 where a run hears a kind, and -1 where it is left out."""
    matrix = np.ones((1, 1), int)
    while len(matrix) <= kinds:  # This is Sylvester's construction.
        matrix = np.block([[matrix, matrix], [matrix, -matrix]])
    half = matrix[:, 1 : kinds + 1]  # The first column is all ones.
    return np.vstack([half, -half])


@dataclass(frozen=True)
class Effects:
    """Bonferroni's correction is over every kind and test, so all the intervals hold at once."""

    effect: np.ndarray  # [kinds, tests]
    p: np.ndarray  # [kinds, tests]
    margin: np.ndarray  # [tests] half of the 95% interval
    detectable: np.ndarray  # [tests] the effect that would be found four times in five


def find_effects(design: np.ndarray, scores: np.ndarray) -> Effects:
    """From scores [runs, tests]. What the kinds leave unexplained is the error, seeds included."""
    runs, kinds = design.shape
    effect = 2 * design.T @ scores / runs
    unexplained = scores - scores.mean(axis=0) - design @ effect / 2
    freedom = runs - 1 - kinds
    error = 2 * np.sqrt((unexplained**2).sum(axis=0) / freedom / runs) + 1e-12
    t = import_extra("scipy.stats", "stats").t(freedom)
    p = (2 * t.sf(abs(effect) / error) * effect.size).clip(max=1)
    margin = t.isf(0.025 / effect.size) * error
    return Effects(effect, p, margin, margin + t.ppf(0.8) * error)
