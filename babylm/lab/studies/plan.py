"""A study's plan: its conditions, seeds and tasks, as study.json keeps them."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count, product
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from babylm.config import Config
from babylm.files import File, write_text
from babylm.formats import migrate, upgrade
from babylm.messages import UserError, suggest
from babylm.recipes import get_recipe
from babylm.settings import PATHS, flatten, override, require_count
from babylm.training.start import absolute_path, new_config, with_absolute_paths

# `--vary KEY VALUE...`: a condition for each value, or for each combination of several keys'.

Factors = dict[str, list[Any]]  # each key's values, of which the first is the reference


def typed_factors(vary: Mapping[str, Sequence[Any]]) -> Factors:
    """Each value as its setting holds it, so that 10 and "10" are one value."""
    factors = {}
    for key, values in vary.items():
        typed = [flatten(override(Config(), {key: value}))[key] for value in values]
        if key in PATHS:
            typed = [value and absolute_path(value) for value in typed]
        factors[key] = [list(value) if isinstance(value, tuple) else value for value in typed]
        if not typed or len(set(map(repr, typed))) < len(typed):
            raise UserError(f"--vary {key} needs its values, and each of them only once.")
    return factors


def crossed(factors: Factors) -> list[dict[str, Any]]:
    """The settings of each combination."""
    combinations = product(*factors.values()) if factors else []
    return [dict(zip(factors, values, strict=True)) for values in combinations]


def condition_name(settings: Mapping[str, Any], taken: Sequence[str]) -> str:
    """`add_count-10_kind-lstm`, which must also do as a folder's name."""
    parts = (f"{key.rpartition('.')[2]}-{label_of(key, value)}" for key, value in settings.items())
    name = re.sub(r"[^\w.+-]+", "+", "_".join(parts))
    name = re.sub(r"\.(?=\D|$)", "_", name[:56])
    names = [name, *(f"{name}-{number}" for number in range(2, len(taken) + 3))]
    return next(n for n in names if n.lower() not in map(str.lower, taken))


def label_of(key: str, value: Any, among: Sequence[Any] = ()) -> str:
    """A file goes by its name, unless another of the values has that name too."""
    if isinstance(value, list):
        return ",".join(label_of(key, part) for part in value)
    if isinstance(value, float):
        return f"{value:.12g}"
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if key not in PATHS:
        return str(value)
    others = [Path(other).parts for other in among if other and other != value]
    parts = Path(value).parts
    needed = next(n for n in count(1) if all(other[-n:] != parts[-n:] for other in others))
    return "/".join(parts[-needed:])


def as_number(value: Any) -> float | None:
    """A setting that takes a list, such as data.mix_share, is a number if it is given only one."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, int | float) and not isinstance(value, bool) else None


def is_numeric(values: Sequence[Any]) -> bool:
    return all(as_number(value) is not None for value in values)


_FORMAT_VERSION = 4


class Cell(NamedTuple):
    condition: str
    seed: int

    def __str__(self) -> str:
        return f"{self.condition}/seed-{self.seed}"


@dataclass(frozen=True)
class Plan:
    folder: Path
    recipe: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # that all conditions share
    conditions: dict[str, dict[str, Any]] = field(default_factory=dict)  # the first: the reference
    seeds: int | None = None
    tasks: list[str] = field(default_factory=list)  # each TASK, or TASK=DATA
    stage: int | str | None = None  # to test: a number, or "all"; None: the last
    scoring: str | None = None
    limit: int | None = None
    task_limits: dict[str, int] = field(default_factory=dict)  # by TASK, in place of `limit`
    checked: dict[str, dict[str, Any]] = field(default_factory=dict)  # by condition, from check.py
    vary: Factors = field(default_factory=dict)
    task_options: dict[str, dict[str, Any]] = field(default_factory=dict)  # by TASK
    # Each recipe's settings when the study began. It goes on with these, whatever recipes.py says.
    recipes: dict[str, dict[str, Any]] = field(default_factory=dict)
    earlier: dict[str, Any] = field(default_factory=dict)  # what only babylm/upgrade/ reads
    first_seed: int | None = None  # None: 0

    def cells(self) -> list[Cell]:
        """Seed by seed, so that a study that is cut short still has whole pairs."""
        first = self.first_seed or 0
        seeds = range(first, first + (self.seeds or 0))
        return [Cell(name, seed) for seed in seeds for name in self.conditions]

    def stages(self, condition: str) -> list[int]:
        there = self.checked[condition]["stages"]
        return (
            there if self.stage == "all" else [there[-1] if self.stage is None else int(self.stage)]
        )

    def limit_of(self, task: str) -> int | None:
        return self.task_limits.get(task.partition("=")[0], self.limit)

    def options_of(self, task: str) -> dict[str, Any]:
        return self.task_options.get(task.partition("=")[0], {}) | self.task_options.get(task, {})

    def levels(self, condition: str) -> dict[str, Any] | None:
        """Its value of each key that is varied. None if it is no part of that grid."""
        own = self.conditions[condition]
        in_grid = own.keys() == self.vary.keys() and all(own[k] in self.vary[k] for k in own)
        return own if in_grid and own else None

    def recipe_of(self, condition: str) -> str:
        return (self.settings | self.conditions[condition]).get("recipe", self.recipe or "demo")

    def config_of(self, cell: Cell) -> tuple[Config, dict[str, Any]]:
        """A cell's settings, and for a study of an earlier release, its Checkpoint.earlier."""
        name = self.recipe_of(cell.condition)
        recipe = self.recipes.get(name) or flatten(get_recipe(name))
        changes = self.settings | self.conditions[cell.condition] | {"seed": cell.seed}
        earlier: dict[str, Any] = {}
        if self.earlier:
            recipe, changes, earlier = upgrade("cell", self.earlier | recipe, changes)
        return new_config(override(Config(), recipe), changes), earlier

    def log_path(self, cell: Cell, suffix: str = ".log") -> Path:
        return self.folder / "logs" / f"{cell.condition}-seed-{cell.seed}{suffix}"

    def save(self) -> None:
        content = {key: value for key, value in asdict(self).items() if key != "folder"}
        text = json.dumps({"format_version": _FORMAT_VERSION} | content, indent=1, default=plain)
        write_text(self.folder / "study.json", text + "\n")


