"""A study's results are in its cells' own CSV files. Its tables are made from those."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from babylm.evaluation.request import Request
from babylm.evaluation.runner import can_reuse, flags_digest, todays_sources
from babylm.evaluation.tasks import TASKS, task_named
from babylm.files import atomic_write
from babylm.lab.over_steps import SUFFIX
from babylm.lab.studies.cell import as_planned, is_emptied, is_trained, run_of
from babylm.lab.studies.factors import as_number, is_numeric, label_of
from babylm.lab.studies.plan import Cell, Plan
from babylm.messages import UserError
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.results import Row, detail_path, method_of, read_csv, read_rows, rows_for_request
from babylm.runs.trained import weights_name
from babylm.spreadsheets import csv_text

_ITEM_KEYS = (("paradigm", "pair"), ("subset", "item"), ("word",))

CellRows = dict[Cell, dict[str, list[Row]]]  # for each cell, by the plan's tasks that it has taken


def request_of(plan: Plan, cell: Cell, task: str) -> Request:
    kind, stages = task.partition("=")[0], plan.stages(cell.condition)
    if kind.removesuffix(SUFFIX) in TASKS and task_named(kind).last_stage_only:
        stages = stages[-1:]
    return as_planned(plan, task, Request.of_run(run_of(plan, cell), stages, torch.device("cpu")))


def saved_rows(plan: Plan, cell: Cell, task: str) -> list[Row]:
    """The rows of every stage that the plan tests, or none."""
    kind, request = task.partition("=")[0], request_of(plan, cell, task)
    rows, flags = read_rows(run_of(plan, cell).results, kind), flags_digest(kind, request)
    by_stage = [rows_for_request(rows, flags, stage) for stage in request.stages]
    return [row for own in by_stage for row in own] if all(by_stage) else []


def gather_rows(plan: Plan) -> CellRows:
    """Rows count if they are from the cell's own weights, and from one version of the test."""
    weights = {cell: _weights_by_stage(plan, cell) for cell in plan.cells()}
    gathered: CellRows = {cell: {} for cell in plan.cells()}
    for task in plan.tasks:
        found = {cell: rows for cell in plan.cells() if (rows := saved_rows(plan, cell, task))}
        versions = [rows[0].get("data_digest") for rows in found.values()]
        if len(set(versions)) > 1:  # Its file was edited between two cells. Today's comes first.
            today = todays_sources(task.partition("=")[0], request_of(plan, plan.cells()[0], task))
            versions.sort(key=lambda version: version != today["data_digest"])
        for cell, rows in found.items():
            is_its_own = all(
                weights[cell].get(r["stage"]) in (None, r.get("weights")) for r in rows
            )
            if is_its_own and rows[0].get("data_digest") == versions[0]:
                gathered[cell][task] = rows
    return gathered


def tasks_to_do(plan: Plan) -> dict[Cell, list[str]]:
    """A cell whose checkpoints were deleted to save room keeps the rows that it has."""
    first = plan.cells()[0]
    today = {t: todays_sources(t.partition("=")[0], request_of(plan, first, t)) for t in plan.tasks}

    def is_done(cell: Cell, task: str, rows: list[Row]) -> bool:
        if not rows or is_emptied(plan, cell):
            return bool(rows)
        kind, folder = task.partition("=")[0], run_of(plan, cell).results
        return is_trained(plan, cell) and can_reuse(kind, rows, today[task], folder)

    to_do = {
        cell: [task for task in plan.tasks if not is_done(cell, task, by_task.get(task, []))]
        for cell, by_task in gather_rows(plan).items()
    }
    return {cell: tasks for cell, tasks in to_do.items() if tasks}


def _weights_by_stage(plan: Plan, cell: Cell) -> dict[int, str]:
    names = {}
    for stage in plan.stages(cell.condition):
        with suppress(UserError):  # Its checkpoint may have been deleted.
            names[stage] = weights_name(Checkpoint.load(run_of(plan, cell).stage_path(stage)))
    return names


def place_of(plan: Plan, cell: Cell) -> dict[str, Any]:
    """The columns that say which cell a row is from."""
    place: dict[str, Any] = {"condition": cell.condition, "seed": cell.seed}
    for key in plan.vary:
        value = plan.checked[cell.condition]["settings"].get(
            key, plan.conditions[cell.condition].get(key)
        )
        is_a_number = is_numeric([value, *plan.vary[key]])
        place[key] = as_number(value) if is_a_number else label_of(key, value, plan.vary[key])
    return place


def item_files(plan: Plan, cell: Cell, rows: Sequence[Row]) -> dict[int, Path]:
    """By stage, for one task."""
    folder = run_of(plan, cell).results
    paths = {
        row["stage"]: detail_path(folder, row["task"], row["stage"], method_of(row))
        for row in rows
        if row["subset"] == "all"
    }
    files = {stage: path.with_suffix(".csv") for stage, path in paths.items()}
    return {stage: file for stage, file in files.items() if file.exists()}


def write_items(plan: Plan, gathered: CellRows, names: Mapping[str, str]) -> None:
    """items.csv: a row for each item that each cell was tested on. It is written cell by cell."""
    path = plan.folder / "items.csv"
    files = [
        (place_of(plan, cell) | {"task": names[task], "stage": stage}, file)
        for cell, own in gathered.items()
        for task, rows in own.items()
        for stage, file in item_files(plan, cell, rows).items()
    ]
    if not files:
        return
    first_of_task = {place["task"]: (place, file) for place, file in reversed(files)}
    columns = dict.fromkeys(
        column for pair in first_of_task.values() for row in _items(*pair) for column in row
    )
    with atomic_write(path) as stream:
        stream.write(csv_text([columns]).encode())
        for place, file in files:
            stream.write(csv_text(map(row.get, columns) for row in _items(place, file)).encode())


def _items(place: dict[str, Any], file: Path) -> Iterator[Row]:
    for number, item in enumerate(read_csv(file), 1):
        keys = next((keys for keys in _ITEM_KEYS if item.keys() >= set(keys)), ())
        name = [item[key] for key in keys]
        row = place | {"item_id": ":".join([place["task"], *(name or [str(number)])])}
        for key, value in item.items():
            row[f"user_{key}" if key == "item_id" else f"item_{key}" if key in place else key] = (
                _as_number(value)
            )
        yield row


def _as_number(text: str) -> str | float:
    """A negative number must not be written as the text of a formula."""
    try:
        return float(text) if text.startswith("-") else text
    except ValueError:
        return text
