"""Adding what a command asks for to a study's saved plan. It is obeyed, or else refused."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from babylm.messages import UserError, notice, suggest
from babylm.settings import require_count
from babylm.studies.factors import condition_name, crossed, is_numeric, typed_factors
from babylm.studies.plan import Plan, plain, wrong_type
from babylm.training.choose import PATHS, absolute_path

# These are our own files and folders, and the names that Windows keeps for devices.
_TAKEN = re.compile(
    r"logs|report-figures|set-aside|.*\.(csv|json|html|sh)|.*\."
    r"|(con|prn|aux|nul|com\d|lpt\d)(\..*)?",
    re.IGNORECASE,
)


def merged(saved: Plan | None, asked: Plan, drop: Sequence[str] = ()) -> Plan:
    """A command may name only what is new, such as more seeds or one more condition.

    A whole command, with the seeds, the tasks and every condition, says everything anew.
    """
    if problem := wrong_type(asked):
        raise UserError(f"{problem}.")
    require_count("seeds", asked.seeds, 1)
    old = _without(saved or Plan(asked.folder), drop)
    vary, conditions = _conditions_asked_for(old, asked)
    conditions = {name: own for name, own in conditions.items() if name not in drop}
    tasks = list(map(_portable_task, asked.tasks))
    _say_what_stays(old, asked, conditions, tasks)

    names_every_condition = bool(conditions) and conditions.keys() >= old.conditions.keys()
    if names_every_condition and asked.seeds and tasks:
        there = [task for task in old.tasks if not _is_gone(task)]
        old = replace(old, settings={}, tasks=there, stage=None, scoring=None, limit=None)
        old = replace(old, task_limits={}, task_options={})
    elif names_every_condition and (others := old.settings.keys() - asked.settings.keys()):
        notice(f"The study keeps its other settings: {', '.join(sorted(others))}.")
    if not names_every_condition:
        _require_same_order(list(old.conditions), list(asked.conditions))
    given = {key: vars(asked)[key] for key in ("recipe", "stage", "scoring", "limit")}
    options = {task: dict(own) for task, own in old.task_options.items()}
    for task, own in asked.task_options.items():
        options.setdefault(_portable_task(task), {}).update(_portable(own))
    plan = replace(
        old,
        settings=old.settings | _portable(asked.settings),
        conditions=conditions if names_every_condition else old.conditions | conditions,
        vary=vary,
        seeds=max(old.seeds or 0, int(asked.seeds or 0)),
        tasks=list(dict.fromkeys([*old.tasks, *tasks])),
        task_limits=old.task_limits | asked.task_limits,
        task_options=options,
        **{key: value for key, value in given.items() if value is not None},
    )
    return _checked(plan)


def _without(plan: Plan, drop: Sequence[str]) -> Plan:
    for name in drop:
        if name not in plan.conditions and name not in plan.checked:
            raise UserError(
                f"There is no condition {name} to drop. {suggest(name, plan.conditions)}"
            )
    kept = {name: own for name, own in plan.conditions.items() if name not in drop}
    if plan.conditions and not kept:
        raise UserError("A study needs a condition. Keep one, or remove the study's folder.")
    vary = {
        key: [value for value in values if any(own.get(key) == value for own in kept.values())]
        or values
        for key, values in plan.vary.items()
    }
    return replace(plan, conditions=kept, vary=vary)


def _conditions_asked_for(old: Plan, asked: Plan) -> tuple[dict, dict[str, dict[str, Any]]]:
    """All the values of each key, and the conditions that this command names, in its order."""
    factors = typed_factors(asked.vary)
    if old.vary and not factors.keys() <= old.vary.keys():
        raise UserError(
            f"This study varies {' and '.join(old.vary)}, and its conditions say nothing of other "
            "keys. Start a study in another folder."
        )
    vary = dict(factors if factors.keys() >= old.vary.keys() else old.vary)
    for key, values in factors.items():
        vary[key] = _all_values(key, old.vary.get(key, []), values)
    conditions: dict[str, dict[str, Any]] = {}
    for own in crossed(old.vary | factors if factors.keys() < old.vary.keys() else factors):
        if factors:
            known = (name for name, settings in old.conditions.items() if settings == own)
            name = next(known, None) or condition_name(own, [*old.conditions, *conditions])
            conditions[name] = own
    named = {name: _portable(own) for name, own in asked.conditions.items()}
    return vary, conditions | named


def _all_values(key: str, before: list[Any], named: list[Any]) -> list[Any]:
    """New numbers go in their place, since an interaction compares the first value and the last."""
    if all(value in named for value in before):
        return named
    if before[0] in named[1:]:
        raise UserError(
            f"The reference for {key} is {before[0]}. To change it, name all of the key's values, "
            "with the reference first."
        )
    reference, *others = before + [value for value in named if value not in before]
    if is_numeric([reference, *others]):
        is_falling = before[-1] < before[0]
        others.sort(reverse=is_falling)
    return [reference, *others]


def _say_what_stays(old: Plan, asked: Plan, conditions: Mapping, tasks: list[str]) -> None:
    if asked.seeds and asked.seeds < (old.seeds or 0):
        notice(f"The study has {old.seeds} seeds already, and keeps them all.")
    if asked.seeds and conditions and tasks:
        if old.recipe and not asked.recipe:
            notice(f"The study keeps its recipe, {old.recipe}.")
        if others := [name for name in old.conditions if name not in conditions]:
            notice(f"The study keeps {', '.join(others)}. To take one out, use --drop NAME.")
        if others := [task for task in old.tasks if task not in tasks and not _is_gone(task)]:
            notice(f"The study keeps its other tasks: {', '.join(others)}.")


def _require_same_order(saved: list[str], asked: list[str]) -> None:
    if [name for name in saved if name in asked] != [name for name in asked if name in saved]:
        raise UserError(
            f"The study's conditions are in another order: {', '.join(saved)}. To change its "
            "reference, name every condition, with the reference first."
        )


def _checked(plan: Plan) -> Plan:
    needed = {
        "--condition NAME or --vary KEY VALUE...": plan.conditions,
        "--seeds N": plan.seeds,
        "--task TASK": plan.tasks,
    }
    if missing := [flag for flag, value in needed.items() if not value]:
        raise UserError(
            f"There is no study in {plan.folder} yet. To start one, add {', '.join(missing)}."
        )
    if (plan.seeds or 0) > 1000:
        raise UserError(
            f"seeds is {plan.seeds:,}. Give how many to run, up to 1,000; they count from 0."
        )
    folded = [name.lower() for name in plan.conditions]
    for name, own in plan.conditions.items():
        is_free = not _TAKEN.fullmatch(name) and folded.count(name.lower()) == 1
        if not (is_free and re.fullmatch(r"\w[\w.+-]{0,60}", name)):
            raise UserError(
                f"{name!r} cannot name a condition's folder. Start each --condition with a name of "
                "its own, in letters, digits and hyphens, and then give its settings."
            )
        if "seed" in plan.settings | own:
            raise UserError("A study sets each cell's seed itself. Drop seed=, and use --seeds N.")

    kinds = [task.partition("=")[0] for task in plan.tasks]
    require_count("limit", plan.limit, 1)
    for what, by_task in (("a limit", plan.task_limits), ("options", plan.task_options)):
        for task in by_task.keys() - {*kinds, *plan.tasks}:
            raise UserError(f"{task!r} has {what}, but is not in the study. {suggest(task, kinds)}")
    for task, limit in plan.task_limits.items():
        require_count(f"The limit for {task}", limit, 1)
    if isinstance(plan.stage, str) and plan.stage != "all" and not plan.stage.isdecimal():
        raise UserError(f"--stage is {plan.stage!r}. Give a number, or `all`.")
    return plan if plan.stage in (None, "all") else replace(plan, stage=int(plan.stage or 0))


def _portable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON holds them, with paths that are right from any folder."""
    paths = {key: absolute_path(str(settings[key])) for key in PATHS if settings.get(key)}
    return json.loads(json.dumps(dict(settings) | paths, default=plain))


def _portable_task(task: str) -> str:
    name, equals, data = task.partition("=")
    return name + equals + absolute_path(data)


def _is_gone(task: str) -> bool:
    data = Path(task.partition("=")[2])
    return data.is_absolute() and not data.exists()
