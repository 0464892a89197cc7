"""Adding what a command asks for to a study's saved plan.

A whole command has the seeds, the tasks and every condition, and the plan becomes what it says.
Any other command may add seeds, values, conditions or tasks, and any other difference is refused.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from babylm.lab.studies.factors import condition_name, crossed, is_numeric, typed_factors
from babylm.lab.studies.plan import Plan, plain, wrong_type
from babylm.messages import UserError, suggest
from babylm.settings import require_count
from babylm.training.start import absolute_path, with_absolute_paths

# These are our own files and folders, and the names that Windows keeps for devices.
_TAKEN = re.compile(
    r"logs|report-figures|set-aside|.*\.(csv|json|html|sh)|.*\."
    r"|(con|prn|aux|nul|com\d|lpt\d)(\..*)?",
    re.IGNORECASE,
)


def merged(saved: Plan | None, asked: Plan, drop: Sequence[str] = ()) -> Plan:
    if problem := wrong_type(asked):
        raise UserError(f"{problem}.")
    require_count("seeds", asked.seeds, 1)
    require_count("first_seed", asked.first_seed, 0)
    if saved and asked.first_seed not in (None, saved.first_seed or 0):
        raise UserError(f"This study's first seed is {saved.first_seed or 0}. Give a new folder.")
    asked = replace(asked, first_seed=(saved or asked).first_seed)
    if isinstance(asked.stage, str) and asked.stage != "all":
        if not asked.stage.isdecimal():
            raise UserError(f"--stage is {asked.stage!r}. Give a number, or `all`.")
        asked = replace(asked, stage=int(asked.stage))
    old = _without(saved or Plan(asked.folder), drop)
    vary, conditions = _conditions_asked_for(old, asked)
    asked = replace(
        asked,
        settings=_portable(asked.settings),
        conditions={name: own for name, own in conditions.items() if name not in drop},
        vary=vary,
        tasks=list(dict.fromkeys(map(_portable_task, asked.tasks))),
        task_options={_portable_task(t): _portable(own) for t, own in asked.task_options.items()},
    )
    names_every_condition = asked.conditions.keys() >= old.conditions.keys()
    if saved is None or (
        asked.conditions and names_every_condition and asked.seeds and asked.tasks
    ):
        return _checked(
            replace(asked, checked=old.checked, recipes=old.recipes, earlier=old.earlier)
        )

    _require_only_additions(old, asked)
    plan = replace(
        old,
        conditions=old.conditions | asked.conditions,
        vary=vary,
        seeds=asked.seeds or old.seeds,
        tasks=list(dict.fromkeys([*old.tasks, *asked.tasks])),
        task_limits=old.task_limits | asked.task_limits,
        task_options=asked.task_options | old.task_options,
    )
    return _checked(plan)


def _require_only_additions(old: Plan, asked: Plan) -> None:
    said: list[tuple[str, Any, Any]] = [("--recipe", asked.recipe, old.recipe or "demo")]
    said += [
        (f"--{key}", vars(asked)[key], vars(old)[key]) for key in ("stage", "scoring", "limit")
    ]
    said += [(key, str(value), old.settings.get(key)) for key, value in asked.settings.items()]
    if asked.seeds and asked.seeds < (old.seeds or 0):
        said.append(("--seeds", asked.seeds, old.seeds))
    for task in old.tasks:
        said.append(
            (
                f"The limit for {task}",
                asked.task_limits.get(task.partition("=")[0]),
                old.limit_of(task),
            )
        )
        said += [
            (f"{task}'s {k}", v, old.options_of(task).get(k))
            for k, v in asked.options_of(task).items()
        ]
    names = [name for name in asked.conditions if name in old.conditions]
    order = [name for name in old.conditions if name in names]
    said.append(("The order of the conditions", ", ".join(names), ", ".join(order)))
    for what, now, before in said:
        if now is not None and str(now).lower() != str(before).lower():
            raise UserError(
                f"{what} is {'not set' if before is None else before} in this study, and a later "
                "command may only add seeds, values, conditions or tasks. To change it, give the "
                "whole command again, with --seeds, the tasks and every condition."
            )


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
        raise UserError(f"seeds is {plan.seeds:,}. Give how many to run, up to 1,000.")
    folded = [name.lower() for name in plan.conditions]
    for name, own in plan.conditions.items():
        is_free = not _TAKEN.fullmatch(name) and folded.count(name.lower()) == 1
        if not (is_free and re.fullmatch(r"\w[\w.+-]{0,60}", name)):
            raise UserError(
                f"{name!r} cannot name a condition's folder. Start each --condition with a name of "
                "its own, in letters, digits and hyphens, and then give its settings."
            )
        if "seed" in plan.settings | own:
            raise UserError("A study sets each cell's seed itself. Use --seeds and --first-seed.")

    kinds = [task.partition("=")[0] for task in plan.tasks]
    require_count("limit", plan.limit, 1)
    for what, by_task in (("a limit", plan.task_limits), ("options", plan.task_options)):
        for task in by_task.keys() - {*kinds, *plan.tasks}:
            raise UserError(f"{task!r} has {what}, but is not in the study. {suggest(task, kinds)}")
    for task, limit in plan.task_limits.items():
        require_count(f"The limit for {task}", limit, 1)
    return plan


def _portable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON holds them, with paths that are right from any folder."""
    return json.loads(json.dumps(with_absolute_paths(settings), default=plain))


def _portable_task(task: str) -> str:
    name, equals, data = task.partition("=")
    return name + equals + absolute_path(data)