def saved_plan(folder: Path) -> Plan | None:
    path = folder / "study.json"
    if not path.exists():
        return None
    try:
        content = json.loads("\n".join(File.at(path).lines()))
        plan = Plan(folder, **migrate("study", content, path, _FORMAT_VERSION))
        problem = wrong_type(plan) or _unchecked(plan)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        problem = str(error)
    if problem:
        raise UserError(
            f"{path} is damaged ({problem}). Remove it, and give the whole command again: finished "
            "cells are kept."
        )
    return plan


def wrong_type(plan: Plan) -> str | None:
    """What is wrong with the first field that holds the wrong kind of thing."""

    def is_a_map(value: Any, of: Any = object) -> bool:
        pairs = value.items() if isinstance(value, Mapping) else [(None, None)]
        return all(isinstance(key, str) and isinstance(each, of) for key, each in pairs)

    def is_a_count(value: Any) -> bool:
        return value is None or (isinstance(value, Integral) and not isinstance(value, bool))

    tasks_are_text = isinstance(plan.tasks, list) and all(isinstance(t, str) for t in plan.tasks)
    rules = {
        "recipe must be a name": isinstance(plan.recipe, str | None),
        'settings must be as in {"model.layers": 2}': is_a_map(plan.settings),
        'conditions must be as in {"age": {}, "b": {...}}': is_a_map(plan.conditions, Mapping),
        "seeds must be a whole number": is_a_count(plan.seeds),
        "first_seed must be a whole number": is_a_count(plan.first_seed),
        'tasks must be as in ["zorro", "pairs=mine.csv"]': tasks_are_text,
        "stage must be a number, or `all`": is_a_count(plan.stage) or isinstance(plan.stage, str),
        "scoring must be a name": isinstance(plan.scoring, str | None),
        "limit must be a whole number": is_a_count(plan.limit),
        'task_limits must be as in {"blimp": 30}': is_a_map(plan.task_limits),
        'vary must be as in {"data.add_count": [0, 10]}': is_a_map(plan.vary, list),
        'task_options must be as in {"pairs": {"by": "x"}}': is_a_map(plan.task_options, Mapping),
        "recipes must be left as they were": is_a_map(plan.recipes, Mapping),
        "checked must be left as it was": is_a_map(plan.checked, Mapping),
    }
    return next((rule for rule, holds in rules.items() if not holds), None)


def _unchecked(plan: Plan) -> str | None:
    for name, checked in plan.checked.items():
        kinds = {"settings": dict, "objectives": list, "corpus": str, "stages": list}
        if not all(isinstance(checked.get(key), kind) for key, kind in kinds.items()):
            return f"what it has under checked for {name} is not whole"
    return None


def plain(value: Any) -> Any:
    """For JSON: NumPy's numbers, and paths."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def task_names(plan: Plan) -> dict[str, str]:
    """Each task's name in the comparison: `pairs`, unless it is there with other data too."""
    kinds = [task.partition("=")[0] for task in plan.tasks]
    return {
        t: kind if kinds.count(kind) == 1 else t for t, kind in zip(plan.tasks, kinds, strict=True)
    }


# Adding what a command asks for to a study's saved plan.
#
# A whole command has the seeds, the tasks and every condition, and the plan becomes what it says.
# Any other command may add seeds, values, conditions or tasks, and any other difference is refused.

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
        if strays := sorted(by_task.keys() - {*kinds, *plan.tasks}):
            task = strays[0]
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
