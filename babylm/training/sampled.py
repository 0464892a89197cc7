"""A cheaper output layer for training: sampled softmax (Bengio and Senécal 2008).

The output layer is wider than all of a small model's blocks together, and most of it is for words
that are nowhere near the batch. So a step keeps the batch's own tokens, and `training.negatives`
others drawn at random. Each of those counts for all that it stands in for, which makes the
softmax's denominator right on average. Validation and every test use the whole vocabulary.
"""

import math
from dataclasses import replace

import numpy as np
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples
from babylm.model.batch import Batch, to_device
from babylm.model.transformer import Model
from babylm.training.objectives import Objective


class Sampled(Objective):
    """Another objective, with its tokens numbered anew in a small vocabulary of the step's own."""

    def __init__(self, whole: Objective) -> None:
        super().__init__(whole.config, whole.stage, whole.tokenizer)
        self.whole = whole

    def weight(self) -> float:
        return self.whole.weight()

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        examples = self.whole.examples(step, rng)
        labelled, used = examples.labels != IGNORE, np.zeros(self.tokenizer.size, bool)
        used[examples.ids] = used[examples.labels[labelled]] = True
        own, others = np.flatnonzero(used), np.flatnonzero(~used)
        wanted = self.config.training.negatives
        drawn = rng.permutation(others)[: wanted + -(len(own) + wanted) % 128]  # a round total
        self.rows, self.own = np.concatenate([own, drawn]), len(own)
        self.log_weight = math.log(len(others) / len(drawn)) if len(drawn) else 0.0
        number = used.cumsum() - 1
        labels = np.where(labelled, number[examples.labels.clip(0)], IGNORE)
        return replace(examples, ids=number[examples.ids], labels=labels)

    def logits(self, model: Model, batch: Batch) -> Tensor:
        rows = to_device(self.rows, model.device)
        table, bias = model.encoder.tokens(rows), model.word_head.bias.index_select(0, rows)
        bias[self.own :] += self.log_weight
        return model.word_head(model.encoder(batch, table=table), table, bias)
