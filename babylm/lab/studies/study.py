"""A study from start to end: check the plan, run the cells that are left, and gather the answer."""

import time
from collections.abc import Callable, Generator, Iterable, Mapping
from contextlib import closing
from dataclasses import replace
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from babylm.files import STUDYS_FILES
from babylm.hardware import choose_device
from babylm.lab.over_steps import by_steps
from babylm.lab.studies.cell import has_its_stages, is_emptied, run_cell, run_of
from babylm.lab.studies.check import Checked, check_part, check_plan
from babylm.lab.studies.compare import Comparison
from babylm.lab.studies.cost import Cost
from babylm.lab.studies.gather import gather_study, saved_rows, tasks_to_do
from babylm.lab.studies.plan import Cell, Plan, merged, saved_plan, wrong_type
from babylm.lab.studies.workers import (
    Finished,
    default_jobs,
    defined_outside,
    run_side_by_side,
    workers_know,
    write_script,
)
from babylm.messages import UserError, duration, import_extra, notice
from babylm.settings import PATHS, require_count
from babylm.tables import table


class IncompleteStudy(UserError):
    def __init__(self, message: str, comparison: list[Comparison]) -> None:
        super().__init__(message)
        self.comparison = comparison


def study(
    folder: str | Path,
    recipe: str | None = None,
    *,
    corpus: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    conditions: Mapping[str, Mapping[str, Any]] | None = None,  # the first is the reference
    seeds: int | None = None,
    tasks: str | Iterable[str] = (),  # each TASK, or TASK=DATA
    stage: int | str | None = None,
    scoring: str | None = None,
    limit: int | None = None,
    task_limits: Mapping[str, int] | None = None,  # for the tasks whose limit is another
    jobs: int | None = 1,  # None: as many as the machine's cores and memory allow
    cell: int | None = None,
    dry_run: bool = False,
    gather: bool = False,
    device: str = "auto",
    vary: Mapping[str, Iterable[Any]] | None = None,  # a condition for each value; keys are crossed
    task_options: Mapping[str, Mapping[str, Any]] | None = None,  # by task, as for `evaluate`
    drop: str | Iterable[str] = (),  # conditions to take out of the plan; their folders stay
    retrain: bool = False,  # train again the cells that today's code and recipe would not give
    snapshots: bool = False,  # take the tasks at every snapshot, and compare by acquired_at
    first_seed: int | None = None,  # to confirm a finding on seeds that did not find it
    print_answer: bool = True,  # Either way, it is in the report, and its notes are printed.
) -> list[Comparison]:
    """All that `python -m babylm study` does. Prints the answer, and returns the comparison's rows.

    If a cell fails, the others still run and are compared, and then UserError is raised.
    """
    if not isinstance(folder, str | PathLike):
        raise UserError(f"folder is {folder!r}. Give the path of the study's folder.")
    shared = settings or {}
    if corpus and isinstance(shared, Mapping):
        shared = {**shared, "data.corpus": corpus}
    asked = Plan(
        Path(folder).expanduser(),
        recipe,
        settings=_with_values(shared, lambda value: value),
        conditions=_with_values(conditions, lambda own: {} if own is None else own),
        seeds=seeds,
        first_seed=first_seed,
        tasks=_as_list([tasks] if isinstance(tasks, str) else tasks),
        stage=stage,
        scoring=scoring,
        limit=limit,
        task_limits=_with_values(task_limits, lambda limit: limit),
        vary=_with_values(vary, _as_list),
        task_options=_with_values(task_options, lambda own: own),
    )
    if snapshots and not wrong_type(asked):
        asked = replace(
            asked,
            tasks=list(map(by_steps, asked.tasks)),
            task_limits={by_steps(task): n for task, n in asked.task_limits.items()},
            task_options={by_steps(task): own for task, own in asked.task_options.items()},
        )
    dropped = _as_list([drop] if isinstance(drop, str) else drop or [])
    if not isinstance(dropped, list):
        raise UserError(f"drop is {drop!r}. Give the names of conditions.")
    require_count("jobs", jobs, 1)
    require_count("cell", cell, 0)
    runs_every_cell = cell is None and not gather
    if retrain and not runs_every_cell:
        raise UserError("--retrain is for the whole study. Drop --gather or --cell.")

    saved, plan = _saved_and_merged(asked, dropped)
    checked = Checked(plan)
    if runs_every_cell or plan != saved:
        checked = check_plan(plan, choose_device(str(device)), runs_every_cell, retrain)
        plan = checked.plan
        _require_scorable(plan, checked.outdated, jobs or 1, changed=plan != saved)
        _save(checked, saved)
    elif gather:
        check_part(plan, None)
    if cell is not None and not dry_run:
        _run_one(plan, cell, str(device))
        return []
    failures = {}
    if not gather:
        to_do = tasks_to_do(plan)
        jobs = min(jobs or (1 if defined_outside(plan) else default_jobs(str(device))), len(to_do))
        _show(plan, to_do, checked.costs, jobs, dry_run)
        if dry_run:
            for name in defined_outside(plan)[:1]:
                notice(f"Warning: Slurm's jobs will not know {name}, which is not in babylm/.")
            notice(f'To run it on a Slurm cluster: bash "{write_script(plan)}"')
            return []
        failures = _run_cells(plan, list(to_do), jobs, str(device))
    return _answer(plan, failures, print_answer)


