"""Results as tidy CSV: results/TASK.csv holds summaries, and results/TASK/ a file of items each.

These files are the only record. Besides its score, a row names its method, such as its scoring and
its limit, and where it came from:

    weights       a digest of the model's weights
    data_digest   a digest of the test's files
    code          a digest of the package's source
    request       a digest of the flags that asked for it, and the number of rows that they gave

A stage's new rows replace its old ones of the same method, and stand beside all others.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
from filelock import FileLock

from babylm.files import atomic_write, write_text
from babylm.tables import read_csv, to_csv, unreadable


class ResultRow(TypedDict):
    """The columns of every result. Further ones name its method, its weights and its data."""

    stage: int | None
    task: str
    subset: str  # `all` is the summary
    metric: str
    value: float | None  # None: it cannot be computed
    n: int


Row = dict[str, Any]  # a ResultRow with its further columns, or a row about one item
COLUMNS = tuple(ResultRow.__annotations__)
PROVENANCE = ("weights", "data_digest", "code", "request")  # evaluation/tasks.py adds these.
# What the report draws beside a result stays out of the files that users' scripts read.
BASELINES_FOLDER, EXAMPLES_FOLDER = ".baselines", ".examples"
_WHOLE_NUMBERS = ("limit", "seed", "layer", "head", "step", "words", "in_stage")


@dataclass
class Result:
    """One task's findings for one stage and one method."""

    task: str
    stage: int | None
    method: dict[str, Any] = field(default_factory=dict)  # such as scoring and limit
    rows: list[Row] = field(default_factory=list)
    items: list[Row] = field(default_factory=list)
    arrays: dict[str, Any] = field(default_factory=dict)

    def add(self, subset: str, metric: str, value: float, n: int) -> None:
        number = value if isinstance(value, int) else float(value) if math.isfinite(value) else None
        row = ResultRow(
            stage=self.stage, task=self.task, subset=subset, metric=metric, value=number, n=int(n)
        )
        self.rows.append({**row, **self.method})

    def add_means(self, wanted: Callable[[str], bool]) -> None:
        """Subset `all`: each wanted metric's mean over the subsets."""
        for metric in filter(wanted, dict.fromkeys(row["metric"] for row in self.rows)):
            rows = [row for row in self.rows if row["metric"] == metric]
            mean = float(np.mean([row["value"] for row in rows]))
            self.add("all", metric, mean, sum(row["n"] for row in rows))


def method_of(row: Row) -> dict[str, str]:
    named = {key: value for key, value in row.items() if key not in COLUMNS + PROVENANCE}
    return {key: str(value) for key, value in named.items() if value not in (None, "")}


def is_same_test(a: Row, b: Row) -> bool:
    """Are two rows about the same items, whoever took the test?"""
    return all(a.get(k) == b.get(k) for k in ("data", "data_digest", "limit", "options", "seed"))


def describe_method(row: Row) -> str:
    """`scoring pll, limit 200`. GLUE's `cell`, `task:digest`, only keeps finished cells apart."""
    return ", ".join(
        f"{key} {value}" for key, value in sorted(method_of(row).items()) if key != "cell"
    )


def is_share(metric: str) -> bool:
    """Such a metric lies from 0 to 1, and is shown in percent."""
    ends = (
        "accuracy",
        "majority",
        "coverage",
        "heard",
        "share_new",
        "rate",
        "share",
        "control",
        "acquired",
        "chance",
    )
    return metric.endswith((*ends, "in_training", "rare_words", "unequal_tokens"))


def format_value(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if is_share(metric):
        return f"{value:.1%}"
    return f"{value:,.0f}" if value == round(value) else f"{value:.3f}"


def tidy(row: Row) -> Row:
    """One form for a row, whether it was just computed or was read from a file."""
    further: Row = {"limit": None} | {k: v for k, v in row.items() if v not in (None, "")}
    for key in _WHOLE_NUMBERS:
        if str(further.get(key)).isdecimal():
            further[key] = int(further[key])
    names = sorted(further.keys() - {*COLUMNS, *PROVENANCE})
    names += [name for name in PROVENANCE if name in further]
    return {key: row[key] for key in COLUMNS} | {key: further[key] for key in names}


def save_details(folder: Path, result: Result) -> None:
    path = detail_path(folder, result.task, result.stage, method_of(result.method))
    if result.items:
        write_text(path.with_suffix(".csv"), to_csv(result.items))
    if result.arrays:
        with atomic_write(path.with_suffix(".npz")) as stream:
            np.savez(stream, **result.arrays)


def save_rows(folder: Path, task: str, rows: Sequence[Row]) -> None:
    with FileLock(folder / ".lock"):  # Other evaluations may be saving too.
        earlier = read_rows(folder, task)
        replaced = set(map(_place, rows))
        kept = [row for row in earlier if _place(row) not in replaced]
        answered = {(row["stage"], flags_of(row)) for row in rows}
        for row in kept:
            if (row["stage"], flags_of(row)) in answered:  # Only one answer goes by those flags.
                row.pop("request", None)
        by_stage = sorted([*kept, *rows], key=lambda row: row["stage"] or 0)
        write_text(folder / f"{task}.csv", to_csv(by_stage))


def _place(row: Row) -> tuple:
    """A GLUE cell's digest does not count, so a score on edited files replaces the stale one."""
    method = method_of(row)
    method["cell"] = method.get("cell", "").partition(":")[0]
    return row["stage"], *sorted(method.items())


def with_request(rows: Sequence[Row], flags: str) -> list[Row]:
    """Mark the rows as all that some flags gave at one stage."""
    return [row | {"request": f"{flags}-{len(rows)}"} for row in rows]


def flags_of(row: Row) -> str:
    return row.get("request", "").partition("-")[0]


def rows_for_request(rows: Sequence[Row], flags: str, stage: int | None) -> list[Row]:
    """The rows that those flags gave, or none if any of them has since been replaced or deleted."""
    found = [row for row in rows if row["stage"] == stage and flags_of(row) == flags]
    return found if found == with_request(found, flags) else []


def detail_path(folder: Path, task: str, stage: int | None, method: dict[str, str]) -> Path:
    """Where a result's items and arrays are, without the extension: zorro/stage-3-pll-5c1f0a."""
    digest = hashlib.sha256(repr(sorted(method.items())).encode()).hexdigest()[:6]
    whose = method.get("baseline"), "model" if stage is None else f"stage-{stage}"
    parts = [*whose, method.get("scoring"), digest]
    return folder / task / "-".join(filter(None, parts))


def read_rows(folder: Path, task: str) -> list[Row]:
    """The rows of results/TASK.csv, or none if there is no such file."""
    path = folder / f"{task}.csv"
    rows = []
    for row in read_csv(path):
        try:
            stage = int(row["stage"]) if row["stage"] else None
            text = row["value"].replace(",", ".")
            value = int(text) if text.isdecimal() else float(text) if text else None
            rows.append(tidy(row | {"stage": stage, "value": value, "n": int(row["n"])}))
        except (KeyError, ValueError):
            raise unreadable(path) from None
    return rows
