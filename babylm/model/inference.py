"""Asking a model questions: in float32, without dropout or gradients, and leaving it as it was."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.data.sequences import IGNORE, Examples
from babylm.hardware import keep_freed_memory
from babylm.model.batch import make_batch, to_device
from babylm.model.kernels import QuickOnCpu
from babylm.model.shapes import round_sizes
from babylm.model.transformer import Model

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
    model: Model,
    ids: np.ndarray,
    lengths: np.ndarray,
    keep: np.ndarray,
    targets: np.ndarray,
    causal: bool = False,
) -> np.ndarray:
    """[K]: -log p(target) at each kept token, in nats."""
    return _surprisals(model, ids, lengths, keep, targets, causal).cpu().numpy()


def _surprisals(
    model: Model,
    ids: np.ndarray,
    lengths: np.ndarray,
    keep: np.ndarray,
    targets: np.ndarray,
    causal: bool,
) -> Tensor:
    keep_freed_memory()
    device, wanted = model.device, len(keep)
    if device.type == "mps":
        ids, lengths, keep, targets = round_sizes(ids, lengths, keep, targets, sizes=8)
    with evaluating(model), QuickOnCpu() if device.type == "cpu" else nullcontext():
        logits = model(make_batch(ids, lengths, keep, device, causal))
        return F.cross_entropy(logits, to_device(targets, device), reduction="none")[:wanted]


def label_surprisals(model: Model, examples: Examples) -> np.ndarray:
    """[T]: the surprisal of each token's label, and 0 where it has none."""
    values, edges = np.zeros(len(examples.ids), np.float32), np.append(0, examples.lengths.cumsum())
    parts = min(len(examples.lengths), 1 + len(examples.ids) // TOKENS_AT_ONCE)
    for part in np.array_split(np.arange(len(examples.lengths)), parts) if parts else ():
        tokens = slice(edges[part[0]], edges[part[-1] + 1])
        ids, lengths, labels = examples.ids[tokens], examples.lengths[part], examples.labels[tokens]
        keep = np.flatnonzero(labels != IGNORE)
        values[tokens][keep] = surprisals(model, ids, lengths, keep, labels[keep], examples.causal)
    return values
