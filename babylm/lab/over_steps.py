"""Any task, at every checkpoint of a run: when is each part of a test acquired?

`evaluate.py balanced --snapshots` is the task `balanced-steps`. Its rows are for the last stage
tested, and say at which `step`, after how many `words`, and `in_stage` which each was measured.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from babylm.evaluation.request import Request
from babylm.evaluation.tasks import Task, task_named
from babylm.messages import UserError, progress, quietly
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.settings import override

SUFFIX = "-steps"
SUMMARIES = ("acquired_at", "acquired")


@dataclass(frozen=True)
class Options:
    # The accuracy that counts as acquired. None: halfway from chance to 100%.
    threshold: float | None = None


def by_steps(task: str) -> str:
    """`pairs=mine.csv` -> `pairs-steps=mine.csv`"""
    name, equals, data = task.partition("=")
    return name.removesuffix(SUFFIX) + SUFFIX + equals + data


def over_steps(name: str) -> Task:
    task = task_named(name)
    if not task.kept or task.last_stage_only or task.in_parts:
        raise UserError(f"{name} gives no single score for a snapshot. Drop --snapshots.")
    function = partial(_at_every_step, name)
    return replace(task, function=function, last_stage_only=True, has_details=False, chance=None)


def _at_every_step(name: str, request: Request) -> Iterator[Result]:
    task, last = task_named(name), request.load(request.stages[-1])
    if request.baseline:
        raise UserError("An n-gram takes no steps. Drop --baseline, or --snapshots.")
    if any(module._forward_pre_hooks for module in last.model.modules()):
        raise UserError("The snapshots would not be ablated as this model is. Load each yourself.")
    settings = dict(request.settings)
    own = override(Options(), {key: settings.pop(key) for key in settings.keys() & {"threshold"}})
    if own.threshold is not None and not 0 < own.threshold <= 1:
        raise UserError(f"threshold is {own.threshold}. Give an accuracy up to 1, such as 0.7.")
    request = replace(request, settings=settings)
    result = Result(name + SUFFIX, last.stage)
    chances: dict[str, float] = {}  # of the parts whose chance is not the task's usual one
    curves: dict[str, list[Row]] = defaultdict(list)
    for trained in _models(request.run, last):
        once = replace(request, load=Request.of(trained).load, stages=[trained.stage])
        once.brief = request.brief or trained is not last  # The last one checks for artefacts.
        when: Row = {"step": trained.step, "in_stage": trained.stage}
        when["words"] = words_by_step(request.run, trained.step or 0) if request.run else 0
        with nullcontext() if trained is last else quietly():  # Its notices are given once.
            rows = [row | when for found in task(once) for row in found.rows]
        request.text = once.text  # The run's text is then loaded only once.
        result.rows += [row | {"task": result.task, "stage": last.stage} for row in rows]
        for row in rows:
            if row["metric"] == "accuracy" and row["value"] is not None:
                curves[row["subset"]].append(row)
            elif row["metric"] == "chance":
                chances[row["subset"]] = row["value"]

    if task.chance is not None:
        for part, curve in curves.items():
            step = acquired_at(curve, own.threshold or (chances.get(part, task.chance) + 1) / 2)
            # `n` is the number of steps that were watched.
            summary = curve[-1] | {"task": result.task, "stage": last.stage, "n": last.step or 0}
            result.rows.append(summary | {"metric": "acquired_at", "value": step})
            result.rows.append(summary | {"metric": "acquired", "value": int(step is not None)})
    if own.threshold:
        for row in result.rows:
            row["options"] = "; ".join(
                filter(None, [row.get("options"), f"threshold={own.threshold}"])
            )
    yield result


def acquired_at(curve: Sequence[Row], threshold: float) -> int | None:
    """The step from which the accuracy stays at the threshold or above it.

    Every run has the same threshold. If each had its own, a run that learned little would seem to
    learn early. The untrained model must be below the threshold, and the gain from there to the end
    must pass a one-sided z-test at 5%.
    """
    first, final, items = curve[0]["value"], curve[-1]["value"], curve[-1]["n"]
    by_luck = 1.645 * math.sqrt((first * (1 - first) + final * (1 - final)) / items)
    if not first < threshold <= final or final - first <= by_luck:
        return None
    below = [place for place, row in enumerate(curve) if row["value"] < threshold]
    return int(curve[below[-1] + 1]["step"])


def _models(run: Run | None, last: Trained) -> Iterator[Trained]:
    """Each stage's end and each snapshot, in order, one at a time."""
    paths = {int(path.stem.removeprefix("step-")): path for path in run.snapshots()} if run else {}
    if run:
        paths |= {step: run.stage_path(n) for n, step in _ends(run).items() if n in run.stages()}
    edited = bool(last.origin and last.origin.edited)
    for step in progress(sorted(s for s in paths if s < (last.step or 0)), "checkpoints"):
        yield Trained.from_checkpoint(Checkpoint.load(paths[step]), last.device, edited)
    yield last


def _ends(run: Run) -> dict[int, int]:
    """The step at which each stage ended."""
    return {row["stage"]: row["step"] for row in run.metrics() if row["event"] == "validation"}


def words_by_step(run: Run, step: int) -> int:
    """With every pass counted. A stage's steps are taken to hear equal shares of its words."""
    meta, ends = run.meta(), _ends(run)
    words, passes = meta.get("words_heard", {}), meta.get("passes", {})
    heard = np.cumsum([words.get(str(n), 0) * passes.get(str(n), 1) for n in ends])
    return round(float(np.interp(step, list(ends.values()), heard)))
