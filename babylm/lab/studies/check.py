"""Trying a whole plan before anything trains, so that a mistake is found at once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

import torch

from babylm.checks import without_effect
from babylm.config import Config
from babylm.data import synthetic
from babylm.data.downloads import locate
from babylm.data.prepare import Text
from babylm.data.sources import removal_pattern
from babylm.data.stages import Stage
from babylm.evaluation.heard import Heard
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import run_task, task_named
from babylm.lab.designs.balanced import BALANCED
from babylm.lab.studies.cell import (
    as_planned,
    has_its_stages,
    is_emptied,
    run_of,
    settings_as_json,
    start_cell,
)
from babylm.lab.studies.cost import Cost, Stopwatch
from babylm.lab.studies.plan import Cell, Plan
from babylm.lab.studies.unchanged import (
    changed_settings,
    differences,
    differences_without_reading,
    edited_cells,
    is_worth_reading,
    record_of,
    refusal,
    require_unchanged,
)
from babylm.messages import UserError, notice, quietly
from babylm.recipes import RECIPES, get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.trained import Trained
from babylm.training.start import start_again


@dataclass
class Checked:
    plan: Plan  # with a record of each condition
    costs: dict[str, Cost] = field(default_factory=dict)  # of one cell of each condition
    outdated: list[Cell] = field(default_factory=list)  # to be set aside, and trained again


@contextmanager
def _in_condition(name: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"In the condition {name}: {error}") from None


def check_plan(plan: Plan, device: torch.device, timed: bool, retrain: bool = False) -> Checked:
    began = [cell for cell in plan.cells() if run_of(plan, cell).exists()]
    outdated = list(began) if retrain and plan.earlier else []
    if retrain or not began:
        plan = replace(plan, recipes={}, earlier={})
    plan = _with_its_recipes(plan)
    configs = _check_settings(plan, retrain)
    _check_tasks(plan)
    edited = edited_cells(plan, [cell for cell in began if cell not in outdated])
    if edited and not retrain:
        raise UserError(
            f"The model's code has changed since {len(edited)} of the cells, such as {edited[0]}, "
            "were trained. Undo the edit, or add --retrain to train them again."
        )
    outdated += edited
    adds_a_cell = retrain or not all(_is_done_training(plan, cell) for cell in plan.cells())

    records, costs = dict(plan.checked), {}  # A dropped condition keeps its record.
    notes: dict[str, None] = {}
    stopwatch = Stopwatch(plan, device)
    for name, config in configs.items():
        cells = [cell for cell in began if cell.condition == name]
        with _in_condition(name):
            started = time.perf_counter()
            if adds_a_cell or is_worth_reading(plan, name):
                state, text = start_cell(plan, Cell(name, 0))
                before, records[name] = plan.checked.get(name), record_of(state, text)
                if before and (found := differences(before, records[name], state, text)):
                    if not retrain and _has_trained(plan, name):
                        raise refusal(plan, found)
                    outdated += cells
            elif found := differences_without_reading(plan, name):
                raise refusal(plan, found)
            elif trained := [cell for cell in cells if has_its_stages(plan, cell)]:
                state, text = start_again(run_of(plan, trained[0]), {})  # It needs no corpus.
            else:
                continue
            preparing = time.perf_counter() - started
            if isinstance(plan.stage, int) and plan.stage not in records[name]["stages"]:
                raise UserError(f"there is no stage {plan.stage}, only {records[name]['stages']}.")
            _rehearse(plan, state, text, device)
            stages = [
                s
                for s in text.stages
                if plan.stage in (None, "all") or s.number <= int(plan.stage or 0)
            ]
            if timed:
                costs[name] = stopwatch.cost(state, text, stages, preparing)
            notes |= dict.fromkeys(text.about["notes"] if adds_a_cell else [])
            if removal_pattern(config.data)[0]:
                notes |= dict.fromkeys(_about_removal(name, stages, text))
    for note in [*notes, *_stray_controls(configs)]:
        notice(note)
    return Checked(replace(plan, checked=records), costs, list(dict.fromkeys(outdated)))


def check_part(plan: Plan, cell: Cell | None) -> None:
    """For --cell, or with None for --gather. They only ask whether anything has changed."""
    for name in [cell.condition] if cell else plan.conditions:
        with _in_condition(name):
            require_unchanged(plan, name, bool(cell and not _is_done_training(plan, cell)))


def _is_done_training(plan: Plan, cell: Cell) -> bool:
    return cell.condition in plan.checked and (has_its_stages(plan, cell) or is_emptied(plan, cell))


def _has_trained(plan: Plan, name: str) -> bool:
    """A condition may be corrected only while none of its cells has finished training."""
    cells = [cell for cell in plan.cells() if cell.condition == name]
    return any(run_of(plan, c).results.is_dir() or has_its_stages(plan, c) for c in cells)


def _with_its_recipes(plan: Plan) -> Plan:
    recipes = dict(plan.recipes)
    for name in dict.fromkeys(map(plan.recipe_of, plan.conditions)):
        if name not in recipes:
            recipes[name] = settings_as_json(get_recipe(name))
        elif name in RECIPES and changed_settings(
            settings_as_json(get_recipe(name)), recipes[name]
        ):
            notice(
                f"The recipe {name} has changed since this study began. The study keeps the "
                "settings that it stored. To train it again with today's, add --retrain."
            )
    return replace(plan, recipes=recipes)


def _check_settings(plan: Plan, retrain: bool) -> dict[str, Config]:
    """What is quick to check comes first."""
    configs = {}
    for name in plan.conditions:
        with _in_condition(name):
            configs[name] = plan.config_of(Cell(name, 0))[0]
            before = plan.checked.get(name, {}).get("settings", {})
            found = changed_settings(before, settings_as_json(configs[name]))
            if found and not retrain and _has_trained(plan, name):
                raise refusal(plan, found)
    if not plan.earlier:
        _require_effects(plan, configs)
    return configs


def _require_effects(plan: Plan, configs: dict[str, Config]) -> None:
    """A setting is refused if it has no effect in any of the conditions that it changes."""
    reasons: dict[str, list[str | None]] = {}
    for name, config in configs.items():
        recipe, unread = plan.recipes[plan.recipe_of(name)], without_effect(config)
        for key in plan.settings | plan.conditions[name]:
            if settings_as_json(config)[key] != recipe.get(key):
                reasons.setdefault(key, []).append(unread.get(key))
    for key, found in reasons.items():
        if all(found):
            raise UserError(f"{key} would have no effect, since {found[0]}. Drop it.")


def _check_tasks(plan: Plan) -> None:
    """This also fetches their data, so that no two cells fetch it at once."""
    for planned in plan.tasks:
        task, _, data = planned.partition("=")
        if not task_named(task).kept:
            raise UserError(
                f"{task} gives no score to compare. Run it on a cell, with evaluate.py."
            )
        for name in task_named(task).also_fetches:
            with suppress(UserError):  # The task goes on without it, and says so.
                locate(name)
        if (needed := data or task_named(task).data) and needed not in (BALANCED, synthetic.NAME):
            path = locate(needed)
            if check_data := task_named(task).check_data:
                check_data(path, plan.options_of(planned))
        if task_named(task).needs_training and plan.stage == 0:
            raise UserError(f"{task} follows a run's training. Choose a later --stage.")


def _about_removal(name: str, stages: list[Stage], text: Text) -> Iterator[str]:
    removed = {stage.number: text.about["removed"][stage.number] for stage in stages}
    if any(removed.values()):
        lost = ", ".join(f"{count:,} in stage {number}" for number, count in removed.items())
        yield f"Utterances that {name} loses: {lost}."
    else:
        yield f"Warning: {name} loses no utterance in the stages that it trains. Raise --stage."


def _stray_controls(configs: dict[str, Config]) -> Iterator[str]:
    patterns = {name: removal_pattern(config.data) for name, config in configs.items()}
    removed = {pattern for pattern, control in patterns.values() if pattern and not control}
    for name, (pattern, control) in patterns.items():
        if removed and control and pattern not in removed:
            yield f"Warning: {name} is the control for {pattern}, which no condition removes."


def _rehearse(plan: Plan, state: Checkpoint, text: Text, device: torch.device) -> None:
    """Each task on the model as it stands, with a few items. The slowest only read their files."""
    trained = Trained.from_checkpoint(replace(state, finished=True), device)
    base = replace(Request.of(trained), text=Heard(text, state.config))
    for task in plan.tasks:
        kind, request = task.partition("=")[0], as_planned(plan, task, base)
        if task_named(kind).needs_transformer:
            trained.transformer(kind)
        if not task_named(kind).check_data:
            with quietly():
                run_task(kind, replace(request, limit=min(2, request.limit or 2)))
