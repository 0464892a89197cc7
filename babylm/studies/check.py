"""Trying a whole plan before anything trains, so that no mistake waits for the last cell."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, suppress
from dataclasses import replace
from io import StringIO
from typing import Any

import torch

from babylm.config import Config, check
from babylm.data.downloads import locate
from babylm.data.removal import removal_pattern
from babylm.data.stages import Stage
from babylm.evaluation.balanced import BALANCED
from babylm.evaluation.request import Request
from babylm.evaluation.runner import require_task, run_task
from babylm.evaluation.tasks import task_named
from babylm.messages import UserError, notice
from babylm.runs.code import name_files, outside_code
from babylm.runs.trained import Trained
from babylm.studies.cell import (
    PLACES,
    as_planned,
    file_digest,
    has_its_stages,
    heard_by,
    settings_as_json,
)
from babylm.studies.cost import Cost, Stopwatch
from babylm.studies.facts import made_by_other_code
from babylm.studies.kept import has_results
from babylm.studies.plan import Cell, Plan
from babylm.training.choose import config_for, settings_without_effect
from babylm.training.start import Start, registered_parts, start_fresh


@contextmanager
def _in_condition(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"In the condition {name}: {error}") from None


def check_plan(
    plan: Plan, device: torch.device, timed: bool, retrain: bool = False
) -> tuple[Plan, dict[str, Cost]]:
    """The plan with what each condition comes to, and what one of its cells will cost."""
    configs = {}
    for name in plan.conditions:  # What is quick to check comes first.
        with _in_condition(name):
            configs[name] = check(config_for(plan.training_request(Cell(name, 0)), None))
            _require_unchanged(plan, name, {"settings": settings_as_json(configs[name])})
    _check_tasks(plan)

    checked, costs = dict(plan.checked), {}  # A dropped condition keeps its entry, as its folder.
    notes: dict[str, None] = {}
    stopwatch = Stopwatch(plan, device)
    for name, config in configs.items():
        with _in_condition(name):
            began = time.perf_counter()
            start = start_fresh(config)
            preparing = time.perf_counter() - began
            checked[name] = {
                "settings": settings_as_json(config),
                "objectives": list(start.checkpoint.config.training.objectives),
                "corpus": start.checkpoint.data_digest,
                "stages": [0, *(stage.number for stage in start.stages)],
            }
            if config.init_from:
                checked[name]["init_from"] = file_digest(config.init_from)
            _require_unchanged(plan, name, checked[name], retrain)
            if isinstance(plan.stage, int) and plan.stage not in checked[name]["stages"]:
                raise UserError(f"there is no stage {plan.stage}, only {checked[name]['stages']}.")
            _rehearse(plan, start, device)
            if timed:
                costs[name] = stopwatch.cost(start, _trained_stages(plan, start), preparing)
            notes |= dict.fromkeys(start.about["notes"])
            asked = plan.training_request(Cell(name, 0))
            notes |= dict.fromkeys(settings_without_effect(asked, config))
            if removal_pattern(config.data)[0]:
                notes |= dict.fromkeys(_about_removal(name, _trained_stages(plan, start)))
    for note in [*notes, *_stray_controls(configs)]:
        notice(note)
    return replace(plan, checked=checked), costs


def defined_outside(plan: Plan) -> list[str]:
    """What the plan uses that a script or a notebook has registered, and the package lacks."""
    parts = [task_named(task.partition("=")[0]).function for task in plan.tasks]
    for name in plan.conditions:
        parts += registered_parts(config_for(plan.training_request(Cell(name, 0)), None))
    return list(outside_code(parts))


def _check_tasks(plan: Plan) -> None:
    """This also fetches their data, so that no two cells fetch it at once."""
    for task, _, data in (task.partition("=") for task in plan.tasks):
        require_task(task)
        if not task_named(task).kept:
            raise UserError(
                f"{task} gives no score to compare. Run it on a cell, with evaluate.py."
            )
        for name in task_named(task).also_fetches:
            with suppress(UserError):  # The task goes on without it, and says so.
                locate(name)
        if (needed := data or task_named(task).data) and needed != BALANCED:
            path = locate(needed)
            if check_data := task_named(task).check_data:
                check_data(path)
        if task_named(task).needs_training and plan.stage == 0:
            raise UserError(f"{task} follows a run's training. Choose a later --stage.")


def _trained_stages(plan: Plan, start: Start) -> list[Stage]:
    return [s for s in start.stages if not isinstance(plan.stage, int) or s.number <= plan.stage]


def _about_removal(name: str, stages: list[Stage]) -> Iterator[str]:
    if any(stage.removed for stage in stages):
        lost = ", ".join(f"{stage.removed:,} in stage {stage.number}" for stage in stages)
        yield f"Utterances that {name} loses: {lost}."
    else:
        yield f"Warning: {name} loses no utterance in the stages that it trains. Raise --stage."
    if short := sum(stage.unmatched for stage in stages):
        yield f"Warning: {name} has too few other utterances to match, by {short:,}."


def _stray_controls(configs: dict[str, Config]) -> Iterator[str]:
    patterns = {name: removal_pattern(config.data) for name, config in configs.items()}
    removed = {pattern for pattern, control in patterns.values() if pattern and not control}
    for name, (pattern, control) in patterns.items():
        if removed and control and pattern not in removed:
            yield f"Warning: {name} is the control for {pattern}, which no condition removes."


def changes_to(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    changes = [
        f"{key} was {value} and is now {now['settings'].get(key)}"
        for key, value in before["settings"].items()
        if now["settings"].get(key) != value and key not in PLACES
    ]
    names = {"objectives": "objectives", "corpus": "corpus", "init_from": "init_from file"}
    for key, name in names.items():
        if key in now and key in before and now[key] != before[key]:
            changes.append(f"its {name} changed")
    return changes


def _require_unchanged(plan: Plan, name: str, now: dict[str, Any], retrain: bool = False) -> None:
    """A condition may be mended only while none of its cells has finished training."""
    if name not in plan.checked:
        return
    cells = [Cell(name, seed) for seed in range(plan.seeds or 0)]
    trained = any(has_its_stages(plan, cell) for cell in cells)
    tested = any((plan.folder / str(cell) / "results").is_dir() for cell in cells)
    tested = tested or has_results(plan, name)
    changes = changes_to(plan.checked[name], now) if trained or tested else []
    if changes == ["its corpus changed"]:  # What is compared is token ids, which our code makes.
        outdated = made_by_other_code(plan)
        edited = {file for cell in cells for file in outdated.get(cell, ())}
        if files := sorted(file for file in edited if file.startswith("data/")):
            if retrain:
                return
            raise UserError(
                f"its corpus now gives other tokens. Either its files have changed, or the edit to "
                f"{name_files(files)} does that. Undo it, or add --retrain to train again."
            )
    if changes:
        raise UserError(
            f"it differs from the one of that name in {plan.folder}: {'; '.join(changes[:4])}. "
            "Give it a new name, or start a study in another folder (for a script, --folder)."
        )


def _rehearse(plan: Plan, start: Start, device: torch.device) -> None:
    """Each task on the untrained model, with a few items. The slowest only read their files."""
    untrained = Trained.from_checkpoint(replace(start.checkpoint, finished=True), device)
    for task in plan.tasks:
        kind = task.partition("=")[0]
        if task_named(kind).needs_transformer:
            untrained.transformer(kind)
        if not task_named(kind).check_data:
            request = as_planned(plan, task, Request.of(untrained))
            request.memo["heard"] = heard_by(start)
            with redirect_stderr(StringIO()):
                run_task(kind, replace(request, limit=min(2, request.limit or 2)))
