"""A cheaper output layer for training: the sampled softmax (Bengio and Senécal 2008).

In a small model, scoring the whole vocabulary costs as much as all the blocks together. So a step
scores only some *candidates*: the batch's own tokens, and about `training.negatives` others, which
are drawn at random. The sampled negatives are importance-weighted, which makes the softmax's
denominator right on average. Validation and tests always use the whole vocabulary.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from babylm.data.sequences import IGNORE, Examples
from babylm.hardware import to_device
from babylm.model.batch import Batch, round_up
from babylm.training.objectives import Objective


class Sample(NamedTuple):
    candidates: np.ndarray  # [C] token ids, in rising order
    log_weights: np.ndarray  # [C] the log of each candidate's importance weight


def draw_sample(examples: Examples, objective: Objective, rng: np.random.Generator) -> Sample:
    vocabulary = np.arange(objective.tokenizer.size)
    own = np.union1d(examples.ids, examples.labels[examples.labels != IGNORE])
    others = np.delete(vocabulary, own)
    wanted = round_up(len(own) + objective.negatives, 128) - len(own)  # Round sizes are quicker.
    negatives = rng.permutation(others)[:wanted]
    log_weights = np.zeros(len(vocabulary))
    if len(negatives):
        log_weights[negatives] = math.log(len(others) / len(negatives))
    candidates = np.union1d(own, negatives)
    return Sample(candidates, log_weights[candidates])


def sampled_logits(
    model: nn.Module, objective: Objective, batch: Batch, targets: Tensor, sample: Sample
) -> tuple[Tensor, Tensor]:
    """Returns the candidates' logits, [K, C], and each target's index among the candidates, [K]."""
    candidates = to_device(sample.candidates, targets.device)
    logits = objective.logits(model, replace(batch, candidates=candidates))
    if logits.size(-1) > len(candidates):  # A model may ignore batch.candidates.
        logits = logits.index_select(-1, candidates)
    # Adding log w to a logit makes its token count w times in the softmax.
    logits = logits + to_device(sample.log_weights, logits.device, logits.dtype)
    return logits, torch.searchsorted(candidates, targets).where(targets != IGNORE, IGNORE)
