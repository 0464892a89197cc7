"""For replaying a paper: a study's scores by seed, and each finding set beside what we measured."""

import math
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from babylm.lab.studies.compare import t_margin
from babylm.lab.studies.study import study
from babylm.runs.results import is_share
from babylm.tables import read_csv, table

ABOVE_ZERO, BELOW_ZERO = (0.0, math.inf), (-math.inf, 0.0)
THE_SAME = (-2, 2)  # in points. The papers say it in words, so this range is ours.


class Scores:
    """The results.csv of a study. Shares, such as accuracies, are given in percent."""

    def __init__(self, folder: Path) -> None:
        self.values: dict[tuple[str, str, str, str, int], dict[int, float]] = defaultdict(dict)
        for row in read_csv(folder / "results.csv"):
            if row["value"]:
                key = row["condition"], row["task"], row["subset"], row["metric"], int(row["stage"])
                scale = 100 if is_share(row["metric"]) else 1
                self.values[key][int(row["seed"])] = scale * float(row["value"])

    @classmethod
    def of_study(cls, folder: Path, **plan: Any) -> "Scores":
        """Run what is left of a study, and read its scores."""
        study(folder, **plan, print_answer=False)
        return cls(folder)

    def of(
        self, condition: str, task: str, stage: int, subset: str = "all", metric: str = "accuracy"
    ) -> np.ndarray:
        """A value for each seed, in order. What was not measured is NaN."""
        by_seed = self.values.get((condition, task, subset, metric, stage), {0: math.nan})
        return np.array([by_seed[seed] for seed in sorted(by_seed)])

    def subsets(self, task: str) -> list[str]:
        """Those that have an accuracy."""
        found = (s for _, t, s, metric, _ in self.values if t == task and metric == "accuracy")
        return list(dict.fromkeys(found))

    def stages(self, condition: str) -> list[int]:
        return sorted({stage for own, *_, stage in self.values if own == condition})


class Finding(NamedTuple):
    """A paper's finding, put as a claim that some quantity lies in a range."""

    claim: str
    quantity: str
    between: tuple[float, float]
    ours: np.ndarray  # the quantity, for each seed
    theirs: float | None = None
    digits: int = 1

    def agrees(self) -> str:
        """Yes if our whole interval lies in the range, and no if none of it does."""
        if np.isnan(self.ours).any():
            return "not measured"
        (low, high), (least, most) = interval(self.ours), self.between
        if len(self.ours) > 1 and np.ptp(self.ours) < 1e-9:
            return "cannot tell"  # Seeds that all score alike give no interval, as at a floor.
        if least < low and high < most:
            verdict = "yes"
        elif high <= least or low >= most:
            verdict = "no"
        else:
            return "cannot tell"
        return verdict if len(self.ours) > 1 else f"{verdict}, in one seed"


def interval(values: np.ndarray) -> tuple[float, float]:
    """The 95% t interval of the mean."""
    margin = t_margin(len(values)) * values.std(ddof=1) if len(values) > 1 else 0
    return values.mean() - margin, values.mean() + margin


def mean(values: np.ndarray | float | None, digits: int = 1) -> str:
    if values is None or np.isnan(values).any():
        return "-"
    return f"{round(np.mean(values), digits) + 0:.{digits}f}"  # Adding 0 turns -0.0 into 0.0.


def mean_and_interval(values: np.ndarray, digits: int = 1) -> str:
    if len(values) == 1 or np.isnan(values).any():
        return mean(values, digits)
    low, high = interval(values)
    return f"{mean(values, digits)} [{low:.{digits}f}, {high:.{digits}f}]"


def findings_table(findings: list[Finding], is_toy: bool = False) -> str:
    header = ["The paper's finding", "What is measured", "It needs", "Theirs", "Ours", "Agree?"]
    rows = [
        [
            *(found.claim, found.quantity, _range(*found.between)),
            *(mean(found.theirs, found.digits), mean_and_interval(found.ours, found.digits)),
            found.agrees(),
        ]
        for found in findings
    ]
    about = "Brackets are 95% intervals over seeds, with no correction."
    if is_toy:
        about += (
            "\nThis size only shows the form of the answer. A toy grammar stands in for the corpus "
            "and the tests,\nso these numbers say nothing about the paper."
        )
    return f"{about}\n\n{table(header, rows, left=3)}"


def _range(least: float, most: float) -> str:
    if math.isinf(most):
        return f"over {least:g}"
    return f"under {most:g}" if math.isinf(least) else f"{least:g} to {most:g}"
