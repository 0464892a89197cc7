"""Trying a whole plan before anything trains, so that no mistake waits for the last cell."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import replace
from io import StringIO
from typing import Any

import torch

from babylm.config import Config, check
from babylm.data.downloads import locate
from babylm.data.removal import removal_pattern
from babylm.data.stages import Stage
from babylm.evaluation.request import Request
from babylm.evaluation.runner import require_task, run_task
from babylm.evaluation.tasks import task_named
from babylm.hardware import Hardware, choose_precision
from babylm.messages import UserError, notice
from babylm.runs.trained import Trained
from babylm.settings import flatten
from babylm.studies.plan import Cell, Plan
from babylm.training.choose import config_for
from babylm.training.start import Start, start_fresh
from babylm.training.update import Updater


@contextmanager
def _in_condition(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"In the condition {name}: {error}") from None


def check_plan(plan: Plan, device: torch.device, timed: bool) -> tuple[Plan, dict[str, float]]:
    """The plan with what each condition comes to, and the seconds that each of its cells trains."""
    configs = {}
    for name in plan.conditions:  # what is quick to check comes first
        with _in_condition(name):
            configs[name] = check(config_for(plan.training_request(Cell(name, 0)), None))
            _require_unchanged(plan, name, {"settings": settings_as_json(configs[name])})
    for task, _, data in (task.partition("=") for task in plan.tasks):
        require_task(task)
        if not task_named(task).kept:
            raise UserError(
                f"{task} gives no score to compare. Run it on a cell, with evaluate.py."
            )
        if needed := data or task_named(task).data:
            path = locate(needed)
            if check_data := task_named(task).check_data:
                check_data(path)
        if task_named(task).needs_training and plan.stage == 0:
            raise UserError(f"{task} follows a run's training. Choose a later --stage.")

    checked, seconds, notes = {}, {}, dict[str, None]()
    for name, config in configs.items():
        with _in_condition(name):
            start = start_fresh(config)
            checked[name] = {
                "settings": settings_as_json(config),
                "objectives": list(start.checkpoint.config.training.objectives),
                "corpus": start.checkpoint.data_digest,
                "stages": [0, *(stage.number for stage in start.stages)],
            }
            _require_unchanged(plan, name, checked[name])
            if isinstance(plan.stage, int) and plan.stage not in checked[name]["stages"]:
                raise UserError(f"there is no stage {plan.stage}, only {checked[name]['stages']}.")
            _rehearse(plan, start, device)
            seconds[name] = _training_seconds(plan, start, device) if timed else 0.0
            notes |= dict.fromkeys(start.about["notes"])
            if removal_pattern(config.data)[0]:
                notes |= dict.fromkeys(_about_removal(name, _trained_stages(plan, start)))
    for note in [*notes, *_stray_controls(configs)]:
        notice(note)
    return replace(plan, checked=checked), seconds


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


def settings_as_json(config: Config) -> dict[str, Any]:
    return json.loads(json.dumps(flatten(config)))


def _require_unchanged(plan: Plan, name: str, now: dict[str, Any]) -> None:
    before = plan.checked.get(name, now)
    changes = [
        f"{key} was {value} and is now {now['settings'][key]}"
        for key, value in before["settings"].items()
        if now["settings"][key] != value and key != "data.corpus"  # its content is compared
    ]
    changes += [
        f"its {k} changed" for k in ("objectives", "corpus") if k in now and now[k] != before[k]
    ]
    if changes:
        raise UserError(
            f"it differs from the one of that name in {plan.folder}: {'; '.join(changes[:4])}. "
            "Give it a new name, or start a study in another folder."
        )


def _rehearse(plan: Plan, start: Start, device: torch.device) -> None:
    """Each task on the untrained model, with a few items. The slowest only read their files."""
    untrained = Trained.from_checkpoint(replace(start.checkpoint, finished=True), device)
    memo: dict[str, Any] = {}
    for task, _, data in (task.partition("=") for task in plan.tasks):
        if not task_named(task).check_data:
            request = replace(
                Request.of(untrained), data=data or None, scoring=plan.scoring, memo=memo
            )
            with redirect_stderr(StringIO()):
                run_task(task, replace(request, limit=min(2, plan.limit_of(task) or 2)))


def _training_seconds(plan: Plan, start: Start, device: torch.device) -> float:
    """From the quickest of a few real steps."""
    trained = Trained.from_checkpoint(start.checkpoint, device)
    hardware = Hardware(device, choose_precision(device, trained.config.training.precision))
    stage = max(start.stages, key=lambda stage: stage.schedule.steps)
    updater = Updater(trained.model, trained.config, stage, trained.tokenizer, hardware)
    times: list[float] = []
    while len(times) < 8 and sum(times[1:]) < 1:
        began = time.perf_counter()
        updater.update(0).tolist()
        times.append(time.perf_counter() - began)
    return min(times) * sum(stage.schedule.steps for stage in _trained_stages(plan, start))
