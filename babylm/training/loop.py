"""The staged loop (Shah, section 3): train on one age, validate on all of them, save, go on."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from babylm.data.stages import Stage
from babylm.hardware import Hardware
from babylm.messages import UserError, duration, notice, progress
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.training import distributed
from babylm.training.signals import stop_requests
from babylm.training.update import Updater
from babylm.training.validation import perplexity

Evaluate = Callable[[Trained], dict[str, Any]]  # further values for a stage's validation row


class Trainer:
    def __init__(
        self,
        run: Run,
        start: Checkpoint,
        stages: list[Stage],
        hardware: Hardware,
        evaluate: Evaluate | None = None,
    ) -> None:
        self.run, self.stages, self.hardware, self.evaluate = run, stages, hardware, evaluate
        self.state = replace(start, metrics=list(start.metrics))  # kept current as we go
        self.config, self.settings = start.config, start.config.training
        self.model = Trained.from_checkpoint(start, hardware.device).model
        self.writer = distributed.rank() == 0
        self.signals: list[int] = []

    def train(self, last_stage: float = math.inf, max_steps: float = math.inf) -> Checkpoint:
        """Train through `last_stage`, or until `max_steps` more steps or a signal. Always saves."""
        state = self.state
        stages = [stage for stage in self.stages if stage.number <= last_stage]
        self.first_step, self.last_step = state.step, state.step + max_steps
        self.planned = sum(stage.schedule.steps for stage in stages)
        with stop_requests() as self.signals:
            if state.stage == 0 and not state.finished:
                self._finish_stage()
            self.started, self.saved_at, self.estimated = time.time(), time.time(), False
            for stage in stages:
                done = stage.number < state.stage + state.finished
                if not done and not self._must_stop():
                    self._train_stage(stage)
        return state

    def _train_stage(self, stage: Stage) -> None:
        state = self.state
        updater = Updater(self.model, self.config, stage, state.tokenizer, self.hardware)
        steps = stage.schedule.steps
        if state.optimizer is not None:
            updater.optimizer.load_state_dict(state.optimizer)
        if state.stage != stage.number:
            state.stage, state.stage_step, state.finished = stage.number, 0, False
            state.unlogged = torch.zeros(len(updater.objectives))
        state.unlogged = state.unlogged.to(self.hardware.device)

        bar = progress(None, f"stage {stage.number}", total=steps, initial=state.stage_step)
        with bar:
            while state.stage_step < steps:
                state.unlogged += updater.update(state.stage_step)
                state.step, state.stage_step = state.step + 1, state.stage_step + 1
                bar.update()
                if state.stage_step % self.settings.log_every == 0 or state.stage_step == steps:
                    bar.set_postfix(loss=self._log_losses(updater), refresh=False)
                if self.writer and state.step in self.settings.snapshots:
                    self.run.save_snapshot(self._checkpoint())
                self._estimate_time()
                if state.stage_step == steps:
                    break  # the stage's end is saved below
                if self._must_stop():
                    self._log(event="stop", recent_losses=self._mean_losses(updater))
                    self._save(updater)
                    return
                if time.time() > self.saved_at + self.settings.save_every:
                    self._save(updater)
        state.optimizer = None if self.settings.restart else updater.optimizer.state_dict()
        self._finish_stage()

    def _finish_stage(self) -> None:
        state, limit = self.state, self.settings.validation_limit
        state.finished = True
        if not self.writer:
            return
        self._checkpoint()  # a model that has diverged stops here
        by_age = {
            str(stage.number): perplexity(self.model, state.tokenizer, stage, limit)
            for stage in progress(self.stages, "validating", unit="age")
        }
        trained = Trained(self.model, state.tokenizer, self.config, state.stage, state.step)
        scores = self.evaluate(trained) if self.evaluate else {}
        self._log(event="validation", perplexity=by_age, **scores)
        self.run.save_stage(replace(self._checkpoint(), optimizer=state.optimizer))
        self.saved_at = time.time()
        notice(f"Stage {state.stage} is done, at step {state.step:,}.")

    def _must_stop(self) -> bool:
        signalled = distributed.total(torch.tensor(len(self.signals)))  # all stop at the same step
        return bool(signalled) or self.state.step >= self.last_step

    def _mean_losses(self, updater: Updater) -> dict[str, float]:
        """Each objective's mean since the last row. Reading them makes the host wait for a GPU."""
        steps = (self.state.stage_step - 1) % self.settings.log_every + 1
        means = (self.state.unlogged / steps).tolist()
        self._require_finite(all(map(math.isfinite, means)))
        return dict(zip(updater.objectives, means, strict=True)) if any(means) else {}

    def _log_losses(self, updater: Updater) -> float:
        losses = self._mean_losses(updater)
        loss = sum(updater.objectives[name].weight() * value for name, value in losses.items())
        factor = updater.stage.schedule.factor(self.state.stage_step - 1)
        rate = factor * self.settings.learning_rate
        self._log(event="train", learning_rate=rate, loss=loss, losses=losses)
        self.state.unlogged.zero_()
        return loss

    def _log(self, **values: Any) -> None:
        self.state.metrics.append({"stage": self.state.stage, "step": self.state.step, **values})
        if self.writer:
            self.run.append_metrics(self.state.metrics[-1])

    def _save(self, updater: Updater) -> None:
        if self.writer:
            optimizer = updater.optimizer.state_dict()
            self.run.save_last(replace(self._checkpoint(), optimizer=optimizer))
        self.saved_at = time.time()

    def _checkpoint(self) -> Checkpoint:
        self.state.weights = self.model.state_dict()
        tensors = [self.state.unlogged, *self.state.weights.values()]
        self._require_finite(all(tensor.isfinite().all() for tensor in tensors))
        return replace(self.state, optimizer=None)

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise UserError(
                f"The loss is not finite at step {self.state.step:,}. The last good checkpoint is "
                "kept. Start a new run with a lower training.learning_rate."
            )

    def _estimate_time(self) -> None:
        done, elapsed = self.state.step - self.first_step, time.time() - self.started
        if not self.estimated and done >= 3 and elapsed > 5:
            self.estimated = True
            left = min(self.planned, self.last_step) - self.state.step
            notice(f"About {duration(left * elapsed / done)} of training to go ({left:,} steps).")
