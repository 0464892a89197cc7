"""Trying a whole plan before anything trains, so that a mistake is found at once."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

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
from babylm.hardware import Hardware
from babylm.lab.designs.balanced import BALANCED
from babylm.lab.studies.cell import (
    as_planned,
    file_digest,
    has_its_stages,
    is_emptied,
    run_of,
    settings_as_json,
    start_cell,
)
from babylm.lab.studies.cost import Cost, Stopwatch
from babylm.lab.studies.plan import Cell, Plan
from babylm.messages import UserError, notice, quietly
from babylm.recipes import RECIPES, get_recipe
from babylm.runs.checkpoint import Checkpoint, Edited, reference_logits, same_logits
from babylm.runs.trained import Trained
from babylm.settings import override
from babylm.training.loop import train_step
from babylm.training.optimizer import Optimizer, learning_rate_factor
from babylm.training.registry import make_objectives
from babylm.training.start import PLACES, start_again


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
    outdated += _edited_cells(plan, [cell for cell in began if cell not in outdated], retrain)
    adds_a_cell = retrain or not all(_is_done_training(plan, cell) for cell in plan.cells())

    records, costs = dict(plan.checked), {}  # A dropped condition keeps its record.
    notes: dict[str, None] = {}
    stopwatch = Stopwatch(plan, device)
    for name, config in configs.items():
        cells = [cell for cell in began if cell.condition == name]
        with _in_condition(name):
            started = time.perf_counter()
            if adds_a_cell:
                state, text = start_cell(plan, Cell(name, 0))
                records[name] = record_of(state, text)
                if name in plan.checked and (
                    found := differences(plan.checked[name], records[name])
                ):
                    if not retrain and _has_trained(plan, name):
                        raise _refusal(plan, found)
                    outdated += cells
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


def require_reproduced(plan: Plan, cell: Cell) -> None:
    """For --cell, which trains without a check of the whole plan."""
    if not _is_done_training(plan, cell):
        with _in_condition(cell.condition):
            now = record_of(*start_cell(plan, Cell(cell.condition, 0)))
            if found := differences(plan.checked[cell.condition], now):
                raise _refusal(plan, found)


def _refusal(plan: Plan, found: list[str]) -> UserError:
    return UserError(
        f"it differs from the one of that name in {plan.folder}: {'; '.join(found[:4])}. Undo "
        "that, give it a new name, or start a study in another folder (for a script, --folder). To "
        "train its cells again, add --retrain."
    )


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
                raise _refusal(plan, found)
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


def _edited_cells(plan: Plan, cells: list[Cell], retrain: bool) -> list[Cell]:
    """Those whose model today's code does not compute. Without --retrain, they are refused."""
    edited = []
    for cell in cells:
        run = run_of(plan, cell)
        try:
            for stage in run.stages()[-1:]:
                run.load(stage, torch.device("cpu"))
        except Edited:
            edited.append(cell)
        except UserError:  # Running the cell will name a damaged checkpoint.
            continue
    if edited and not retrain:
        raise UserError(
            f"The model's code has changed since {len(edited)} of the cells, such as {edited[0]}, "
            "were trained. Undo the edit, or add --retrain to train them again. --gather compares "
            "the results that there are."
        )
    return edited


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


# Would today's code and files give the cells that a study already has?
#
# A new cell is compared with the old ones, so it must be made in the same way. When a condition is
# first checked, the plan records its settings, its text and what its first steps give. They are
# computed again before any cell is added.

_TOLERANCE = 1e-3  # Steps magnify the small differences between two processors.


def record_of(untrained: Checkpoint, text: Text) -> dict[str, Any]:
    config = untrained.config
    record = {
        "settings": settings_as_json(config),
        "objectives": list(config.training.objectives),
        "corpus": text.about["corpus_digest"],
        "text": text.digest,
        "stages": [0, *(stage.number for stage in text.stages)],
        "first_steps": first_steps(untrained, text),
    }
    return record | ({"init_from": file_digest(config.init_from)} if config.init_from else {})


def first_steps(untrained: Checkpoint, text: Text) -> dict[str, list[float]]:
    """Three steps in float32 on the CPU. They take the peak rate, so that a change shows."""
    config, training = untrained.config, untrained.config.training
    at_peak = override(config, {"training.warmup": 0, "training.decay": False})
    model, stage = untrained.model_with(untrained.weights).train(), text.stages[0]
    objectives = make_objectives(config, stage, text.tokenizer)
    optimizer = Optimizer(model, training, Hardware(torch.device("cpu")))
    losses = [train_step(model, objectives, optimizer, at_peak, stage, step) for step in range(3)]
    answers = reference_logits(model, config, text.tokenizer)
    steps = [(s, step) for s in text.stages for step in (0, s.steps - 1)]
    return {
        "losses": torch.cat(losses).tolist(),
        "answers": answers[:: 1 + len(answers) // 24].tolist(),
        "rates": [learning_rate_factor(stage, step, training) for stage, step in steps],
    }


def changed_settings(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [
        f"{key} was {value} and is now {now.get(key)}"
        for key, value in before.items()
        if now.get(key) != value and key not in (*PLACES, "training.objectives")
    ]


def differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Between two records, in words. One from an earlier release may lack some of the entries."""
    found = changed_settings(before["settings"], now["settings"])
    names = {
        "objectives": "objectives",
        "corpus": "text",
        "text": "text",
        "init_from": "init_from file",
    }
    changed = {name for key, name in names.items() if key in before and before[key] != now.get(key)}
    found += [f"its {name} changed" for name in sorted(changed)]
    for key, values in before.get("first_steps", {}).items():
        pair = torch.tensor(now["first_steps"][key]), torch.tensor(values)
        if not found and not same_logits(*pair, _TOLERANCE):
            found.append("today's code does not reproduce its first steps")
    return found
