"""A study's plan, as DIR/study.json keeps it. It can grow, but what is in it cannot change."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from babylm.files import File, write_text
from babylm.messages import UserError, notice, suggest
from babylm.settings import require_count
from babylm.training.choose import PATHS, TrainingRequest, absolute_path

_FORMAT_VERSION = 1
_OURS = ("logs", "report-figures")  # folders that no condition may be named for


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

    def cells(self) -> list[Cell]:
        """Seed by seed, so that a study that is cut short still has whole pairs."""
        return [Cell(name, seed) for seed in range(self.seeds or 0) for name in self.conditions]

    def stages(self, condition: str) -> list[int]:
        there = self.checked[condition]["stages"]
        return (
            there if self.stage == "all" else [there[-1] if self.stage is None else int(self.stage)]
        )

    def limit_of(self, task: str) -> int | None:
        return self.task_limits.get(task.partition("=")[0], self.limit)

    def training_request(self, cell: Cell, device: str = "auto") -> TrainingRequest:
        settings: dict[str, Any] = (
            self.settings | self.conditions[cell.condition] | {"seed": cell.seed}
        )
        recipe = settings.pop("recipe", self.recipe or "demo")
        last = self.stage if isinstance(self.stage, int) else None
        return TrainingRequest(
            recipe, self.folder / str(cell), settings, last, resume=True, device=device
        )

    def log_path(self, cell: Cell, suffix: str = ".log") -> Path:
        return self.folder / "logs" / f"{cell.condition}-seed-{cell.seed}{suffix}"

    def save(self) -> None:
        content = {key: value for key, value in asdict(self).items() if key != "folder"}
        text = json.dumps({"format_version": _FORMAT_VERSION} | content, indent=1, default=_plain)
        write_text(self.folder / "study.json", text + "\n")


def saved_plan(folder: Path) -> Plan | None:
    path = folder / "study.json"
    if not path.exists():
        return None
    try:
        content = json.loads("\n".join(File.at(path).lines()))
        if content.pop("format_version") != _FORMAT_VERSION:
            raise UserError(f"{path} is from a later version. Update babylm to open it.")
        return Plan(folder, **content)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise UserError(
            f"{path} is damaged. Remove it, and give the whole command again: finished "
            "cells are kept."
        ) from None


def merged(saved: Plan | None, asked: Plan) -> Plan:
    """What is asked for now, added to what was asked for before.

    A whole command, with the seeds, tasks and every condition, also says anew how cells are tested.
    """
    require_count("seeds", asked.seeds, 1)
    old = saved or Plan(asked.folder)
    if asked.seeds and asked.seeds < (old.seeds or 0):
        notice(f"The study has {old.seeds} seeds already, and keeps them all.")
    if asked.seeds and asked.tasks and asked.conditions.keys() >= old.conditions.keys():
        there = [task for task in old.tasks if not _is_gone(task)]
        old = replace(old, tasks=there, stage=None, scoring=None, limit=None, task_limits={})
    given = {
        k: v for k in ("recipe", "stage", "scoring", "limit") if (v := vars(asked)[k]) is not None
    }
    plan = replace(
        old,
        settings=old.settings | _portable(asked.settings),
        conditions=old.conditions
        | {name: _portable(own) for name, own in asked.conditions.items()},
        seeds=max(old.seeds or 0, asked.seeds or 0),
        tasks=list(dict.fromkeys([*old.tasks, *map(_portable_task, asked.tasks)])),
        task_limits=old.task_limits | asked.task_limits,
        **given,
    )
    needed = {
        "--condition NAME": plan.conditions,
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
    _check_names(plan)
    _check_limits(plan)
    if isinstance(plan.stage, str) and plan.stage != "all":
        if not plan.stage.isdecimal():
            raise UserError(f"--stage is {plan.stage!r}. Give a number, or `all`.")
        plan = replace(plan, stage=int(plan.stage))
    return plan


def _check_names(plan: Plan) -> None:
    folded = [name.lower() for name in plan.conditions]
    for name, own in plan.conditions.items():
        taken = name.lower() in _OURS or name.lower().endswith((".csv", ".json", ".html", ".sh"))
        if not re.fullmatch(r"\w[\w.+-]{0,60}", name) or taken or folded.count(name.lower()) > 1:
            raise UserError(
                f"{name!r} cannot name a condition's folder. Start each --condition with a name of "
                "its own, in letters, digits and hyphens, and then give its settings."
            )
        if "seed" in plan.settings | own:
            raise UserError("A study sets each cell's seed itself. Drop seed=, and use --seeds N.")


def _check_limits(plan: Plan) -> None:
    kinds = [task.partition("=")[0] for task in plan.tasks]
    require_count("limit", plan.limit, 1)
    for task, limit in plan.task_limits.items():
        if task not in kinds:
            raise UserError(
                f"{task!r} has a limit, but is not in the study. {suggest(task, kinds)}"
            )
        require_count(f"The limit for {task}", limit, 1)


def _portable(settings: Mapping[str, Any]) -> dict[str, Any]:
    """As JSON holds them, with paths that are right from any folder."""
    paths = {key: absolute_path(str(settings[key])) for key in PATHS if key in settings}
    return json.loads(json.dumps(dict(settings) | paths, default=_plain))


def _plain(value: Any) -> Any:
    """NumPy's numbers, and paths."""
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _portable_task(task: str) -> str:
    name, equals, data = task.partition("=")
    return name + equals + absolute_path(data)


def _is_gone(task: str) -> bool:
    data = Path(task.partition("=")[2])
    return data.is_absolute() and not data.exists()


def task_names(plan: Plan) -> dict[str, str]:
    """Each task's name in the comparison: `pairs`, unless it is there with other data too."""
    kinds = [task.partition("=")[0] for task in plan.tasks]
    return {
        t: kind if kinds.count(kind) == 1 else t for t, kind in zip(plan.tasks, kinds, strict=True)
    }
