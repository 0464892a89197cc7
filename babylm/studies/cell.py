"""One cell: an ordinary run, trained and then tested. What is done already is not done again."""

import json
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from babylm.config import Config
from babylm.evaluation.heard import Heard
from babylm.evaluation.request import Request
from babylm.evaluation.runner import run_task, saved_rows
from babylm.files import File, digest_of, write_text
from babylm.hardware import choose_device
from babylm.messages import Stopped, UserError
from babylm.runs.folder import Run
from babylm.runs.lock import in_turn
from babylm.runs.results import Row
from babylm.runs.store import Store
from babylm.settings import flatten
from babylm.studies.plan import Cell, Plan
from babylm.training.launch import launch_training
from babylm.training.start import Start

# These say where files lie. The files' content is compared instead, so that they may move.
PLACES = ("data.corpus", "data.add", "data.mix")


def run_cell(plan: Plan, cell: Cell, device: str) -> str | None:
    """Returns why it failed, if it did. All that it prints goes to its log."""
    with in_turn(plan.log_path(cell, ".lock")), plan.log_path(cell).open("a", 1, "utf-8") as log:
        plan.log_path(cell, ".failed").unlink(missing_ok=True)
        try:
            with redirect_stdout(log), redirect_stderr(log):
                _train_and_test(plan, cell, device)
            return None
        except Exception as error:  # Whatever it is, the other cells go on.
            traceback.print_exc(file=log)
            cause = str(error)
            if not isinstance(error, UserError):
                cause = f"{type(error).__name__}: {error}"
            with suppress(OSError):
                write_text(plan.log_path(cell, ".failed"), cause)
            return cause


def _train_and_test(plan: Plan, cell: Cell, device: str) -> None:
    heard = None
    if not is_trained(plan, cell):
        checked = plan.checked[cell.condition]
        source = checked["settings"]["init_from"]
        if "init_from" in checked and checked["init_from"] != file_digest(source):
            raise UserError(f"{source} has changed since the study began. Restore it.")
        ending = launch_training(plan.training_request(cell, device))
        if ending and ending.signal:
            raise Stopped(ending.signal)
        if not (ending and is_trained(plan, cell)):
            raise UserError(
                f"{plan.folder / str(cell)} holds another run, or has lost a stage. Remove it."
            )
        heard = heard_by(ending.start)
    for task, request in requests(plan, cell, choose_device(device)).items():
        assert request.run
        if heard:
            request.memo["heard"] = heard
        outcome = run_task(task.partition("=")[0], request, Store.of(request.run))
        if outcome.unsaved:
            raise outcome.unsaved
        heard = request.memo.get("heard")


def heard_by(start: Start) -> Heard:
    untrained = start.checkpoint
    return Heard(start.stages, untrained.tokenizer, start.data, config=untrained.config)


def run_of(plan: Plan, cell: Cell) -> Run:
    return Run(plan.folder / str(cell))


def has_its_stages(plan: Plan, cell: Cell) -> bool:
    run = run_of(plan, cell)
    return run.exists() and set(plan.stages(cell.condition)) <= set(run.stages())


def is_emptied(plan: Plan, cell: Cell) -> bool:
    """Were its checkpoints deleted, to save room?"""
    run = run_of(plan, cell)
    return run.exists() and not any(run.path.glob("*.pt"))


def is_trained(plan: Plan, cell: Cell) -> bool:
    if not has_its_stages(plan, cell):
        return False
    run, checked = run_of(plan, cell), plan.checked[cell.condition]
    wanted = checked["settings"] | {"seed": cell.seed, "training.objectives": checked["objectives"]}
    actual = settings_as_json(run.config())
    same_settings = all(actual[key] == wanted[key] for key in wanted if key not in PLACES)
    return same_settings and run.meta().get("data_digest") == checked["corpus"]


def as_planned(plan: Plan, task: str, request: Request) -> Request:
    """The request, with the data, scoring, limit and options that the plan gives the task."""
    return replace(
        request,
        data=task.partition("=")[2] or None,
        scoring=plan.scoring,
        limit=plan.limit_of(task),
        settings=plan.options_of(task),
        memo={},
    )


def requests(plan: Plan, cell: Cell, device: torch.device) -> dict[str, Request]:
    base = Request.of_run(run_of(plan, cell), plan.stages(cell.condition), device)
    return {task: as_planned(plan, task, base) for task in plan.tasks}


def finished_rows(plan: Plan, cell: Cell) -> dict[str, list[Row]]:
    """For each task that the cell's store has in full, from its present weights and our code."""
    found = {}
    with suppress(UserError):  # Running the cell will name a damaged checkpoint.
        asked = requests(plan, cell, torch.device("cpu")) if is_trained(plan, cell) else {}
        for task, request in asked.items():
            rows = saved_rows(task.partition("=")[0], request, Store.of(run_of(plan, cell)))
            if rows is not None:
                found[task] = rows
    return found


def settings_as_json(config: Config) -> dict[str, Any]:
    return json.loads(json.dumps(flatten(config)))


def file_digest(path: str) -> str:
    return digest_of([File.at(Path(path), "")])[:16]
