"""Perplexity on held-out text. Measured for every age after every stage, it shows forgetting."""

import numpy as np
import torch

from babylm.config import MaskingConfig
from babylm.data.masking import mask_tokens
from babylm.data.sequences import IGNORE
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.model.heads import Model
from babylm.model.inference import TOKENS_AT_ONCE, surprisals
from babylm.seeds import generator


def perplexity(model: Model, tokenizer: Tokenizer, stage: Stage, limit: int) -> float | None:
    """The sample and its masks ignore the run's seed and masking, so runs compare."""
    held_out, rng = stage.validation.sequences, generator("validation", stage.number)
    if not len(held_out):
        return None
    sample = held_out.take(rng.permutation(len(held_out))[:limit])
    examples = mask_tokens(sample, tokenizer, MaskingConfig(), rng)
    parts = min(len(sample), 1 + len(examples.ids) // TOKENS_AT_ONCE)
    values = []
    for part in (examples.part(index, parts) for index in range(parts)):
        keep = np.flatnonzero(part.labels != IGNORE)
        values.append(surprisals(model, part.ids, part.lengths, keep, part.labels[keep]))
    return float(torch.from_numpy(np.concatenate(values)).double().mean().exp())
