"""A cheaper output layer for training: the sampled softmax (Bengio and Senécal 2008).

The output layer is wider than all of a small model's blocks together, and most of it is for words
that are nowhere near the batch. So a step's examples name their candidates: the batch's own tokens,
and `training.negatives` others drawn at random. Each drawn token counts for all that it stands in
for, which makes the softmax's denominator right on average. Every test uses the whole vocabulary.
"""

import math
from dataclasses import replace

import numpy as np
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples
from babylm.model.batch import round_up, to_device


def draw_candidates(
    examples: Examples, vocab_size: int, negatives: int, rng: np.random.Generator
) -> Examples:
    own = np.union1d(examples.ids, examples.labels[examples.labels != IGNORE])
    others = np.delete(np.arange(vocab_size), own)
    wanted = round_up(len(own) + negatives, 128) - len(own)  # Round sizes are quicker.
    drawn = rng.permutation(others)[:wanted]
    log_weights = np.zeros(vocab_size)
    if len(drawn):
        log_weights[drawn] = math.log(len(others) / len(drawn))
    candidates = np.union1d(own, drawn)
    return replace(examples, candidates=candidates, log_weights=log_weights[candidates])


def weigh_candidates(logits: Tensor, examples: Examples) -> Tensor:
    """[K, C]: adding log w to a logit makes its token count w times in the softmax."""
    if examples.candidates is None or examples.log_weights is None:
        return logits
    if logits.size(-1) > len(examples.candidates):  # A model may ignore batch.candidates.
        logits = logits.index_select(-1, to_device(examples.candidates, logits.device))
    return logits + to_device(examples.log_weights, logits.device, logits.dtype)