def _with_values(given: Any, convert: Callable[[Any], Any]) -> Any:
    """What is no mapping is passed on as it is, for the plan's own check to name."""
    if given is None:
        return {}
    return {key: convert(given[key]) for key in given} if isinstance(given, Mapping) else given


def _as_list(given: Any) -> Any:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else given


def _saved_and_merged(asked: Plan, drop: list[str]) -> tuple[Plan | None, Plan]:
    saved = saved_plan(asked.folder)
    if saved is None:
        clash = [name for name in (*STUDYS_FILES, "config.json") if (asked.folder / name).exists()]
        has_lost_its_plan = any(asked.folder.glob("logs/*-seed-*.log"))
        if clash and not has_lost_its_plan:
            raise UserError(f"{asked.folder} has a {clash[0]} of its own. Choose another folder.")
    plan = merged(saved, asked, drop)
    _require_inputs_elsewhere(plan)
    return saved, plan


def _require_scorable(plan: Plan, outdated: list[Cell], jobs: int, changed: bool) -> None:
    for cell in plan.cells():
        if changed and is_emptied(plan, cell) and cell not in outdated:
            unscored = [task for task in plan.tasks if not saved_rows(plan, cell, task)]
            if unscored:
                raise UserError(
                    f"The checkpoints of {cell} are gone, so it cannot be scored on "
                    f"{unscored[0]} as this command asks. Keep the tests as they were, or "
                    "start a study in another folder."
                )
    if jobs > 1 and (outside := defined_outside(plan)) and not workers_know(plan):
        raise UserError(
            f"{outside[0]} is defined in this script or notebook, so the processes of --jobs would "
            "not know it. Move it into babylm/, or use one job."
        )


def _save(checked: Checked, before: Plan | None) -> None:
    """A plan that was refused never gets here, and so leaves nothing behind."""
    plan = checked.plan
    with FileLock(plan.folder / ".lock"):
        if saved_plan(plan.folder) not in (before, plan):
            raise UserError("Another command has just changed the study's plan. Give yours again.")
        for cell in checked.outdated:
            names = (f"{cell.condition}-seed-{cell.seed}-{n}" for n in count(1))
            places = (plan.folder / "set-aside" / name for name in names)
            place = next(place for place in places if not place.exists())
            place.parent.mkdir(exist_ok=True)
            run_of(plan, cell).path.rename(place)
            notice(f"{cell} will be trained again. Its old run is now {place}.")
        plan.save()


def _answer(plan: Plan, failures: dict[Cell, str], printed: bool) -> list[Comparison]:
    with FileLock(plan.folder / ".lock"):
        answer = gather_study(plan, failures)
    for note in answer.notes:
        notice(note)
    if printed:
        print(f"\n{table(answer.table[0], answer.table[1:], left=2)}\n\n{answer.sentence}")
    if answer.missing:
        names = ", ".join(map(str, answer.missing))
        raise IncompleteStudy(
            f"The comparison lacks {names}. Fix the cause, and run the study again.",
            answer.comparison,
        )
    if answer.unwritten:
        raise IncompleteStudy(f"The report was not written: {answer.unwritten}", answer.comparison)
    return answer.comparison


