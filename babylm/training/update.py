"""What a step needs around it: its seeds, its learning rate, its precision and its pieces."""

from collections.abc import Iterator
from functools import partial

from torch import Tensor, nn

from babylm.config import Config
from babylm.data.sequences import Examples
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import Hardware, own_random_state
from babylm.legacy.moved import old_names
from babylm.model.batch import Batch, labelled_batch
from babylm.seeds import derive_seed, generator
from babylm.training import distributed
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives
from babylm.training.step import train_step


class Updater:
    """One stage's objectives and optimizer."""

    def __init__(
        self,
        model: nn.Module,
        config: Config,
        stage: Stage,
        tokenizer: Tokenizer,
        hardware: Hardware,
    ) -> None:
        self.model = model.train()
        self.config = config
        self.stage = stage
        self.hardware = hardware
        self.objectives = make_objectives(config, stage, tokenizer)
        self.optimizer = Optimizer(model, config.training, hardware)

    def update(self, step: int) -> Tensor:
        """Take the stage's `step`-th step. Returns each objective's loss, still on the device."""
        place = (self.config.seed, self.stage.number, step)
        rngs = {name: generator(*place, name) for name in self.objectives}
        factor = self.stage.schedule.factor(step)
        pieces = partial(self._pieces, derive_seed(*place))
        with self.hardware.autocast():
            losses = train_step(
                self.model, self.objectives, self.optimizer, step, rngs, factor, pieces
            )
        return distributed.total(losses)

    def _pieces(self, seed: int, name: str, examples: Examples) -> Iterator[tuple[Batch, Tensor]]:
        """This process's share of the batch, in `training.accumulate` pieces."""
        device = self.hardware.device
        per_process = self.config.training.accumulate
        first = distributed.rank() * per_process
        for index in range(first, first + per_process):
            piece = examples.part(index, distributed.processes() * per_process)
            # The step runs the model while this generator waits here, so dropout gets this seed.
            with own_random_state(device, derive_seed(seed, name, index)):
                yield labelled_batch(piece, device, rounded=self.hardware.compiles_each_shape)

    @property
    def losses(self) -> nn.Module:
        """The name that version 0.1 had for `model`."""
        return self.model


__getattr__ = old_names(__name__)
