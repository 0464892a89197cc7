"""A study's rows, and its items. What an earlier command gathered is never thrown away.

A cell's rows come from its store, where they can be checked against its weights, its data and the
code. Where that is no longer possible, they come from the study's last results.csv.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from babylm.files import atomic_write
from babylm.messages import UserError, notice
from babylm.runs.results import Row, detail_path, method_of, read_csv, read_summary
from babylm.spreadsheets import csv_text
from babylm.studies.cell import finished_rows, has_its_stages, run_of
from babylm.studies.factors import as_number, label_of
from babylm.studies.plan import Cell, Plan

_METHOD = ("limit", "options", "data_digest")  # Rows are only pooled if they agree in these.


@dataclass
class Gathered:
    rows: dict[Cell, dict[str, list[Row]]] = field(default_factory=dict)  # by the plan's tasks
    unchecked: dict[Cell, str] = field(default_factory=dict)  # and why
    others: dict[Cell, list[Row]] = field(default_factory=dict)  # that the plan no longer asks for


def gather_rows(plan: Plan) -> Gathered:
    earlier = _earlier_rows(plan)
    gathered = Gathered({cell: finished_rows(plan, cell) for cell in plan.cells()})
    methods = {task: _method(rows) for own in gathered.rows.values() for task, rows in own.items()}
    for cell, own in gathered.rows.items():
        left = earlier.get(cell, [])
        stages = plan.stages(cell.condition)
        for task in plan.tasks:
            old = [row for row in left if row["stage"] in stages and _is_of(plan, task, row)]
            usable = old and methods.setdefault(task, _method(old)) == _method(old)
            if task not in own and usable:
                own[task] = old
                gathered.unchecked[cell] = _why_unchecked(plan, cell, task)
            if task in own:
                replaced = set(map(id, old))
                left = [row for row in left if id(row) not in replaced]
        gathered.others[cell] = left
    return gathered


def _earlier_rows(plan: Plan) -> dict[Cell, list[Row]]:
    path = plan.folder / "results.csv"
    rows, whole = read_summary(path)
    if not whole or not all(
        row.get("condition") and row.get("seed", "").isdecimal() for row in rows
    ):
        raise UserError(
            f"{path} has rows that cannot be read, so it is left as it is. Move it away, and the "
            "study will write it anew from its cells."
        )
    by_cell: dict[Cell, list[Row]] = {}
    for row in rows:
        cell = Cell(row.pop("condition"), int(row.pop("seed")))
        own = {key: value for key, value in row.items() if value != "" and key not in plan.vary}
        by_cell.setdefault(cell, []).append(own)
    return by_cell


def _method(rows: list[Row]) -> tuple[str, ...]:
    return tuple(str(rows[0].get(key) or "") for key in _METHOD)


def _is_of(plan: Plan, task: str, row: Row) -> bool:
    kind, _, data = task.partition("=")
    rivals = [t.partition("=")[2] for t in plan.tasks if t != task and t.partition("=")[0] == kind]

    def names(path: str) -> bool:
        return bool(path) and Path(path).parts[-2:] == Path(row.get("data") or "").parts[-2:]

    return row["task"] == kind and (
        names(data) or not rivals or not (data or any(map(names, rivals)))
    )


def _why_unchecked(plan: Plan, cell: Cell, task: str) -> str:
    data = Path(task.partition("=")[2])
    if not has_its_stages(plan, cell):
        return "their checkpoints are gone"
    if data.is_absolute() and not data.exists():
        return f"{data} is gone"
    return "the code, the test or the weights have changed since they were scored"


def place_of(plan: Plan, cell: Cell) -> dict[str, Any]:
    """The columns that say which cell a row is from."""
    place: dict[str, Any] = {"condition": cell.condition, "seed": cell.seed}
    for key in plan.vary:
        value = plan.checked[cell.condition]["settings"][key]
        place[key] = label_of(key, value) if as_number(value) is None else as_number(value)
    return place


def item_files(plan: Plan, cell: Cell, rows: Sequence[Row]) -> dict[int, Path]:
    """By stage, for one task. Some tasks have a seed of their own, which is 0 in a study."""
    files = {}
    for row in rows:
        if row["subset"] == "all" and row["stage"] not in files:
            for own in (row, row | {"seed": 0}):
                folder = run_of(plan, cell).path / "results"
                path = detail_path(folder, row["task"], row["stage"], method_of(own))
                if path.with_suffix(".csv").exists():
                    files[row["stage"]] = path.with_suffix(".csv")
    return files


def write_items(plan: Plan, gathered: Gathered, names: Mapping[str, str]) -> None:
    """items.csv: a row for each item that each cell was tested on. It is written cell by cell."""
    path = plan.folder / "items.csv"
    files = [
        (place_of(plan, cell) | {"task": names[task], "stage": stage}, file)
        for cell, own in gathered.rows.items()
        for task, rows in own.items()
        for stage, file in item_files(plan, cell, rows).items()
    ]
    lost = [
        cell for cell in gathered.unchecked if not (run_of(plan, cell).path / "results").exists()
    ]
    if lost and path.exists():
        notice(f"{path} is left as it was, since the items of {lost[0]} are gone.")
    if not files or (lost and path.exists()):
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
        name = [item[key] for key in ("paradigm", "subset", "pair", "item", "word") if key in item]
        row = place | {"item_id": ":".join([place["task"], *(name or [str(number)])])}
        for key, value in item.items():
            row[f"item_{key}" if key in place else key] = _as_number(value)
        yield row


def _as_number(text: str) -> str | float:
    """A negative number must not be written as the text of a formula."""
    try:
        return float(text) if text.startswith("-") else text
    except ValueError:
        return text
