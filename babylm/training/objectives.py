"""What the model is asked to do. An objective makes labelled examples, and says which head answers.

The loop sums each objective's mean cross-entropy. To add one, write a class like these two and add
it to OBJECTIVES.
"""

import math
from functools import lru_cache

import numpy as np
from torch import Tensor

from babylm.config import Config
from babylm.data.masking import mask_tokens
from babylm.data.sequences import IGNORE, Examples, Sequences, with_ends
from babylm.data.stages import Stage
from babylm.data.swaps import CORRUPTIONS
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch
from babylm.model.heads import Model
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
        """[K, classes], at the tokens that have labels."""
        return model.word_logits(batch)


class MaskedWords(Objective):
    """Each pass takes every sequence once, in a new order and with fresh masks (Shah, 3.1)."""

    def sequences(self, step: int) -> Sequences:
        sequences, size = self.stage.train.sequences, self.config.training.batch_size
        current_pass, batch = divmod(step, math.ceil(len(sequences) / size))
        order = _shuffle(len(sequences), self.config.seed, self.stage.number, current_pass)
        return sequences.take(order[batch * size : (batch + 1) * size])

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        return mask_tokens(self.sequences(step), self.tokenizer, self.config.masking, rng)


class WordOrder(Objective):
    """Were words swapped? Half of the texts have swaps, and none has masks (Fung et al.)."""

    def weight(self) -> float:
        return self.config.word_order.weight if self.config.word_order.enabled else 0.0

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        settings, train = self.config.word_order, self.stage.train
        size = settings.batch_size or self.config.training.batch_size
        short, texts, errors = settings.short_tokens, [], []
        for _ in range(20 * size):  # a batch falls short only if hardly any text can be corrupted
            chunk = rng.random() < settings.chunk_share or not len(train.utterances)
            source = train.sequences if chunk else train.utterances
            ids = source[int(rng.integers(len(source)))]
            if not chunk and short and rng.random() > short / len(ids):
                continue  # one swap stands out more in a short sentence, which also costs less
            text = self.tokenizer.decode(ids)
            corrupted = CORRUPTIONS[settings.corruption](text, rng, settings.swap_rate)
            if corrupted is not None:  # otherwise `hi` would be known to be right by its length
                errors.append(rng.random() < 0.5)
                texts.append(corrupted if errors[-1] else text)
            if len(texts) == size:
                break
        sequences = self.tokenizer.encode_normal(texts)
        fits = sequences.lengths + 2 <= self.config.model.max_tokens
        sequences = sequences.take(fits)
        ids = with_ends(sequences, self.tokenizer.bos, self.tokenizer.eos)
        labels = np.full_like(ids, IGNORE)
        labels[ids == self.tokenizer.bos] = np.array(errors)[fits]
        return Examples(ids, sequences.lengths + 2, labels)

    def logits(self, model: Model, batch: Batch) -> Tensor:
        return model.order_logits(batch)


OBJECTIVES: dict[str, type[Objective]] = {"masked": MaskedWords, "order": WordOrder}


@lru_cache(maxsize=1)
def _shuffle(size: int, seed: int, stage: int, current_pass: int) -> np.ndarray:
    return generator(seed, stage, current_pass, "shuffle").permutation(size)
