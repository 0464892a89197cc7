"""What the model is asked to do. An objective makes labelled examples, and says which head answers.

A step sums each objective's mean cross-entropy, times its weight. registry.py lists them.
"""

import math
from functools import lru_cache

import numpy as np
from torch import Tensor

from babylm.config import Config
from babylm.data.masking import mask_tokens, next_tokens
from babylm.data.sequences import Examples, Sequences
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch
from babylm.model.transformer import Model
from babylm.seeds import generator


class Objective:
    def __init__(self, config: Config, stage: Stage, tokenizer: Tokenizer) -> None:
        self.config, self.stage, self.tokenizer = config, stage, tokenizer

    def weight(self) -> float:
        """Its share of the loss. An objective that weighs 0 is not run."""
        return 1.0

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        """The whole batch, for a step counted from the stage's start."""
        raise NotImplementedError

    def logits(self, model: Model, batch: Batch) -> Tensor:
        """[K, classes], at the tokens that have labels. Override it to answer with another head."""
        return model(batch)

    @property
    def _own_head(self) -> bool:
        return type(self).logits is not Objective.logits

    def sequences(self, step: int) -> Sequences:
        """The step's utterances. Each pass takes every one once, in a new order (Shah, 3.1)."""
        sequences, size = self.stage.train.sequences, self.config.training.batch_size
        current_pass, batch = divmod(step, math.ceil(len(sequences) / size))
        order = _shuffle(len(sequences), self.config.seed, self.stage.number, current_pass)
        return sequences.take(order[batch * size : (batch + 1) * size])

    def _shares(self, step: int) -> tuple[Sequences, Sequences]:
        """Those for next-token training, and the rest. Fractions carry over from step to step."""
        sequences = self.sequences(step)
        each = self.config.next_token.share * len(sequences)
        cut = int(each * (step + 1)) - int(each * step)
        return sequences.take(slice(cut)), sequences.take(slice(cut, None))


class MaskedWords(Objective):
    """Fill in hidden tokens, seeing both sides. The masks are fresh in every pass."""

    def weight(self) -> float:
        return 1 - self.config.next_token.share

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        return mask_tokens(self._shares(step)[1], self.tokenizer, self.config.masking, rng)


class NextToken(Objective):
    """Predict each token from those before it: a GPT, or a hybrid (Charpentier and Samuel 2024)."""

    def weight(self) -> float:
        return self.config.next_token.share

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        return next_tokens(self._shares(step)[0], self.tokenizer)


@lru_cache(maxsize=1)
def _shuffle(size: int, seed: int, stage: int, current_pass: int) -> np.ndarray:
    return generator(seed, stage, current_pass, "shuffle").permutation(size)
