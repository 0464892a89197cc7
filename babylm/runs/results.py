"""Results as tidy CSV: results/TASK.csv holds summaries, and results/TASK/ a file of items each."""

import csv
import hashlib
import io
import json
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from babylm.files import atomic_write, write_text

Row = dict[str, Any]
COLUMNS = ("stage", "task", "subset", "metric", "value", "n")  # any further column names the method
FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")  # how a cell starts if a spreadsheet would run it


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
        number = None if math.isnan(value) else value if isinstance(value, int) else float(value)
        values = self.stage, self.task, subset, metric, number, int(n)
        self.rows.append(dict(zip(COLUMNS, values, strict=True)) | self.method)

    def add_means(self, wanted: Callable[[str], bool]) -> None:
        """Subset `all`: each wanted metric's mean over the subsets."""
        for metric in filter(wanted, dict.fromkeys(row["metric"] for row in self.rows)):
            rows = [row for row in self.rows if row["metric"] == metric]
            mean = float(np.mean([row["value"] for row in rows]))
            self.add("all", metric, mean, sum(row["n"] for row in rows))


def method_of(row: Row) -> dict[str, str]:
    named = {key: value for key, value in row.items() if key not in COLUMNS}
    return {key: str(value) for key, value in named.items() if value not in (None, "")}


def describe_method(row: Row) -> str:
    """`scoring pll, limit 200`. GLUE's `cell`, `task:digest`, only keeps finished cells apart."""
    return ", ".join(
        f"{key} {value}" for key, value in sorted(method_of(row).items()) if key != "cell"
    )


def format_value(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if metric.endswith(("accuracy", "majority", "coverage")):
        return f"{value:.1%}"
    return f"{value:,.0f}" if value == round(value) else f"{value:.3f}"


def save_result(folder: Path, result: Result) -> None:
    """Replaces earlier rows of the same stage and method, and keeps all others."""
    method = method_of(result.method)
    path = detail_path(folder, result.task, result.stage, method)
    if result.items:
        write_text(path.with_suffix(".csv"), to_csv(result.items))
    if result.arrays:
        with atomic_write(path.with_suffix(".npz")) as stream:
            np.savez(stream, **result.arrays)
    place = _place(result.stage, method)
    earlier = read_rows(folder, result.task)
    rows = [row for row in earlier if _place(row["stage"], method_of(row)) != place]
    rows = sorted(rows + result.rows, key=lambda row: row["stage"] or 0)
    write_text(folder / f"{result.task}.csv", to_csv(rows))


def _place(stage: int | None, method: dict[str, str]) -> tuple[int | None, dict[str, str]]:
    """A cell's digest does not count, so a score on edited files replaces the stale one."""
    return stage, method | {"cell": method.get("cell", "").partition(":")[0]}


def detail_path(folder: Path, task: str, stage: int | None, method: dict[str, str]) -> Path:
    """Where a result's items and arrays are, without the extension: zorro/stage-3-pll-5c1f0a."""
    digest = hashlib.sha256(repr(sorted(method.items())).encode()).hexdigest()[:6]
    parts = ["model" if stage is None else f"stage-{stage}", method.get("scoring"), digest]
    return folder / task / "-".join(filter(None, parts))


def read_rows(folder: Path, task: str) -> list[Row]:
    rows = []
    for row in read_csv(folder / f"{task}.csv"):
        with suppress(KeyError, ValueError):
            stage = int(row["stage"]) if row["stage"] else None
            value = float(row["value"]) if row["value"] else None
            names = {key: row[key] for key in ("task", "subset", "metric")}
            rows.append(row | names | {"stage": stage, "value": value, "n": int(row["n"])})
    return rows


def to_csv(rows: Sequence[Row]) -> str:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""

    def cell(value: Any) -> Any:
        if isinstance(value, list):
            return json.dumps(value, ensure_ascii=False)
        return "'" + value if isinstance(value, str) and FORMULA.match(value) else value

    columns = list(dict.fromkeys(key for row in rows for key in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(cell, columns))
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def read_csv(path: Path) -> list[dict[str, str]]:
    """The rows of a file that to_csv wrote. Of a torn file, those that are whole."""
    if not path.exists():
        return []
    content = path.read_bytes()
    text = content[: content.rfind(b"\n") + 1].decode("utf-8-sig", errors="replace")
    table = []
    with suppress(csv.Error):
        for cells in csv.reader(io.StringIO(text, newline="")):
            table.append([c.removeprefix("'") if FORMULA.match(c) else c for c in cells])
    return [dict(zip(table[0], row, strict=True)) for row in table[1:] if len(row) == len(table[0])]
