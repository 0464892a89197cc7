"""One cell: an ordinary run, trained and then tested. What is done already is not done again."""

import json
import traceback
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from babylm.config import Config
from babylm.data.stages import Text
from babylm.evaluation.request import Request
from babylm.evaluation.runner import run_task
from babylm.files import File, digest_of, write_text
from babylm.formats import upgrade
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks to TASKS)
from babylm.lab.companions import save_companions, save_samples
from babylm.lab.studies.plan import Cell, Plan
from babylm.lab.studies.sharing import train_with_sharing
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.lock import locked
from babylm.settings import flatten
from babylm.training.launch import begin, require_new
from babylm.training.start import MAY_CHANGE, start_again, start_new
from babylm.training.summaries import print_plan


def run_cell(plan: Plan, cell: Cell, device: str) -> str | None:
    """Returns why it failed, if it did. All that it prints goes to its log."""
    with FileLock(plan.log_path(cell, ".lock")), plan.log_path(cell).open("a", 1, "utf-8") as log:
        plan.log_path(cell, ".failed").unlink(missing_ok=True)
        try:
            with redirect_stdout(log), redirect_stderr(log):
                if not is_trained(plan, cell):
                    train_cell(plan, cell, choose_device(device))
                _test_cell(plan, cell, choose_device(device))
            return None
        except Exception as error:  # Whatever it is, the other cells go on.
            traceback.print_exc(file=log)
            cause = str(error)
            if not isinstance(error, UserError):
                cause = f"{type(error).__name__}: {error}"
            with suppress(OSError):
                write_text(plan.log_path(cell, ".failed"), cause)
            return cause


def start_cell(plan: Plan, cell: Cell) -> tuple[Checkpoint, Text]:
    """Its untrained model and its text, as today's code makes them."""
    config, earlier = plan.config_of(cell)
    return upgrade("start", config, earlier) if earlier else start_new(config)


def train_cell(plan: Plan, cell: Cell, device: torch.device) -> None:
    run = run_of(plan, cell)
    with locked(run.path):
        if run.exists():
            settings = flatten(plan.config_of(cell)[0])
            del settings["training.objectives"]  # The run has added those that the code adds.
            state, text = start_again(run, settings)
        else:
            require_new(run)
            state, text = start_cell(plan, cell)
        hardware = Hardware(device, choose_precision(device, state.config.training.precision))
        last_stage = plan.stages(cell.condition)[-1]
        print_plan(state, text, hardware, last_stage, notice)
        begin(run, state, text, hardware, ["babylm", "study", str(plan.folder)])
        train_with_sharing(run, state, text.stages, hardware, last_stage, plan.folder / ".shared")
    if not is_trained(plan, cell):
        raise UserError(f"{run.path} holds another run, or has lost a stage. Remove it.")


def _test_cell(plan: Plan, cell: Cell, device: torch.device) -> None:
    run = run_of(plan, cell)
    request = Request.of_run(run, plan.stages(cell.condition), device)
    is_shown = cell.seed == plan.cells()[0].seed  # The report shows it beside the n-grams.
    for task in plan.tasks:
        kind, request = task.partition("=")[0], as_planned(plan, task, request)
        outcome = run_task(kind, request, run.results, reuse=True)
        if outcome.unsaved:
            raise outcome.unsaved
        if is_shown:
            save_companions(kind, request, outcome, run.results)
    if is_shown and run.config().next_token.share:
        for stage in run.stages():
            save_samples(run.load(stage, device), run.results)


def as_planned(plan: Plan, task: str, request: Request) -> Request:
    """The request, with the data, scoring, limit and options that the plan gives the task."""
    return replace(
        request,
        data=task.partition("=")[2] or None,
        scoring=plan.scoring,
        limit=plan.limit_of(task),
        settings=plan.options_of(task),
    )


def run_of(plan: Plan, cell: Cell) -> Run:
    return Run(plan.folder / str(cell))


def has_its_stages(plan: Plan, cell: Cell) -> bool:
    run = run_of(plan, cell)
    is_known = cell.condition in plan.checked and run.exists()
    return is_known and set(plan.stages(cell.condition)) <= set(run.stages())


def is_emptied(plan: Plan, cell: Cell) -> bool:
    """Were its checkpoints deleted, to save room?"""
    run = run_of(plan, cell)
    has_trained = any(row["step"] for row in run.metrics())
    return has_trained and not any(run.path.glob("*.pt"))


def is_trained(plan: Plan, cell: Cell) -> bool:
    if not has_its_stages(plan, cell):
        return False
    run, checked = run_of(plan, cell), plan.checked[cell.condition]
    wanted = checked["settings"] | {"seed": cell.seed, "training.objectives": checked["objectives"]}
    actual = settings_as_json(run.config())
    same_settings = all(actual[key] == wanted[key] for key in wanted if key not in MAY_CHANGE)
    return same_settings and run.meta().get("data_digest") == checked["corpus"]


def settings_as_json(config: Config) -> dict[str, Any]:
    return json.loads(json.dumps(flatten(config)))


def file_digest(path: str) -> str:
    return digest_of([File.at(Path(path), "")])[:16]
