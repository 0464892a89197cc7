"""What wraps the plain step: seeds, the schedule, precision, accumulation and processes."""

from collections.abc import Iterator
from contextlib import nullcontext
from functools import partial

from torch import Tensor

from babylm.config import Config
from babylm.data.sequences import Examples
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import Hardware, keep_freed_memory, own_random_state
from babylm.model.batch import Batch, labelled_batch
from babylm.model.kernels import QuickOnCpu, gains
from babylm.model.shapes import rounded_batch, should_round
from babylm.model.transformer import Model
from babylm.seeds import derive_seed, generator
from babylm.training import distributed
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives
from babylm.training.step import train_step


class _SharedOptimizer(Optimizer):
    """Each process has the gradient of its own pieces. Their sum is the whole batch's."""

    def step(self, factor: float) -> None:
        distributed.total_each([p.grad for p in self.parameters if p.grad is not None])
        super().step(factor)


class Updater:
    """One stage's objectives and optimizer."""

    def __init__(
        self, model: Model, config: Config, stage: Stage, tokenizer: Tokenizer, hardware: Hardware
    ) -> None:
        self.model, self.config, self.stage, self.hardware = model.train(), config, stage, hardware
        self.objectives = make_objectives(config, stage, tokenizer)
        shared = distributed.processes() > 1
        self.optimizer = (_SharedOptimizer if shared else Optimizer)(
            model, config.training, hardware
        )
        keep_freed_memory()
        self._kernels = QuickOnCpu if gains(config.model, hardware) else nullcontext
        self._batch = rounded_batch if should_round(config.model, hardware) else labelled_batch

    def update(self, step: int) -> Tensor:
        """Take the stage's `step`-th step. Returns each objective's loss, still on the device."""
        place = self.config.seed, self.stage.number, step
        rngs = {name: generator(*place, name) for name in self.objectives}
        factor, pieces = (
            self.stage.schedule.factor(step),
            partial(self._pieces, derive_seed(*place)),
        )
        with self.hardware.autocast(), self._kernels():
            losses = train_step(
                self.model, self.objectives, self.optimizer, step, rngs, factor, pieces
            )
        return distributed.total(losses)

    def _pieces(self, seed: int, name: str, examples: Examples) -> Iterator[tuple[Batch, Tensor]]:
        """This process's share of the batch, in `training.accumulate` pieces."""
        each, device = self.config.training.accumulate, self.hardware.device
        for index in range(distributed.rank() * each, (distributed.rank() + 1) * each):
            piece = examples.part(index, distributed.processes() * each)
            with own_random_state(device, derive_seed(seed, name, index)):  # for dropout
                yield self._batch(piece, device)

    @property
    def losses(self) -> Model:
        """The torch module that the losses are taken from."""
        return self.model