def _require_inputs_elsewhere(plan: Plan) -> None:
    ours = {(plan.folder / name).resolve() for name in STUDYS_FILES}
    named = [task.partition("=")[2] for task in plan.tasks]
    named += [
        str(own.get(key)) for own in (plan.settings, *plan.conditions.values()) for key in PATHS
    ]
    for name in named:
        if Path(name).resolve() in ours:
            raise UserError(
                f"The study would write its own {Path(name).name} over {name}. Move it."
            )


def _run_one(plan: Plan, number: int, device: str) -> None:
    cells = plan.cells()
    if number >= len(cells):
        raise UserError(f"There is no cell {number}. Choose from 0 to {len(cells) - 1}.")
    check_part(plan, cells[number])
    if cause := run_cell(plan, cells[number], device):
        raise UserError(f"{cells[number]} failed: {cause}")
    notice(f'{cells[number]} is done. To compare: python -m babylm study "{plan.folder}" --gather')


def _show(
    plan: Plan, to_do: dict[Cell, list[str]], costs: dict[str, Cost], jobs: int, dry_run: bool
) -> None:
    rows = [[n, *cell, "to do" if cell in to_do else "done"] for n, cell in enumerate(plan.cells())]
    (print if dry_run else notice)(table(["cell", "condition", "seed", ""], rows))
    options = {"stage": plan.stage, "scoring": plan.scoring, "limit": plan.limit}
    given = "".join(f", --{name} {value}" for name, value in options.items() if value is not None)
    given += "".join(f", --limit {task}={limit}" for task, limit in plan.task_limits.items())
    notice(f"Tasks: {', '.join(plan.tasks)}{given}.")

    timed = {cell: tasks for cell, tasks in to_do.items() if cell.condition in costs}
    trained = [c for c in plan.cells() if c.condition in costs and has_its_stages(plan, c)]
    have = {(cell.seed, key) for cell in trained for key in costs[cell.condition].stages}
    stages = {
        (cell.seed, key): seconds
        for cell in timed
        if cell not in trained
        for key, seconds in costs[cell.condition].stages.items()
        if (cell.seed, key) not in have
    }
    testing = sum(
        costs[cell.condition].preparing + sum(costs[cell.condition].tests[task] for task in tasks)
        for cell, tasks in timed.items()
    )
    side_by_side = max(1, jobs / torch.get_num_threads())  # The timing used all the threads.
    training, testing = sum(stages.values()) / side_by_side, testing / side_by_side
    notice(
        f"{len(to_do)} of {len(rows)} cells are to do: about {duration(training)} of training, "
        f"and {duration(training + testing)} with their tests. Their logs go to "
        f"{plan.folder / 'logs'}."
    )


def _run_cells(plan: Plan, cells: list[Cell], jobs: int, device: str) -> dict[Cell, str]:
    def in_a_row() -> Generator[Finished, None, None]:
        yield from ((cell, run_cell(plan, cell, device)) for cell in cells)

    if jobs > 1:  # Cells of one seed may wait for each other's stages, so take several seeds.
        order = list(plan.conditions)
        cells = sorted(cells, key=lambda c: (c.seed // jobs, order.index(c.condition), c.seed))
    try:
        import_extra("scipy.stats", "stats")
    except UserError as error:
        notice(f"Warning: the cells will run, but cannot be compared yet. {error}")
    failures = {}
    began = time.monotonic()
    outcomes = run_side_by_side(plan, cells, jobs, device) if jobs > 1 else in_a_row()
    try:
        with closing(outcomes):
            for done, (cell, cause) in enumerate(outcomes, 1):
                if cause:
                    failures[cell] = cause
                outcome = f"failed: {cause}" if cause else "is done"
                elapsed = duration(time.monotonic() - began)
                notice(f"[{done}/{len(cells)}, after {elapsed}] {cell} {outcome}")
    except KeyboardInterrupt:
        notice(f'Stopped. What is done is kept. To go on: python -m babylm study "{plan.folder}"')
        raise
    return failures
