"""Training and testing one *cell*: one condition with one seed, which is an ordinary run."""

import hashlib
import json
import os
import traceback
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from babylm.config import Config, DataConfig
from babylm.data.prepare import Text
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import run_task
from babylm.files import File, digest_of, write_text
from babylm.formats import upgrade
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks to TASKS)
from babylm.lab.report_extras import save_report_extras, save_samples
from babylm.lab.studies.plan import Cell, Plan
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint, config_to_json
from babylm.runs.folder import Run, locked
from babylm.runs.trained import weights_name
from babylm.seeds import generator
from babylm.settings import flatten, override
from babylm.training.optimizer import learning_rate_factor
from babylm.training.registry import make_objectives
from babylm.training.start import MAY_CHANGE, begin, require_new, start_again, start_new
from babylm.training.summaries import print_plan
from babylm.training.trainer import takes_snapshot, train_stages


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
            save_report_extras(kind, request, outcome, run.results)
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


# Training a stage once, for all the cells that are the same up to its end.
#
# Each stage gets a key: a digest of the starting weights, the settings, the hardware, and every
# example and learning rate up to the stage's end. The settings of `data` are not in it, since all
# that they do shows in the examples. Two cells with one key must reach the same weights, so the
# second copies the first one's stage, and resumes it. A small note for each key says who has it.


def train_with_sharing(
    run: Run,
    state: Checkpoint,
    stages: list[Stage],
    hardware: Hardware,
    last_stage: int,
    notes: Path,
) -> None:
    train_stages(run, state, stages, hardware, last_stage=0)
    used = {launch["hardware"] for launch in run.meta()["launches"]}
    if len(used) > 1 or state.edited or 0 not in run.stages():  # This run is like no other.
        train_stages(run, state, stages, hardware, last_stage=last_stage)
        return

    wanted = [stage for stage in stages if stage.number <= last_stage]
    untrained = replace(
        state, weights=Checkpoint.load(run.stage_path(0)).weights, averaged_weights=None
    )
    for number, key in stage_keys(untrained, wanted, hardware).items():
        if state.has_finished(number):
            continue
        note = notes / f"{key}.json"
        with FileLock(note.with_suffix(".lock")):  # While one cell trains it, any other waits.
            state = _copy_stage(note, number, run, state) or state
            train_stages(run, state, stages, hardware, last_stage=number)
            ours = {"run": os.path.relpath(run.path, notes), "weights": weights_name(state)}
            write_text(note, json.dumps(ours))


def _copy_stage(note: Path, number: int, run: Run, state: Checkpoint) -> Checkpoint | None:
    """Copy a stage that another cell has trained. All that is left is to validate and save it."""
    try:
        said = json.loads(note.read_bytes())
        other = Run(note.parent / said["run"])
        end = Checkpoint.load(other.stage_path(number))
        own_steps = range(end.step - end.stage_step + 1, end.step + 1)
        steps = [step for step in own_steps if takes_snapshot(end.config.training, step)]
        snapshots = [Checkpoint.load(other.path / f"snapshots/step-{n}.pt") for n in steps]
    except (OSError, ValueError, KeyError, UserError):  # No cell has it, or its files are gone.
        return None
    if weights_name(end) != said["weights"]:
        return None

    def as_ours(theirs: Checkpoint) -> Checkpoint:
        metrics = [row for row in state.metrics if row["stage"] < number]
        metrics += [r for r in theirs.metrics if r["stage"] == number and r["event"] == "train"]
        ours = replace(theirs, config=state.config, metrics=metrics, finished=False)
        return replace(
            ours, text_digest=state.text_digest, speech=state.speech, earlier=state.earlier
        )

    for snapshot in snapshots:
        run.save_snapshot(as_ours(snapshot))
    notice(f"Stage {number} is copied from {other.path.resolve()}, which is the same so far.")
    return as_ours(end)


def stage_keys(untrained: Checkpoint, stages: list[Stage], hardware: Hardware) -> dict[int, str]:
    config = override(Config(), flatten(replace(untrained.config, data=DataConfig())))
    start = config_to_json(config), weights_name(untrained), str(hardware)
    digest = hashlib.sha256(repr(start).encode())
    keys = {}
    for stage in stages:
        for part in _what_it_trains_on(stage, untrained.config, untrained.tokenizer):
            digest.update(part)
        keys[stage.number] = digest.hexdigest()[:24]
    return keys


def _what_it_trains_on(stage: Stage, config: Config, tokenizer: Tokenizer) -> Iterator[bytes]:
    objectives = make_objectives(config, stage, tokenizer)
    for step in range(stage.steps):
        yield repr(
            (stage.number, step, learning_rate_factor(stage, step, config.training))
        ).encode()
        for name, objective in objectives.items():
            examples = objective.examples(step, generator(config.seed, stage.number, step, name))
            yield repr((name, objective.weight(), examples.causal, len(examples.ids))).encode()
            yield from (a.tobytes() for a in (examples.ids, examples.lengths, examples.labels))
