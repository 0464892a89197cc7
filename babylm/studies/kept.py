"""A study's rows, and its items. What an earlier command gathered is never thrown away.

A cell's rows come from its store, where they can be checked against its weights, its data and the
code. Where that is no longer possible, they come from the study's last results.csv.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress, count
from pathlib import Path
from typing import Any

from babylm.data import synthetic
from babylm.files import atomic_write, write_text
from babylm.messages import UserError, notice
from babylm.runs.results import Row, detail_path, method_of, read_csv, read_summary
from babylm.spreadsheets import csv_text, to_csv
from babylm.studies.cell import finished_rows, has_its_stages, is_emptied, run_of
from babylm.studies.factors import as_number, is_numeric, label_of
from babylm.studies.plan import Cell, Plan

_ITEM_KEYS = (("paradigm", "pair"), ("subset", "item"), ("word",))
_METHOD = ("limit", "options", "data_digest")  # Rows are only pooled if they agree in these.


@dataclass
class Gathered:
    rows: dict[Cell, dict[str, list[Row]]] = field(default_factory=dict)  # by the plan's tasks
    unchecked: dict[Cell, str] = field(default_factory=dict)  # and why
    others: dict[Cell, list[Row]] = field(default_factory=dict)  # that the plan no longer asks for


def gather_rows(plan: Plan) -> Gathered:
    earlier = _earlier_rows(plan)
    gathered = Gathered({cell: finished_rows(plan, cell) for cell in plan.cells()})
    fresh = [pair for own in gathered.rows.values() for pair in own.items()]
    methods = {task: _method(plan, rows) for task, rows in fresh}
    for cell, own in gathered.rows.items():
        left = earlier.get(cell, [])
        stages = plan.stages(cell.condition)
        for task in plan.tasks:
            old = [row for row in left if row["stage"] in stages and _is_of(plan, task, row)]
            usable = old and methods.setdefault(task, _method(plan, old)) == _method(plan, old)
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


def has_results(plan: Plan, condition: str) -> bool:
    return any(cell.condition == condition for cell in _earlier_rows(plan))


def require_scored_anew(saved: Plan, plan: Plan, only_gathering: bool) -> None:
    """A test that is changed must be taken again, or its old rows would pass for new ones."""

    def test(of: Plan, task: str) -> tuple:
        options = {key: str(value).lower() for key, value in of.options_of(task).items()}
        return of.scoring, of.limit_of(task), options

    changed = [t for t in plan.tasks if t in saved.tasks and test(saved, t) != test(plan, t)]
    scored = [cell for cell in _earlier_rows(saved) if cell in plan.cells()] if changed else []
    for cell in scored:
        start = f"This changes the scoring, limit or options of {changed[0]}, but"
        if only_gathering:
            raise UserError(f"{start} --gather scores nothing. Drop --gather.")
        if is_emptied(plan, cell):
            raise UserError(
                f"{start} the checkpoints of {cell} are gone, so it cannot be scored again. Keep "
                "the test as it was, or start a study in another folder."
            )


def set_aside(plan: Plan, cell: Cell) -> None:
    """Make room to train a cell anew. Its old folder is kept, and its old rows go with it."""
    places = (
        plan.folder / "set-aside" / f"{cell.condition}-seed-{cell.seed}-{n}" for n in count(1)
    )
    place = next(place for place in places if not place.exists())
    if run_of(plan, cell).path.exists():
        place.parent.mkdir(exist_ok=True)
        run_of(plan, cell).path.rename(place)
        notice(f"{cell} will be trained again. Its old run is now {place}.")
    if cell in _earlier_rows(plan):
        rows = read_summary(plan.folder / "results.csv")[0]
        is_own = [Cell(row["condition"], int(row["seed"])) == cell for row in rows]
        write_text(place / "rows-in-study.csv", to_csv(list(compress(rows, is_own))))
        others = [row for row, own in zip(rows, is_own, strict=True) if not own]
        write_text(plan.folder / "results.csv", to_csv(others))


def _method(plan: Plan, rows: list[Row]) -> tuple[str, ...]:
    """Unless the plan names a scoring, each condition has the one that suits its model."""
    keys = (*_METHOD, "scoring") if plan.scoring else _METHOD
    return tuple(str(rows[0].get(key) or "") for key in keys)


def _is_of(plan: Plan, task: str, row: Row) -> bool:
    """By the name of its data. Two files of one name are told apart by their folders."""
    kind, _, data = task.partition("=")
    if row["task"] != kind or not data:
        return row["task"] == kind and row.get("data") in (None, kind, synthetic.NAME)
    namesakes = [
        other for other in plan.tasks if Path(other.partition("=")[2]).name == Path(data).name
    ]
    parts = 2 if len(namesakes) > 1 else 1
    return Path(data).parts[-parts:] == Path(row.get("data") or "").parts[-parts:]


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
        is_a_number = is_numeric([value, *plan.vary[key]])
        place[key] = as_number(value) if is_a_number else label_of(key, value, plan.vary[key])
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
        keys = next((keys for keys in _ITEM_KEYS if item.keys() >= set(keys)), ())
        name = [item[key] for key in keys]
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
