"""Asking a model questions: in float32, without dropout or gradients, and leaving it as it was."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from babylm.model import onednn
from babylm.model.batch import make_batch, to_device
from babylm.model.heads import Model

TOKENS_AT_ONCE = 2048  # enough to fill a CPU's matrix units, and few enough to stay in its cache


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def surprisals(
    model: Model, ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """[K]: -log p(target) at each kept token, in nats."""
    batch = make_batch(ids, lengths, keep, model.device)
    quick = model.device.type == "cpu" and onednn.available()
    with evaluating(model), onednn.OneDnnLinear() if quick else nullcontext():
        logits = model.word_logits(batch)
        values = F.cross_entropy(logits, to_device(targets, model.device), reduction="none")
    return values.cpu().numpy()
