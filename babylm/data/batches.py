"""Which sequences a stage hears at each step.

Each pass takes every sequence once, in a new order (Shah, section 3.1), cut into batches.
"""

import numpy as np

from babylm.config import ENDS, Config
from babylm.data.sequences import Sequences
from babylm.data.stages import Stage
from babylm.schedule import batches_in_a_pass
from babylm.seeds import generator


class Batches:
    def __init__(self, stage: Stage, config: Config) -> None:
        self.stage = stage
        self.config = config
        self.sequences = stage.train.sequences
        self.costs = self.sequences.lengths + ENDS
        self.in_a_pass = batches_in_a_pass(len(self.costs), int(self.costs.sum()), config.training)
        self._last_pass: tuple[int, list[np.ndarray]] | None = None

    def __getitem__(self, step: int) -> Sequences:
        return self.sequences.take(self.indices(step))

    def indices(self, step: int) -> np.ndarray:
        current_pass, batch = divmod(step, self.in_a_pass)
        if self._last_pass is None or self._last_pass[0] != current_pass:
            self._last_pass = current_pass, self._shuffle_and_cut(current_pass)
        return self._last_pass[1][batch]

    def _shuffle_and_cut(self, current_pass: int) -> list[np.ndarray]:
        rng = generator(self.config.seed, self.stage.number, current_pass, "shuffle")
        order = rng.permutation(len(self.costs))
        numbers = np.arange(1, self.in_a_pass)
        if not self.config.training.batch_tokens:
            return np.split(order, numbers * self.config.training.batch_size)
        # Cut where the running count of tokens passes each batch's equal share.
        tokens = self.costs[order].cumsum()
        cuts = np.searchsorted(tokens, numbers * tokens[-1] / self.in_a_pass, side="right")
        # A sequence may be longer than a share, and yet no batch may be empty.
        beyond_one_each = np.maximum.accumulate(cuts - numbers).clip(0, len(order) - self.in_a_pass)
        return np.split(order, numbers + beyond_one_each)
