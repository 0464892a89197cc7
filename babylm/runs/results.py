"""Results as tidy CSV: results/TASK.csv holds summaries, and results/TASK/ a file of items each."""

import csv
import hashlib
import io
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypedDict

import numpy as np

from babylm.files import atomic_write, write_text
from babylm.legacy.moved import old_names
from babylm.messages import UserError
from babylm.runs.lock import in_turn
from babylm.spreadsheets import cell_as_typed, to_csv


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
_IDENTITY = ("weights", "data_digest")  # which runner.py adds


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
    named = {key: value for key, value in row.items() if key not in COLUMNS + _IDENTITY}
    return {key: str(value) for key, value in named.items() if value not in (None, "")}


def describe_method(row: Row) -> str:
    """`scoring pll, limit 200`. GLUE's `cell`, `task:digest`, only keeps finished cells apart."""
    return ", ".join(
        f"{key} {value}" for key, value in sorted(method_of(row).items()) if key != "cell"
    )


def is_share(metric: str) -> bool:
    """Such a metric lies from 0 to 1, and is shown in percent."""
    ends = ("accuracy", "majority", "coverage", "heard", "share_new", "rate", "share")
    return metric.endswith(ends) or metric in ("in_training", "unequal_tokens")


def format_value(metric: str, value: float | None) -> str:
    if value is None:
        return "-"
    if is_share(metric):
        return f"{value:.1%}"
    return f"{value:,.0f}" if value == round(value) else f"{value:.3f}"


def save_result(folder: Path, result: Result) -> None:
    """Replaces earlier rows of the same stage and method, and keeps all others."""
    method, summary = method_of(result.method), folder / f"{result.task}.csv"
    path, place = (
        detail_path(folder, result.task, result.stage, method),
        result_place(result.stage, method),
    )
    with in_turn(folder / ".store" / "lock"):  # other evaluations may be saving too
        earlier, whole = read_summary(summary)
        if not whole:
            raise UserError(
                f"{summary} has rows that cannot be read, so it is left as it is. Save it as "
                "CSV (UTF-8) with its columns and numbers as they were, or move it away."
            )
        if result.items:
            write_text(path.with_suffix(".csv"), to_csv(result.items))
        if result.arrays:
            with atomic_write(path.with_suffix(".npz")) as stream:
                np.savez(stream, **result.arrays)
        rows = [row for row in earlier if result_place(row["stage"], method_of(row)) != place]
        write_text(summary, to_csv(sorted(rows + result.rows, key=lambda row: row["stage"] or 0)))


def result_place(stage: int | None, method: dict[str, str]) -> tuple[int | None, dict[str, str]]:
    """A cell's digest does not count, so a score on edited files replaces the stale one."""
    return stage, method | {"cell": method.get("cell", "").partition(":")[0]}


def detail_path(folder: Path, task: str, stage: int | None, method: dict[str, str]) -> Path:
    """Where a result's items and arrays are, without the extension: zorro/stage-3-pll-5c1f0a."""
    digest = hashlib.sha256(repr(sorted(method.items())).encode()).hexdigest()[:6]
    whose = method.get("baseline"), "model" if stage is None else f"stage-{stage}"
    parts = [*whose, method.get("scoring"), digest]
    return folder / task / "-".join(filter(None, parts))


def read_rows(folder: Path, task: str) -> list[Row]:
    return read_summary(folder / f"{task}.csv")[0]


def read_summary(path: Path) -> tuple[list[Row], bool]:
    """The rows that can be read, and whether that is all of them."""
    found, whole = _read_table(path)
    rows = []
    for row in found:
        with suppress(KeyError, ValueError):
            stage = int(row["stage"]) if row["stage"] else None
            value = float(row["value"].replace(",", ".")) if row["value"] else None
            names = {key: row[key] for key in ("task", "subset", "metric")}
            rows.append(row | names | {"stage": stage, "value": value, "n": int(row["n"])})
    return rows, whole and len(rows) == len(found)


def read_csv(path: Path) -> list[dict[str, str]]:
    """The rows of a file that to_csv wrote. Of a torn file, those that are whole."""
    return _read_table(path)[0]


def _read_table(path: Path) -> tuple[list[dict[str, str]], bool]:
    """A spreadsheet may have saved it again, with semicolons or tabs."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        separator = max(",;\t", key=text.partition("\n")[0].count)
        table = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    except (FileNotFoundError, NotADirectoryError):
        return [], True
    except (UnicodeDecodeError, csv.Error):
        return [], False
    header, *body = [list(map(cell_as_typed, cells)) for cells in table if any(cells)] or [[]]
    if body and text[-1] not in "\r\n":  # torn, unless it ends as another row does
        last = body.pop()
        body += (
            [last] if any(row[len(header) - 1 :] == last[len(header) - 1 :] for row in body) else []
        )
    rows = [dict(zip(header, row, strict=True)) for row in body if len(row) == len(header)]
    return rows, len(rows) == len(body) and bool(rows or not header or "stage" in header)


__getattr__ = old_names(__name__)
