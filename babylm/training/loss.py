"""An objective's summed cross-entropy, and two ways to make it cheaper on a CPU."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples
from babylm.model.batch import make_batch, to_device
from babylm.model.heads import Model
from babylm.training.objectives import Objective


def summed_loss(model: Model, objective: Objective, examples: Examples) -> Tensor:
    ids, lengths, keep = examples.ids, examples.lengths, np.flatnonzero(examples.labels != IGNORE)
    labels, on_cpu = examples.labels[keep], model.device.type == "cpu"
    if on_cpu and torch.is_autocast_enabled("cpu"):
        ids, lengths, keep, labels = round_sizes(ids, lengths, keep, labels)
    logits = objective.logits(model, make_batch(ids, lengths, keep, model.device))  # [K, classes]
    targets = to_device(labels, model.device)
    if on_cpu:
        return CrossEntropy.apply(logits, targets)
    return F.cross_entropy(logits.float(), targets, reduction="sum")


class CrossEntropy(torch.autograd.Function):
    """F.cross_entropy, summed, with a quarter of its passes over the [K, V] logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        counted, targets = (targets != IGNORE)[:, None], targets.clamp(min=0)[:, None]
        probabilities = logits.softmax(dim=-1)
        right = probabilities.gather(1, targets).float()
        ctx.save_for_backward(probabilities.scatter_(1, targets, (right - 1).to(logits)), counted)
        return -(right.clamp(min=1e-38).log() * counted).sum()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        errors, counted = ctx.saved_tensors  # the gradient: probabilities, less 1 at the target
        return errors.mul_((grads[0] * counted).to(errors)), None


def round_sizes(
    ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add a few ignored tokens, since in bfloat16 a CPU compiles a kernel for every new shape."""
    tokens, kept = (-n % max(4, 2 ** n.bit_length() // 64) for n in (len(ids), len(keep)))
    return (
        np.pad(ids, (0, tokens)),
        np.pad(lengths, (0, tokens), constant_values=1),
        np.pad(keep, (0, kept)),
        np.pad(labels, (0, kept), constant_values=IGNORE),
    )
