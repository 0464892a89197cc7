"""What the loop leaves behind: rows of metrics.jsonl, a progress bar, snapshots and checkpoints.

Under torchrun, every process keeps count, and only the first writes files.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from torch import Tensor

from babylm.data.stages import Stage
from babylm.messages import UserError, notice, progress
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.training import distributed
from babylm.training.estimate import TimeEstimate
from babylm.training.objectives import Objective
from babylm.training.optimizer import Optimizer


class Recorder:
    def __init__(self, run: Run, state: Checkpoint, stages: list[Stage], last_step: float) -> None:
        self.run = run
        self.state = state
        self.settings = state.config.training
        begun_at = state.step if state.finished else state.step - state.stage_step
        self.last_step = int(min(last_step, begun_at + sum(s.schedule.steps for s in stages)))
        self.estimate = TimeEstimate()

    @contextmanager
    def stage(
        self, stage: Stage, objectives: Mapping[str, Objective], optimizer: Optimizer
    ) -> Iterator[None]:
        """Around a stage's steps. Whether they are finished or stopped, last.pt is then saved."""
        self.schedule, self.objectives, self.optimizer = stage.schedule, objectives, optimizer
        self.saved_at = time.time()
        self.estimate.pause()
        steps, done = stage.schedule.steps, self.state.stage_step
        with progress(None, f"stage {stage.number}", total=steps, initial=done) as self.bar:
            yield
        if self.state.stage_step < steps:
            self._log(event="stop", recent_losses=self._mean_losses())
        if not self._save():
            raise UserError(
                "The steps since the last checkpoint could not be saved. Make room, then --resume."
            )

    def after_step(self, losses: Tensor) -> None:
        state = self.state
        state.unlogged = (
            losses + state.unlogged.to(losses.device) if len(state.unlogged) else losses
        )
        self.bar.update()
        self.estimate.update(self.last_step - state.step)
        if (
            state.stage_step % self.settings.log_every == 0
            or state.stage_step == self.schedule.steps
        ):
            self._log_losses()
        if self.settings.takes_snapshot(state.step) and distributed.is_first():
            self._require_finite_weights()
            self.run.save_snapshot(replace(state, optimizer=None))
        if time.time() > self.saved_at + self.settings.save_every:
            self._save()

    def save_stage(self, finished: Checkpoint, scores: dict[str, Any]) -> None:
        self._log(event="validation", **scores)
        self.run.save_stage(replace(finished, metrics=self.state.metrics))
        notice(f"Stage {self.state.stage} is done, at step {self.state.step:,}.")

    def _save(self) -> bool:
        self._require_finite_weights()
        self.state.optimizer = self.optimizer.state_dict()
        saved = self.run.save_last(self.state) if distributed.is_first() else True
        self.saved_at = time.time()
        return saved

    def _mean_losses(self) -> dict[str, float]:
        """Each objective's mean since the last row. Reading them makes the host wait for a GPU."""
        state = self.state
        self._require_finite(bool(state.unlogged.isfinite().all()))
        rows = (row for row in reversed(state.metrics) if row["event"] == "train")
        steps = state.step - next(rows, {"step": 0})["step"]
        means = (state.unlogged / steps).tolist() if steps else []
        return dict(zip(self.objectives, means, strict=False))

    def _log_losses(self) -> None:
        losses = self._mean_losses()
        loss = sum(self.objectives[name].weight() * value for name, value in losses.items())
        rate = self.schedule.factor(self.state.stage_step - 1) * self.settings.learning_rate
        self._log(event="train", learning_rate=rate, loss=loss, losses=losses)
        self.state.unlogged = self.state.unlogged[:0]
        self.bar.set_postfix(loss=loss, refresh=False)

    def _log(self, **values: Any) -> None:
        self.state.metrics.append({"stage": self.state.stage, "step": self.state.step, **values})
        if distributed.is_first():
            self.run.append_metrics(self.state.metrics[-1])

    def _require_finite_weights(self) -> None:
        tensors = [self.state.unlogged, *self.state.weights.values()]
        self._require_finite(all(tensor.isfinite().all() for tensor in tensors))

    def _require_finite(self, finite: bool) -> None:
        if not finite:
            raise UserError(
                f"The loss is not finite at step {self.state.step:,}. The last good checkpoint is "
                "kept. Start a new run with a lower training.learning_rate."
            )
