"""Perplexity on held-out text. Measured for every age after every stage, it shows forgetting.

Speech repeats itself: `what's that ?` is in the held-out transcripts and in the training ones. So
perplexity is also given for the utterances that occur nowhere in the run's training text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from babylm.config import MaskingConfig
from babylm.data.masking import mask_tokens, next_tokens
from babylm.data.sequences import IGNORE, Sequences
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError
from babylm.model.inference import label_surprisals
from babylm.model.transformer import Model
from babylm.seeds import generator


@dataclass(frozen=True)
class HeldOutLosses:
    nats: np.ndarray  # for each utterance of a sample, summed over its labels
    labels: np.ndarray  # how many it has

    def perplexity(self, which: np.ndarray | slice = slice(None)) -> float | None:
        count = self.labels[which].sum()
        mean = self.nats[which].sum() / max(1, count)
        if not mean < 700:  # beyond which a float cannot hold e to its power
            raise UserError(
                "The loss on held-out text is not finite, or nearly so: training has diverged. "
                "Start a new run with a lower training.learning_rate."
            )
        return math.exp(mean) if count else None


def validation_sample(stage: Stage, limit: int | None) -> tuple[Sequences, np.random.Generator]:
    """The sample and its masks ignore the run's seed and masking, so runs compare."""
    held_out, rng = stage.validation.sequences, generator("validation", stage.number)
    return held_out.take(rng.permutation(len(held_out))[:limit]), rng


def held_out_losses(
    model: Model,
    tokenizer: Tokenizer,
    texts: Sequences,
    rng: np.random.Generator,
    causal: bool,
    masks_only: bool = False,  # else a tenth of the selected tokens become random ones
) -> HeldOutLosses:
    masking = MaskingConfig(random=0) if masks_only else MaskingConfig()
    examples = (
        next_tokens(texts, tokenizer) if causal else mask_tokens(texts, tokenizer, masking, rng)
    )
    owner = np.repeat(np.arange(len(texts)), examples.lengths)
    nats = np.bincount(owner, label_surprisals(model, examples), len(texts))
    return HeldOutLosses(nats, np.bincount(owner, examples.labels != IGNORE, len(texts)))


def are_new(samples: Sequence[Sequences], stages: Sequence[Stage]) -> list[np.ndarray]:
    """For each utterance of each sample: is it absent from the training text of every age?"""
    keys = [list(sample.as_bytes()) for sample in samples]
    new = {key for found in keys for key in found}
    for stage in stages:
        new.difference_update(stage.train.sequences.as_bytes())
    return [np.array([key in new for key in found], bool) for found in keys]


def perplexity(
    model: Model, tokenizer: Tokenizer, stage: Stage, limit: int, causal: bool = False
) -> float | None:
    """Of masked tokens, or if `causal` of every next token. The two cannot be compared."""
    return held_out_losses(model, tokenizer, *validation_sample(stage, limit), causal).perplexity()
