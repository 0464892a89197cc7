"""One cell: an ordinary run, trained and then tested. What is done already is not done again."""

import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace

import torch

from babylm.evaluation.request import Request
from babylm.evaluation.runner import run_task, saved_rows
from babylm.files import write_text
from babylm.hardware import choose_device
from babylm.messages import Stopped, UserError
from babylm.runs.folder import Run
from babylm.runs.lock import in_turn
from babylm.runs.results import Row
from babylm.runs.store import Store
from babylm.studies.check import settings_as_json
from babylm.studies.plan import Cell, Plan
from babylm.training.launch import launch_training


def run_cell(plan: Plan, cell: Cell, device: str) -> str | None:
    """Returns why it failed, if it did. All that it prints goes to its log."""
    with in_turn(plan.log_path(cell, ".lock")), plan.log_path(cell).open("a", 1, "utf-8") as log:
        plan.log_path(cell, ".failed").unlink(missing_ok=True)
        try:
            with redirect_stdout(log), redirect_stderr(log):
                _train_and_test(plan, cell, device)
            return None
        except Exception as error:  # whatever it is, the other cells go on
            traceback.print_exc(file=log)
            cause = (
                str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
            )
            with suppress(OSError):
                write_text(plan.log_path(cell, ".failed"), cause)
            return cause


def _train_and_test(plan: Plan, cell: Cell, device: str) -> None:
    if not _is_trained(plan, cell):
        ending = launch_training(plan.training_request(cell, device))
        if ending and ending.signal:
            raise Stopped(ending.signal)
        if not _is_trained(plan, cell):
            raise UserError(
                f"{plan.folder / str(cell)} holds another run, or has lost a stage. Remove it."
            )
    for task, request in _requests(plan, cell, choose_device(device)).items():
        assert request.run
        if unsaved := run_task(task.partition("=")[0], request, Store.of(request.run)).unsaved:
            raise unsaved


def has_its_stages(plan: Plan, cell: Cell) -> bool:
    run = Run(plan.folder / str(cell))
    return run.exists() and set(plan.stages(cell.condition)) <= set(run.stages())


def _is_trained(plan: Plan, cell: Cell) -> bool:
    run, checked = Run(plan.folder / str(cell)), plan.checked[cell.condition]
    if not has_its_stages(plan, cell):
        return False
    wanted = checked["settings"] | {"seed": cell.seed, "training.objectives": checked["objectives"]}
    same_corpus = run.meta().get("data_digest") == checked["corpus"]
    return same_corpus and wanted.items() <= settings_as_json(run.config()).items()


def _requests(plan: Plan, cell: Cell, device: torch.device) -> dict[str, Request]:
    base = Request.of_run(Run(plan.folder / str(cell)), plan.stages(cell.condition), device)
    base = replace(base, scoring=plan.scoring)
    return {
        task: replace(base, data=task.partition("=")[2] or None, limit=plan.limit_of(task))
        for task in plan.tasks
    }


def finished_rows(plan: Plan, cell: Cell) -> dict[str, list[Row]]:
    """For each task that the cell's store has in full, from its present weights."""
    store, found = Store.of(Run(plan.folder / str(cell))), {}
    with suppress(UserError):  # a damaged checkpoint, which running the cell will name
        requests = _requests(plan, cell, torch.device("cpu")) if _is_trained(plan, cell) else {}
        for task, request in requests.items():
            if (rows := saved_rows(task.partition("=")[0], request, store)) is not None:
                found[task] = rows
    return found
