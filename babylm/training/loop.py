"""The staged loop (Shah, section 3): train on one age, validate on all of them, save, go on."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from babylm.data.stages import Stage
from babylm.hardware import Hardware
from babylm.messages import UserError, notice, progress
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.perplexity import Validation
from babylm.runs.trained import Trained
from babylm.training import distributed
from babylm.training.average import is_averaged, move_average, newest_share
from babylm.training.estimate import TimeEstimate
from babylm.training.sharing import Donation, SharedStages
from babylm.training.signals import stop_requests
from babylm.training.update import Updater

Evaluate = Callable[[Trained], dict[str, Any]]  # It gives further values for a validation row.


class Trainer:
    def __init__(
        self,
        run: Run,
        start: Checkpoint,
        stages: list[Stage],
        hardware: Hardware,
        evaluate: Evaluate | None = None,
        shared: SharedStages | None = None,  # the stages that other runs of a study have trained
    ) -> None:
        self.run = run
        self.stages = stages
        self.hardware = hardware
        self.evaluate = evaluate
        self.shared = shared
        self.config = start.config
        self.settings = start.config.training
        self.state = replace(start, metrics=list(start.metrics))  # We keep it current as we go.
        self.model = Trained.from_checkpoint(start, hardware.device).model
        # This is the model that is tested and saved: the weights' average, if there is one.
        self.tested = copy.deepcopy(self.model) if is_averaged(self.settings) else self.model
        self.validation = Validation(stages, self.settings.validation_limit)
        self.writer = distributed.rank() == 0  # Of several processes, only the first writes files.
        self.signals: list[int] = []
        self.estimate = TimeEstimate()

    def train(self, last_stage: float = math.inf, max_steps: float = math.inf) -> Checkpoint:
        """Train through `last_stage`, or until `max_steps` more steps or a signal. Always saves."""
        state = self.state
        stages = [stage for stage in self.stages if stage.number <= last_stage]
        self.last_step = state.step + max_steps
        self.planned = int(min(self.last_step, sum(stage.schedule.steps for stage in stages)))
        with stop_requests() as self.signals:
            if not state.has_finished(0):
                self._finish_stage()  # Stage 0 is the untrained model.
            self.saved_at = time.time()
            for stage in stages:
                if not state.has_finished(stage.number) and not self._must_stop():
                    self._train_or_copy(stage)
                    self.estimate.pause()
        return state

    def _train_or_copy(self, stage: Stage) -> None:
        if self.shared is None:
            self._train_stage(stage)
            return
        with self.shared.turn(stage.number):
            if donation := self.shared.find(stage.number):
                self._copy_stage(donation)
            else:
                self._train_stage(stage)

    def _train_stage(self, stage: Stage) -> None:
        state = self.state
        updater = self._enter(stage)
        steps = stage.schedule.steps
        with progress(None, f"stage {stage.number}", total=steps, initial=state.stage_step) as bar:
            while state.stage_step < steps:
                state.unlogged += updater.update(state.stage_step)
                state.step += 1
                state.stage_step += 1
                if is_averaged(self.settings):
                    share = newest_share(self.settings, state.step, state.stage_step)
                    move_average(self.tested, self.model, share)

                bar.update()
                self.estimate.update(self.planned - state.step)
                if state.stage_step % self.settings.log_every == 0 or state.stage_step == steps:
                    bar.set_postfix(loss=self._log_losses(updater), refresh=False)
                if self.writer and state.step in self.settings.snapshots:
                    self.run.save_snapshot(self._checkpoint())
                if state.stage_step == steps:
                    break  # The stage's end is saved below.
                if self._must_stop():
                    self._save_before_stopping(updater)
                    return
                if time.time() > self.saved_at + self.settings.save_every:
                    self._save(updater)
        state.optimizer = None if self.settings.restart else self._optimizer_state(updater)
        self._finish_stage()

    def _enter(self, stage: Stage) -> Updater:
        """Begin a stage, or take it up where a checkpoint left it."""
        state = self.state
        updater = Updater(self.model, self.config, stage, state.tokenizer, self.hardware)
        if state.optimizer is not None:
            updater.optimizer.load_state_dict(state.optimizer)
        if is_averaged(self.settings):
            self.model.load_state_dict((state.optimizer or {}).get("weights", state.weights))
        if state.stage != stage.number:
            state.stage = stage.number
            state.stage_step = 0
            state.finished = False
            state.unlogged = torch.zeros(len(updater.objectives))
        state.unlogged = state.unlogged.to(self.hardware.device)
        return updater

    def _copy_stage(self, donation: Donation) -> None:
        """Become what training the stage would have made us."""
        state, end = self.state, donation.end
        earlier = [row for row in state.metrics if row["stage"] < end.stage]
        logged = [r for r in end.metrics if r["stage"] == end.stage and r["event"] == "train"]
        for theirs in [*donation.snapshots, end]:
            state.stage = theirs.stage
            state.step = theirs.step
            state.stage_step = theirs.stage_step
            state.finished = False
            state.unlogged = theirs.unlogged
            state.metrics = earlier + [row for row in logged if row["step"] <= theirs.step]
            self.tested.load_state_dict(theirs.weights)
            if theirs is not end:
                self.run.save_snapshot(self._checkpoint())
        state.optimizer = end.optimizer
        notice(f"Stage {end.stage} is copied from a run that is the same so far.")
        same_text = donation.validation == self.validation.digest
        self._finish_stage(
            {k: end.metrics[-1][k] for k in Validation.COLUMNS} if same_text else None
        )

    def _finish_stage(self, validated: dict[str, Any] | None = None) -> None:
        state = self.state
        state.finished = True
        if not self.writer:
            return
        self._require_finite_weights()
        trained = Trained.of_live_model(self.tested, state)
        row: dict[str, Any] = validated or self.validation.measure(trained)
        if self.evaluate:
            row |= self.evaluate(trained)
        self._log(event="validation", **row)
        end = self._checkpoint(state.optimizer)
        if self.shared and state.stage > 0:  # It comes first, so that no kill can fall between.
            self.shared.offer(self.run, end, self.validation.digest)
        self.run.save_stage(end)
        self.saved_at = time.time()
        notice(f"Stage {state.stage} is done, at step {state.step:,}.")

    def _must_stop(self) -> bool:
        # The processes add up their signals, so that all of them stop at the same step.
        signalled = distributed.total(torch.tensor(len(self.signals)))
        return bool(signalled) or self.state.step >= self.last_step

    def _mean_losses(self, updater: Updater) -> dict[str, float]:
        """Each objective's mean since the last row. Reading them makes the host wait for a GPU."""
        steps = self.state.stage_step % self.settings.log_every or self.settings.log_every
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

    def _save_before_stopping(self, updater: Updater) -> None:
        self._log(event="stop", recent_losses=self._mean_losses(updater))
        if not self._save(updater):
            raise UserError(
                "The steps since the last checkpoint could not be saved. Make room, then --resume."
            )

    def _save(self, updater: Updater) -> bool:
        saved = True
        if self.writer:
            saved = self.run.save_last(self._checkpoint(self._optimizer_state(updater)))
        self.saved_at = time.time()
        return saved

    def _optimizer_state(self, updater: Updater) -> dict[str, Any]:
        """A checkpoint's own weights are the tested ones, so the live ones are saved here."""
        state = updater.optimizer.state_dict()
        if is_averaged(self.settings):
            state["weights"] = self.model.state_dict()
        return state

    def _checkpoint(self, optimizer: dict[str, Any] | None = None) -> Checkpoint:
        self._require_finite_weights()
        self.state.weights = self.tested.state_dict()
        return replace(self.state, optimizer=optimizer)

    def _require_finite_weights(self) -> None:
        tensors = [self.state.unlogged, *self.tested.parameters()]
        self._require_finite(all(tensor.isfinite().all() for tensor in tensors))

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise UserError(
                f"The loss is not finite at step {self.state.step:,}. The last good checkpoint is "
                "kept. Start a new run with a lower training.learning_rate."
            )
