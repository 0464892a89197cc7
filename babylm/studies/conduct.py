"""A study from start to end: check the plan, run the cells that are left, and gather the answer."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path

import torch

from babylm.hardware import choose_device
from babylm.messages import UserError, duration, import_extra, notice
from babylm.outputs import STUDYS_FILES
from babylm.runs.code import notice_edits_since_import
from babylm.runs.lock import in_turn
from babylm.settings import require_count
from babylm.studies.cell import finished_rows, has_its_stages, is_emptied, run_cell
from babylm.studies.check import changes_to, check_plan, defined_outside
from babylm.studies.cost import Cost
from babylm.studies.facts import made_by_other_code, other_code_warning
from babylm.studies.gather import Answer, gather_study
from babylm.studies.kept import gather_rows, require_scored_anew, set_aside
from babylm.studies.merge import merged
from babylm.studies.plan import Cell, Plan, saved_plan
from babylm.studies.slurm import write_script
from babylm.studies.workers import Finished, run_side_by_side, workers_know
from babylm.tables import table
from babylm.training.choose import PATHS


def conduct(
    asked: Plan,
    jobs: int,
    cell: int | None,
    dry_run: bool,
    gather: bool,
    device: str,
    drop: Sequence[str] = (),
    retrain: bool = False,
) -> Answer | None:
    """None after a dry run, or after one cell: those compare nothing."""
    require_count("jobs", jobs, 1)
    require_count("cell", cell, 0)
    if retrain and (gather or cell is not None):
        raise UserError("--retrain is for the whole study. Drop --gather or --cell.")
    notice_edits_since_import()
    whole = cell is None and not gather
    elsewhere = jobs > 1
    plan, costs = _settle(asked, drop, choose_device(device), whole, gather, elsewhere, retrain)
    if cell is not None and not dry_run:
        _run_one(plan, cell, device)
        return None

    failures = {}
    if not gather:
        outdated = made_by_other_code(plan)
        for each in outdated if retrain else ():
            set_aside(plan, each)
        if outdated and not retrain:
            notice(other_code_warning(plan, outdated))
        to_do = _tasks_to_do(plan)
        jobs = min(jobs, len(to_do))
        _show(plan, to_do, costs, jobs, dry_run)
        if dry_run:
            if outside := defined_outside(plan):
                notice(
                    f"Warning: Slurm's jobs will not know {outside[0]}, which is not in babylm/."
                )
            notice(f'To run it on a Slurm cluster: bash "{write_script(plan)}"')
            return None
        try:
            import_extra("scipy.stats", "stats")
        except UserError as error:
            notice(f"Warning: the cells will run, but cannot be compared yet. {error}")
        failures = _run_cells(plan, list(to_do), jobs, device)
    with in_turn(plan.folder / ".lock"):
        return gather_study(plan, failures)


def _tasks_to_do(plan: Plan) -> dict[Cell, set[str]]:
    """A finished cell whose checkpoints were deleted to save room has nothing left to do."""
    gathered = gather_rows(plan)
    to_do = {}
    for cell, rows in gathered.rows.items():
        rows_stand = is_emptied(plan, cell) or cell not in gathered.unchecked
        done = rows if rows_stand else finished_rows(plan, cell)
        if tasks := set(plan.tasks) - done.keys():
            to_do[cell] = tasks
    return to_do


def _settle(
    asked: Plan,
    drop: Sequence[str],
    device: torch.device,
    whole: bool,
    gather: bool,
    elsewhere: bool,
    retrain: bool,
) -> tuple[Plan, dict[str, Cost]]:
    """The plan, checked and saved. One that is refused leaves nothing behind."""
    saved = saved_plan(asked.folder)
    if saved is None:
        clash = [name for name in (*STUDYS_FILES, "config.json") if (asked.folder / name).exists()]
        has_lost_its_plan = any(asked.folder.glob("logs/*-seed-*.log"))
        if clash and not has_lost_its_plan:
            raise UserError(f"{asked.folder} has a {clash[0]} of its own. Choose another folder.")
    plan = merged(saved, asked, drop)
    _require_inputs_elsewhere(plan)
    if saved:
        require_scored_anew(saved, plan, gather)
    costs: dict[str, Cost] = {}
    unchanged = saved is not None and plan == merged(saved, Plan(asked.folder), drop)
    if whole or not (unchanged and plan.conditions.keys() <= plan.checked.keys()):
        plan, costs = check_plan(plan, device, timed=whole, retrain=retrain)
    elif not drop:
        return plan, costs
    if elsewhere and (outside := defined_outside(plan)) and not workers_know(plan):
        raise UserError(
            f"{outside[0]} is defined in this script or notebook, so the processes of --jobs would "
            "not know it. Move it into babylm/, or use one job."
        )
    with in_turn(asked.folder / ".lock"):
        if saved_plan(asked.folder) in (saved, plan):
            for cell in plan.cells() if saved else ():
                before = saved.checked.get(cell.condition) if saved else None
                if before and changes_to(before, plan.checked[cell.condition]):
                    set_aside(plan, cell)  # Its condition has been mended.
            plan.save()
            return plan, costs
    # Another command has changed the plan meanwhile.
    return _settle(asked, drop, device, whole, gather, elsewhere, retrain)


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
    if cause := run_cell(plan, cells[number], device):
        raise UserError(f"{cells[number]} failed: {cause}")
    notice(f'{cells[number]} is done. To compare: python -m babylm study "{plan.folder}" --gather')


def _show(
    plan: Plan, to_do: dict[Cell, set[str]], costs: dict[str, Cost], jobs: int, dry_run: bool
) -> None:
    rows = [[n, *cell, "to do" if cell in to_do else "done"] for n, cell in enumerate(plan.cells())]
    (print if dry_run else notice)(table(["cell", "condition", "seed", ""], rows))
    options = {"stage": plan.stage, "scoring": plan.scoring, "limit": plan.limit}
    given = "".join(f", --{name} {value}" for name, value in options.items() if value is not None)
    given += "".join(f", --limit {task}={limit}" for task, limit in plan.task_limits.items())
    notice(f"Tasks: {', '.join(plan.tasks)}{given}.")

    trained = [cell for cell in plan.cells() if has_its_stages(plan, cell)]
    have = {(cell.seed, key) for cell in trained for key in costs[cell.condition].stages}
    stages = {
        (cell.seed, key): seconds
        for cell in to_do
        for key, seconds in costs[cell.condition].stages.items()
        if (cell.seed, key) not in have
    }
    testing = sum(
        costs[cell.condition].preparing + sum(costs[cell.condition].tests[task] for task in tasks)
        for cell, tasks in to_do.items()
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
    failures = {}
    began = time.monotonic()
    outcomes = run_side_by_side(plan, cells, jobs, device) if jobs > 1 else in_a_row()
    try:
        with closing(outcomes):
            for count, (cell, cause) in enumerate(outcomes, 1):
                if cause:
                    failures[cell] = cause
                outcome = f"failed: {cause}" if cause else "is done"
                elapsed = duration(time.monotonic() - began)
                notice(f"[{count}/{len(cells)}, after {elapsed}] {cell} {outcome}")
    except KeyboardInterrupt:
        notice(f'Stopped. What is done is kept. To go on: python -m babylm study "{plan.folder}"')
        raise
    return failures
