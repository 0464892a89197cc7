"""The staged loop (Shah, section 3): train on one age, validate on all of them, save, go on."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from babylm.data.stages import Stage
from babylm.hardware import Hardware
from babylm.messages import UserError, notice, progress
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.perplexity import are_new, held_out_losses, validation_sample
from babylm.runs.trained import Trained
from babylm.training import distributed
from babylm.training.average import update_average
from babylm.training.estimate import TimeEstimate
from babylm.training.signals import stop_requests
from babylm.training.update import Updater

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
        self._tested = copy.deepcopy(self.model) if self.settings.average else self.model
        self._new: list[np.ndarray] = []  # which held-out utterances are not in training too
        self.writer = distributed.rank() == 0
        self.signals: list[int] = []

    def train(self, last_stage: float = math.inf, max_steps: float = math.inf) -> Checkpoint:
        """Train through `last_stage`, or until `max_steps` more steps or a signal. Always saves."""
        state = self.state
        stages = [stage for stage in self.stages if stage.number <= last_stage]
        self.last_step = state.step + max_steps
        self.planned = int(min(self.last_step, sum(stage.schedule.steps for stage in stages)))
        with stop_requests() as self.signals:
            if state.stage == 0 and not state.finished:
                self._finish_stage()
            self.saved_at, self._estimate = time.time(), TimeEstimate()
            for stage in stages:
                done = stage.number < state.stage + state.finished
                if not done and not self._must_stop():
                    self._train_stage(stage)
                    self._estimate.pause()
        return state

    def _train_stage(self, stage: Stage) -> None:
        state = self.state
        updater = Updater(self.model, self.config, stage, state.tokenizer, self.hardware)
        steps = stage.schedule.steps
        if state.optimizer is not None:
            updater.optimizer.load_state_dict(state.optimizer)
        if self.settings.average:  # a checkpoint's own weights are the average
            self.model.load_state_dict((state.optimizer or {}).get("weights", state.weights))
        if state.stage != stage.number:
            state.stage, state.stage_step, state.finished = stage.number, 0, False
            state.unlogged = torch.zeros(len(updater.objectives))
        state.unlogged = state.unlogged.to(self.hardware.device)

        bar = progress(None, f"stage {stage.number}", total=steps, initial=state.stage_step)
        with bar:
            while state.stage_step < steps:
                state.unlogged += updater.update(state.stage_step)
                state.step, state.stage_step = state.step + 1, state.stage_step + 1
                if self.settings.average:
                    update_average(self._tested, self.model, state.step, self.settings.average)
                bar.update()
                if state.stage_step % self.settings.log_every == 0 or state.stage_step == steps:
                    bar.set_postfix(loss=self._log_losses(updater), refresh=False)
                if self.writer and state.step in self.settings.snapshots:
                    self.run.save_snapshot(self._checkpoint())
                self._estimate.update(self.planned - state.step)
                if state.stage_step == steps:
                    break  # the stage's end is saved below
                if self._must_stop():
                    self._log(event="stop", recent_losses=self._mean_losses(updater))
                    if not self._save(updater):
                        raise UserError(
                            "The steps since the last checkpoint could not be saved. Make room, "
                            "then --resume."
                        )
                    return
                if time.time() > self.saved_at + self.settings.save_every:
                    self._save(updater)
        state.optimizer = None if self.settings.restart else self._to_go_on(updater)
        self._finish_stage()

    def _finish_stage(self) -> None:
        state = self.state
        state.finished = True
        if not self.writer:
            return
        self._checkpoint()  # a model that has diverged stops here
        trained = Trained.of_live_model(self._tested, state)
        validation = self._validate(trained)
        self._log(
            event="validation", **validation, **(self.evaluate(trained) if self.evaluate else {})
        )
        self.run.save_stage(replace(self._checkpoint(), optimizer=state.optimizer))
        self.saved_at = time.time()
        notice(f"Stage {state.stage} is done, at step {state.step:,}.")

    def _validate(self, trained: Trained) -> dict[str, dict[str, float | None]]:
        samples = [
            validation_sample(stage, self.settings.validation_limit) for stage in self.stages
        ]
        self._new = self._new or are_new([texts for texts, _ in samples], self.stages)
        row: dict[str, dict] = {"perplexity": {}, "perplexity_new": {}, "share_new": {}}
        for stage, sample, new in zip(self.stages, samples, self._new, strict=True):
            losses = held_out_losses(trained.model, trained.tokenizer, *sample, trained.causal)
            values = (
                losses.perplexity(),
                losses.perplexity(new),
                new.mean().item() if len(new) else None,
            )
            for by_age, value in zip(row.values(), values, strict=True):
                by_age[str(stage.number)] = value
        return row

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

    def _save(self, updater: Updater) -> bool:
        saved = not self.writer or self.run.save_last(
            replace(self._checkpoint(), optimizer=self._to_go_on(updater))
        )
        self.saved_at = time.time()
        return saved

    def _to_go_on(self, updater: Updater) -> dict[str, Any]:
        live = {"weights": self.model.state_dict()} if self.settings.average else {}
        return updater.optimizer.state_dict() | live

    def _checkpoint(self) -> Checkpoint:
        self.state.weights = self._tested.state_dict()
        tensors = [self.state.unlogged, *self.state.weights.values()]
        self._require_finite(all(tensor.isfinite().all() for tensor in tensors))
        return replace(self.state, optimizer=None)

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise UserError(
                f"The loss is not finite at step {self.state.step:,}. The last good checkpoint is "
                "kept. Start a new run with a lower training.learning_rate."
            )
