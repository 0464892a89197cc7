"""A study's plan, as DIR/study.json keeps it. merge.py adds a command to it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from babylm.config import Config
from babylm.files import File, write_text
from babylm.formats import in_todays_format, upgrade
from babylm.lab.studies.factors import Factors
from babylm.messages import UserError
from babylm.recipes import get_recipe
from babylm.settings import flatten, override
from babylm.training.start import new_config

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
        plan = Plan(folder, **in_todays_format("study", content, path, _FORMAT_VERSION))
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
