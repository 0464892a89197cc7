"""What the model is asked to do. An objective makes labelled examples, and says which head answers.

A step sums each objective's mean cross-entropy, times its weight. registry.py lists them.
"""

from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from babylm.config import Config
from babylm.data.batches import Batches
from babylm.data.masking import MASKING_RULES, next_tokens
from babylm.data.sequences import Examples, Sequences
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch


class Objective:
    negatives = 0  # If it is above 0, the step uses a sampled softmax: see sampled.py.

    def __init__(self, config: Config, stage: Stage, tokenizer: Tokenizer) -> None:
        self.config = config
        self.stage = stage
        self.tokenizer = tokenizer

    def weight(self) -> float:
        """Its share of the loss. An objective that weighs 0 is not run."""
        return 1.0

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        """The whole batch, for a step counted from the stage's start."""
        raise NotImplementedError

    def logits(self, model: Any, batch: Batch) -> Tensor:
        """[K, classes], at the tokens that have labels. Override it to answer with another head."""
        return model(batch)

    def sequences(self, step: int) -> Sequences:
        """The utterances that the model hears in this step."""
        return self._batches[step]

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self.stage, self.config)


class MaskedWords(Objective):
    """Fill in hidden tokens, seeing both sides. The masks are fresh in every pass."""

    def weight(self) -> float:
        return 1 - self.config.next_token.share

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        _, sequences = _divide(self.sequences(step), self.config.next_token.share, step)
        mask = MASKING_RULES[self.config.masking.rule]
        return mask(sequences, self.tokenizer, self.config.masking, rng)


class NextToken(Objective):
    """Predict each token from those before it: a GPT, or a hybrid (Charpentier and Samuel 2024)."""

    def weight(self) -> float:
        return self.config.next_token.share

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        sequences, _ = _divide(self.sequences(step), self.config.next_token.share, step)
        return next_tokens(sequences, self.tokenizer)


def _divide(sequences: Sequences, share: float, step: int) -> tuple[Sequences, Sequences]:
    """The first `share` of a batch, and the rest. A share of 2.5 sequences is 2 and 3 in turn."""
    each_step = share * len(sequences)
    cut = int(each_step * (step + 1)) - int(each_step * step)
    return sequences.take(slice(cut)), sequences.take(slice(cut, None))
