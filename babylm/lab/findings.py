"""For replaying a paper: a study's scores by seed, and each finding set beside what we measured.

An untrained model has not mastered anaphors either, and age does not help it with GLUE. So each
finding is also put to learners that know no grammar. If one of them meets it, our model's doing so
says nothing, and the finding is *uninformative*.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from babylm.lab.studies.compare import t_margin
from babylm.lab.studies.study import study
from babylm.runs.results import BASELINES_FOLDER, is_share
from babylm.tables import read_csv, table

PERCENT, POINTS = (0, 100), (-100, 100)  # the limits of an accuracy, and of a difference of two


class Scores:
    """The results.csv of a study. Shares, such as accuracies, are given in percent."""

    def __init__(self, rows: Iterable[Mapping[str, Any]]) -> None:
        self.values: dict[tuple[str, str, str, str, int], dict[int, float]] = defaultdict(dict)
        self.rows = [row for row in rows if row["value"] not in ("", None)]
        for row in self.rows:
            key = row["condition"], row["task"], row["subset"], row["metric"], int(row["stage"])
            scale = 100 if is_share(row["metric"]) else 1
            self.values[key][int(row["seed"])] = scale * float(row["value"])

    def untrained(self) -> "Scores":
        """What the study would have given if no model had learned: stage 0's, at every stage."""
        first = [row for row in self.rows if int(row["stage"]) == 0]
        stages = {name: self.stages(name) for name in {row["condition"] for row in first}}
        return Scores({**row, "stage": n} for row in first for n in stages[row["condition"]])

    def baselines(self, folder: Path) -> dict[str, "Scores"]:
        """The untrained model's scores, and the n-grams', which the first seed's cells keep."""
        seed = min(int(row["seed"]) for row in self.rows)
        tests = {
            (r["condition"], r["task"], r.get("data_digest", ""), r.get("limit", ""))
            for r in self.rows
        }
        ngrams = defaultdict(list)
        for condition, task, *same_test in tests:
            results = folder / condition / f"seed-{seed}" / "results"
            for row in read_csv(results / BASELINES_FOLDER / f"{task}.csv"):
                if [row.get("data_digest", ""), row.get("limit", "")] == same_test:
                    ngrams[row["baseline"]].append(row | {"condition": condition, "seed": seed})
        return {"untrained": self.untrained()} | {n: Scores(ngrams[n]) for n in sorted(ngrams)}

    @classmethod
    def of_study(cls, folder: Path, **plan: Any) -> "Scores":
        """Run what is left of a study, and read its scores."""
        study(folder, **plan, print_answer=False)
        return cls(read_csv(folder / "results.csv"))

    def of(
        self, condition: str, task: str, stage: int, subset: str = "all", metric: str = "accuracy"
    ) -> np.ndarray:
        """A value for each seed, in order. What was not measured is NaN."""
        by_seed = self.values.get((condition, task, subset, metric, stage), {0: math.nan})
        return np.array([by_seed[seed] for seed in sorted(by_seed)])

    def items(self, task: str, subset: str) -> int:
        """How many items are behind each accuracy."""
        wanted = task, subset, "accuracy"
        return min(
            int(r["n"]) for r in self.rows if (r["task"], r["subset"], r["metric"]) == wanted
        )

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
    baselines: Mapping[str, np.ndarray] = {}  # the quantity for learners that know no grammar
    limits: tuple[float, float] = POINTS

    def is_met_by(self, values: np.ndarray) -> bool:
        """Does their mean lie in the range? A gain or a loss must also be told from 0."""
        least, most = self.between
        low, high = interval(values) if 0 in self.between else (values.mean(), values.mean())
        return bool(least < low and high < most)

    def best_baseline(self) -> tuple[str, np.ndarray] | None:
        """One that meets the finding, or else the one that comes nearest."""

        def rank(name: str) -> tuple[bool, float]:
            middle = self.baselines[name].mean()
            outside = max(self.between[0] - middle, middle - self.between[1])
            return not self.is_met_by(self.baselines[name]), outside

        measured = [name for name, values in self.baselines.items() if not np.isnan(values).any()]
        return (name := min(measured, key=rank), self.baselines[name]) if measured else None

    def agrees(self) -> str:
        """Yes if our whole interval lies in the range, and no if none of it does."""
        if np.isnan(self.ours).any():
            return "not measured"
        if (best := self.best_baseline()) and self.is_met_by(best[1]):
            return "uninformative"
        (low, high), (least, most) = interval(self.ours), self.between
        if len(self.ours) > 1 and np.ptp(self.ours) < 1e-9:
            return "cannot tell: all seeds score alike"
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


def mean_and_interval(
    values: np.ndarray, digits: int = 1, limits: tuple[float, float] = PERCENT
) -> str:
    """With few seeds a t interval can reach past what is possible, so it is cut at the limits."""
    if len(values) == 1 or np.isnan(values).any():
        return mean(values, digits)
    low, high = np.clip(interval(values), *limits)
    return f"{mean(values, digits)} [{low:.{digits}f}, {high:.{digits}f}]"


def scores_table(
    header: Sequence[Any],
    rows: Iterable[Sequence[Any]],
    digits: int = 1,
    limits: tuple[float, float] = PERCENT,
) -> str:
    """A table for the terminal. A cell may be a text, a number, or an array of each seed's value.

    An array is shown as its mean and 95% interval. A pair of numbers is ours and the paper's.
    """

    def show(cell: Any) -> str:
        if isinstance(cell, tuple):
            return "{} ({})".format(*map(show, cell)).removesuffix(" (-)")
        if isinstance(cell, np.ndarray):
            return mean_and_interval(cell, digits, limits)
        return cell if isinstance(cell, str) else mean(cell, digits)

    return table(header, [list(map(show, row)) for row in rows], left=1)


def findings_table(findings: list[Finding], is_toy: bool = False) -> str:
    """Each finding beside the paper's figure, the best baseline's and ours, with a verdict."""
    header = ["The paper's finding", "What is measured", "It needs", "Theirs", "Baseline"]
    rows = []
    for found in findings:
        best = found.best_baseline()
        baseline = f"{mean(best[1], found.digits)} ({best[0]})" if best else "-"
        claim = [found.claim, found.quantity, _range(*found.between)]
        ours = mean_and_interval(found.ours, found.digits, found.limits)
        rows.append([*claim, mean(found.theirs, found.digits), baseline, ours, found.agrees()])
    verdicts = [found.agrees() for found in findings]
    counted = [verdict for verdict in verdicts if verdict not in ("uninformative", "not measured")]
    about = (
        "Brackets are 95% intervals over seeds, with no correction. A finding that the baseline "
        f"meets too is not counted.\nWe cannot tell where the interval crosses a limit. "
        f"Of the {len(counted)} that count, "
        f"{sum(verdict.startswith('yes') for verdict in counted)} agree."
    )
    if is_toy:
        about += (
            "\nThis size only shows the form of the answer. A toy grammar stands in for the corpus "
            "and the tests,\nso these numbers say nothing about the paper."
        )
    return f"{about}\n\n{table([*header, 'Ours', 'Agree?'], rows, left=3)}"


def _range(least: float, most: float) -> str:
    if math.isinf(most):
        return f"over {least:g}"
    return f"under {most:g}" if math.isinf(least) else f"{least:g} to {most:g}"
