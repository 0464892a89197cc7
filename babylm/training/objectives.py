"""What the model learns to predict: masked tokens, the next token, or errors in word order.

An objective turns a step's utterances into labelled examples, and chooses the head that predicts
the labels. The loss of a step is the sum of each objective's mean cross-entropy times its weight.
Shah trains on MaskedWords alone, and Fung et al. add WordOrder. To add your own, see registry.py.
"""

from typing import Any

import numpy as np
from torch import Tensor

from babylm.config import Config
from babylm.data.masking import MASKING_RULES, next_tokens
from babylm.data.sequences import IGNORE, Examples, Sequences, enclose
from babylm.data.stages import Stage
from babylm.data.swaps import CORRUPTIONS
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch
from babylm.model.transformer import Model


class Objective:
    negatives = 0  # If this is above 0, the step uses a sampled softmax: see sampled.py.

    def __init__(self, config: Config, stage: Stage, tokenizer: Tokenizer) -> None:
        self.config = config
        self.stage = stage
        self.tokenizer = tokenizer

    def weight(self) -> float:
        """The factor on this objective's loss. An objective whose weight is 0 is not run."""
        return 1.0

    def sequences(self, step: int) -> Sequences:
        """The utterances that the model hears at a step, counted from the stage's start."""
        return self.stage.batch(step, self.config)

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        """The inputs and labels for a step. Draw only from `rng`, so that resuming is exact."""
        raise NotImplementedError

    def logits(self, model: Any, batch: Batch) -> Tensor:
        """[K, classes], at the labelled tokens. Override this to use another head."""
        return model(batch)


class MaskedWords(Objective):
    """Masked language modelling: predict hidden tokens from the words on both sides."""

    def weight(self) -> float:
        return 1 - self.config.next_token.share

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        _, sequences = divide_batch(self.sequences(step), self.config.next_token.share, step)
        mask = MASKING_RULES[self.config.masking.rule]
        return mask(sequences, self.tokenizer, self.config.masking, rng)


class NextToken(Objective):
    """Causal language modelling, as in a GPT: predict each token from the ones before it."""

    def weight(self) -> float:
        return self.config.next_token.share

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        sequences, _ = divide_batch(self.sequences(step), self.config.next_token.share, step)
        return next_tokens(sequences, self.tokenizer)


def divide_batch(sequences: Sequences, share: float, step: int) -> tuple[Sequences, Sequences]:
    """Return the first `share` of a batch, which is for NextToken, and the rest.

    The share is usually 0 or 1. In between, the model is a hybrid (Charpentier and Samuel 2024). A
    share that comes to 2.5 sequences takes 2 at one step and 3 at the next.
    """
    each_step = share * len(sequences)
    cut = int(each_step * (step + 1)) - int(each_step * step)
    return sequences.take(slice(cut)), sequences.take(slice(cut, None))


class WordOrder(Objective):
    """Fung et al.'s objective: say whether any of a text's words were swapped.

    It draws texts of its own from the stage, and corrupts half of them. Nothing is masked.
    """

    def weight(self) -> float:
        return self.config.word_order.weight if self.config.word_order.enabled else 0.0

    def examples(self, step: int, rng: np.random.Generator) -> Examples:
        settings = self.config.word_order
        corrupt = CORRUPTIONS[settings.corruption]
        size = settings.batch_size or self.config.training.batch_size
        texts, is_error = [], []
        for _ in range(20 * size):  # Give up in the end, if hardly any text can be corrupted.
            if (text := self.draw_text(rng)) is None:
                continue
            # A text such as `hi .` cannot be corrupted, so its length would give its label away.
            if (corrupted := corrupt(text, rng, settings.swap_rate)) is None:
                continue
            is_error.append(rng.random() < 0.5)
            texts.append(corrupted if is_error[-1] else text)
            if len(texts) == size:
                break

        sequences = self.tokenizer.encode_normal(texts)
        fits = sequences.lengths <= self.config.model.max_length
        ids, lengths = enclose(sequences.take(fits), self.tokenizer)
        labels = np.full_like(ids, IGNORE)
        labels[ids == self.tokenizer.bos] = np.array(is_error)[fits]  # The head reads each <s>.
        return Examples(ids, lengths, labels)

    def draw_text(self, rng: np.random.Generator) -> str | None:
        """A random chunk or sentence of the training text, or None if the draw is rejected."""
        settings, train = self.config.word_order, self.stage.train
        is_chunk = rng.random() < settings.chunk_share or not len(train.utterances)
        source = train.sequences if is_chunk else train.utterances
        ids = source[int(rng.integers(len(source)))]
        # A swap is easier to notice in a short sentence, so a recipe may favour those.
        short = settings.short_tokens
        if short and not (is_chunk and self.config.data.chunks) and rng.random() > short / len(ids):
            return None
        return self.tokenizer.decode(ids)

    def logits(self, model: Model, batch: Batch) -> Tensor:
        return model.order_logits(batch)
