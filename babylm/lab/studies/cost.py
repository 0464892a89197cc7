"""How long a study will take, from a few real steps and a few real test items."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch

from babylm.config import ENDS, Config
from babylm.data.prepare import Text
from babylm.data.stages import Stage
from babylm.evaluation.heard import Heard
from babylm.evaluation.perplexity import validation_sample
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import run_task, task_named
from babylm.hardware import Hardware, choose_precision
from babylm.lab.studies.cell import as_planned, stage_keys
from babylm.lab.studies.plan import Plan
from babylm.messages import UserError, quietly
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.results import Row
from babylm.runs.trained import Trained
from babylm.timing import seconds_for
from babylm.training.loop import train_step
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives


@dataclass(frozen=True)
class Cost:
    """Of one cell, in seconds."""

    stages: dict[str, float]  # by each stage's key, so that a shared one can be counted once
    preparing: float
    tests: dict[str, float]


@dataclass
class Stopwatch:
    """Conditions with the same model and the same way of training are timed only once."""

    plan: Plan
    device: torch.device
    timings: dict[Any, tuple[float, dict[str, float]]] = field(default_factory=dict)

    def cost(self, state: Checkpoint, text: Text, stages: list[Stage], preparing: float) -> Cost:
        config = state.config
        hardware = Hardware(self.device, choose_precision(self.device, config.training.precision))
        kind = config.model, config.training, config.next_token, config.word_order
        if kind not in self.timings:
            tests = {task: self._test_seconds(task, state, text) for task in self.plan.tasks}
            self.timings[kind] = _step_seconds(state, text, hardware), tests
        step, tests = self.timings[kind]
        keys = stage_keys(state, stages, hardware)
        validating = step * _validation_in_steps(config, text)
        seconds = {keys[s.number]: step * s.steps + validating for s in stages}
        return Cost(seconds, preparing + validating, tests)

    def _test_seconds(self, task: str, state: Checkpoint, text: Text) -> float:
        """Test ever more items until that takes a while, and scale up to all of them."""
        name = task.partition("=")[0]
        untrained = Trained.from_checkpoint(replace(state, finished=True), self.device)
        request = as_planned(self.plan, task, Request.of(untrained))
        request.text = Heard(text, state.config)
        models = len(text.stages) + 1 if self.plan.stage == "all" else 1
        if estimate := task_named(name).seconds:
            return estimate(request) * models
        if task_named(name).needs_training:
            return 0.0

        def take(**changes: Any) -> tuple[int, float]:
            """How many items the task had, and how many seconds it took."""
            rows: list[Row] = []
            with quietly():
                seconds = seconds_for(
                    lambda: rows.extend(run_task(name, replace(request, **changes)).rows)
                )
            return max(row["n"] for row in rows), seconds

        limit = min(8, request.limit or 8)
        done, seconds = take(limit=limit)
        before = 0
        while seconds < 1 and before < done and limit != request.limit:
            before, limit = done, min(8 * limit, request.limit or 8 * limit)
            done, seconds = take(limit=limit)
        if before < done and limit != request.limit:
            with suppress(UserError):  # A unigram counts the items quickly, if the task takes one.
                seconds *= take(baseline="unigram", scoring=None, brief=True)[0] / done
        return seconds * models


def _step_seconds(state: Checkpoint, text: Text, hardware: Hardware) -> float:
    """The quickest of a few real steps."""
    config, model = state.config, state.model_with(state.weights).to(hardware.device).train()
    stage = max(text.stages, key=lambda stage: stage.steps)
    objectives = make_objectives(config, stage, text.tokenizer)
    optimizer = Optimizer(model, config.training, hardware)
    step = partial(train_step, model, objectives, optimizer, config, stage, 0)
    return seconds_for(lambda: step().tolist(), repeats=8)


def _validation_in_steps(config: Config, text: Text) -> float:
    """A forward pass costs about a third of a training step on as many tokens."""
    samples = (
        validation_sample(s.validation, s.number, config.training.validation_limit)[0]
        for s in text.stages
    )
    tokens = sum(int((sample.lengths + ENDS).sum()) for sample in samples)
    stage = max(text.stages, key=lambda stage: stage.steps)
    return tokens / int((stage.batch(0, config).lengths + ENDS).sum()) / 3
