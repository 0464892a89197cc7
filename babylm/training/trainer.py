"""What train.py adds around the training loop: validation, logs, checkpoints and a clean stop.

None of it changes what the model learns. loop.py has the algorithm, and knows nothing of this file.
Under torchrun, every process keeps count, and only the first writes files.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Any

from torch import Tensor

from babylm.config import TrainingConfig
from babylm.data.stages import Stage
from babylm.evaluation.perplexity import Validation
from babylm.hardware import Hardware
from babylm.messages import Stopped, UserError, notice, progress
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.timing import TimeEstimate
from babylm.training import distributed
from babylm.training.loop import train_stage
from babylm.training.optimizer import Optimizer, learning_rate_factor
from babylm.training.registry import make_objectives


def train_stages(
    run: Run,
    state: Checkpoint,  # where training starts; it is kept up to date
    stages: list[Stage],
    hardware: Hardware,
    test: Callable[[Trained], dict[str, Any]] = lambda trained: {},  # run after each stage
    last_stage: float = math.inf,
    max_steps: float = math.inf,
) -> None:
    config, settings = state.config, state.config.training
    model = state.model_with(state.weights).to(hardware.device)
    validation = Validation(stages, settings.validation_limit)
    to_train = [s for s in stages if s.number <= last_stage and not state.has_finished(s.number)]
    last_step = state.step + max_steps
    recorder = Recorder(run, state, to_train, last_step)

    def validate_and_save() -> None:
        finished = replace(state, finished=True)
        if distributed.is_first():
            with stop_at_once():
                trained = Trained.from_checkpoint(finished, hardware.device)
                scores = validation.measure(trained) | test(trained)
                recorder.save_stage(finished, scores)
        state.finished = True

    if not state.has_finished(0):
        validate_and_save()  # Stage 0 is the untrained model.
    for stage in to_train:
        if state.step >= last_step:
            return
        if state.stage != stage.number:
            state.stage, state.stage_step, state.finished = stage.number, 0, False
        optimizer = Optimizer(model, settings, hardware)
        if state.optimizer is not None:
            optimizer.load_state_dict(state.optimizer)

        steps = train_stage(model, optimizer, stage, state.tokenizer, config, state.stage_step)
        with stop_between_steps() as signals, recorder.recording(stage, optimizer):
            for step, losses in steps:
                state.weights = model.state_dict()
                state.step, state.stage_step = state.step + 1, step + 1
                if settings.average_steps:
                    update_average(state)
                recorder.after_step(losses)
                if state.step >= last_step or distributed.in_any_process(bool(signals)):
                    break
        if signals:
            raise Stopped(signals[0])
        if state.stage_step < stage.steps:
            return

        if settings.restart:  # As in Shah's experiment, only the weights carry over.
            state.optimizer = None
        validate_and_save()


def update_average(state: Checkpoint) -> None:
    """Move the running average of the weights, which is what gets tested, towards the weights.

    At a constant learning rate the weights keep jittering, and their average is about as good as if
    the rate had decayed. So every stage ends with a finished model. The average starts afresh in
    each stage and covers about its last `average_steps` steps, so it reflects the age just heard.
    """
    share = 1 / min(state.stage_step, state.config.training.average_steps)
    before = state.averaged_weights or state.weights
    state.averaged_weights = {
        name: before[name].to(now.device).lerp(now, share) if now.is_floating_point() else now
        for name, now in state.weights.items()
    }


class Recorder:
    """Writes metrics.jsonl, the snapshots and the checkpoints, and shows the progress bar."""

    def __init__(self, run: Run, state: Checkpoint, stages: list[Stage], last_step: float) -> None:
        self.run = run
        self.state = state
        self.settings = state.config.training
        begun_at = state.step if state.finished else state.step - state.stage_step
        self.last_step = int(min(last_step, begun_at + sum(s.steps for s in stages)))
        self.estimate = TimeEstimate()

    @contextmanager
    def recording(self, stage: Stage, optimizer: Optimizer) -> Iterator[None]:
        """Wraps a stage's steps. Whether they finish or are stopped, last.pt is then saved."""
        self.stage, self.optimizer = stage, optimizer
        self.objectives = make_objectives(self.state.config, stage, self.state.tokenizer)
        self.saved_at = time.time()
        self.estimate.pause()
        steps, done = stage.steps, self.state.stage_step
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
        if state.stage_step % self.settings.log_every == 0 or state.stage_step == self.stage.steps:
            self._log_losses()
        if takes_snapshot(self.settings, state.step) and distributed.is_first():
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
        factor = learning_rate_factor(self.stage, self.state.stage_step - 1, self.settings)
        rate = factor * self.settings.learning_rate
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


def takes_snapshot(settings: TrainingConfig, step: int) -> bool:
    every = settings.snapshot_every
    return step in settings.snapshots or (every > 0 and step % every == 0)


@contextmanager
def stop_between_steps() -> Iterator[list[int]]:
    """Make Ctrl-C and SIGTERM wait for the step to end. Yields the signals received so far.

    A second Ctrl-C stops at once, without saving.
    """
    received: list[int] = []

    def note(number: int) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with _handled_by(note):
        yield received


def stop_at_once() -> AbstractContextManager[None]:
    """Make them stop without waiting. A stage is saved before its tests, so nothing is lost."""

    def stop(number: int) -> None:
        raise Stopped(number)

    return _handled_by(stop)


@contextmanager
def _handled_by(handle: Callable[[int], None]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda n, frame: handle(n)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
