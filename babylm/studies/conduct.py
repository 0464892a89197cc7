"""A study from start to end: check the plan, run the cells that are left, and gather the answer."""

import time
from collections.abc import Generator
from contextlib import closing

import torch

from babylm.hardware import choose_device
from babylm.messages import UserError, duration, import_extra, notice
from babylm.runs.lock import in_turn
from babylm.settings import require_count
from babylm.studies.cell import finished_rows, has_its_stages, run_cell
from babylm.studies.check import check_plan
from babylm.studies.gather import Answer, gather_study
from babylm.studies.plan import Cell, Plan, merged, saved_plan
from babylm.studies.slurm import write_script
from babylm.studies.workers import Finished, run_side_by_side
from babylm.tables import table


def conduct(
    asked: Plan, jobs: int, cell: int | None, dry_run: bool, gather: bool, device: str
) -> Answer | None:
    """None after a dry run, or after one cell: those compare nothing."""
    require_count("jobs", jobs, 1)
    require_count("cell", cell, 0)
    plan, seconds = _settle(asked, choose_device(device), whole=cell is None and not gather)
    cells = plan.cells()
    if cell is not None and not dry_run:
        if cell >= len(cells):
            raise UserError(f"There is no cell {cell}. Choose from 0 to {len(cells) - 1}.")
        if cause := run_cell(plan, cells[cell], device):
            raise UserError(f"{cells[cell]} failed: {cause}")
        notice(
            f'{cells[cell]} is done. To compare: python -m babylm study "{plan.folder}" --gather'
        )
        return None

    failures = {}
    if not gather:
        to_do = [c for c in cells if len(finished_rows(plan, c)) < len(plan.tasks)]
        jobs = min(jobs, len(to_do))
        training = sum(seconds.get(c.condition, 0) for c in to_do if not has_its_stages(plan, c))
        _show(plan, to_do, training, jobs, dry_run)
        if dry_run:
            notice(f'To run it on a Slurm cluster: bash "{write_script(plan)}"')
            return None
        try:
            import_extra("scipy.stats", "stats")
        except UserError as error:
            notice(f"Warning: the cells will run, but cannot be compared yet. {error}")
        failures = _run_cells(plan, to_do, jobs, device)
    with in_turn(plan.folder / ".lock"):
        return gather_study(plan, failures)


def _settle(asked: Plan, device: torch.device, whole: bool) -> tuple[Plan, dict[str, float]]:
    """The plan, checked and saved. One that is refused leaves nothing behind."""
    saved = saved_plan(asked.folder)
    if saved is None:
        ours = ("results.csv", "comparison.csv", "report.html", "config.json")
        clash = [name for name in ours if (asked.folder / name).exists()]
        if clash and not (asked.folder / "logs").is_dir():
            raise UserError(f"{asked.folder} has a {clash[0]} of its own. Choose another folder.")
    plan = merged(saved, asked)
    if plan == saved and not whole:
        return plan, {}
    plan, seconds = check_plan(plan, device, timed=whole)
    with in_turn(asked.folder / ".lock"):
        if saved_plan(asked.folder) in (saved, plan):
            plan.save()
            return plan, seconds
    return _settle(asked, device, whole)  # another command changed the plan meanwhile


def _show(plan: Plan, to_do: list[Cell], seconds: float, jobs: int, dry_run: bool) -> None:
    rows = [[n, *cell, "to do" if cell in to_do else "done"] for n, cell in enumerate(plan.cells())]
    (print if dry_run else notice)(table(["cell", "condition", "seed", ""], rows))
    options = {"stage": plan.stage, "scoring": plan.scoring, "limit": plan.limit}
    given = "".join(f", --{name} {value}" for name, value in options.items() if value is not None)
    given += "".join(f", --limit {task}={limit}" for task, limit in plan.task_limits.items())
    notice(f"Tasks: {', '.join(plan.tasks)}{given}.")
    side_by_side = max(1, jobs / torch.get_num_threads())  # the steps were timed on all threads
    notice(
        f"{len(to_do)} of {len(rows)} cells are to do: about {duration(seconds / side_by_side)} of "
        f"training, and then their tests. Their logs go to {plan.folder / 'logs'}."
    )


def _run_cells(plan: Plan, cells: list[Cell], jobs: int, device: str) -> dict[Cell, str]:
    def in_a_row() -> Generator[Finished, None, None]:
        yield from ((cell, run_cell(plan, cell, device)) for cell in cells)

    failures, began = dict[Cell, str](), time.monotonic()
    with closing(
        run_side_by_side(plan, cells, jobs, device) if jobs > 1 else in_a_row()
    ) as finished:
        for count, (cell, cause) in enumerate(finished, 1):
            failures |= {cell: cause} if cause else {}
            left = (time.monotonic() - began) / max(count, jobs) * (len(cells) - count)
            outcome = f"failed: {cause}" if cause else "is done."
            notice(
                f"[{count}/{len(cells)}] {cell} {outcome}"
                + f" About {duration(left)} to go." * bool(left)
            )
    return failures
