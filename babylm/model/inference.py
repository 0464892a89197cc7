"""Asking a model questions: in float32, without dropout or gradients, and leaving it as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

from babylm.data.sequences import IGNORE, Examples
from babylm.model.batch import make_batch, round_sizes, to_device
from babylm.model.registry import device_of

TOKENS_AT_ONCE = 768  # This many keep a CPU busy, and their logits still fit in its cache.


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
    model: nn.Module,
    ids: np.ndarray,
    lengths: np.ndarray,
    keep: np.ndarray,
    targets: np.ndarray,
    causal: bool = False,
) -> np.ndarray:
    """[K]: -log p(target) at each kept token, in nats."""
    device = device_of(model)
    wanted = len(keep)
    if device.type == "mps":
        ids, lengths, keep, targets = round_sizes(ids, lengths, keep, targets, sizes=8)
    with evaluating(model):
        logits = model(make_batch(ids, lengths, keep, device, causal))  # [K, V]
        nats = F.cross_entropy(logits, to_device(targets, device), reduction="none")
    return nats[:wanted].cpu().numpy()


def in_batches(model: nn.Module, lengths: np.ndarray) -> Iterator[slice]:
    """Runs of sequences with about as many tokens as the model's device should take at once."""
    size = TOKENS_AT_ONCE if device_of(model).type == "cpu" else 20 * TOKENS_AT_ONCE
    batch_of_sequence = lengths.cumsum() // size
    firsts = np.unique(batch_of_sequence, return_index=True)[1].tolist()
    for first, end in pairwise([*firsts, len(lengths)]):
        yield slice(first, end)


def label_surprisals(model: nn.Module, examples: Examples) -> np.ndarray:
    """[T]: the surprisal of each token's label, and 0 where it has none."""
    values = np.zeros(len(examples.ids), np.float32)
    starts = np.append(0, examples.lengths.cumsum())
    for sequences in in_batches(model, examples.lengths):
        tokens = slice(starts[sequences.start], starts[sequences.stop])
        ids, labels = examples.ids[tokens], examples.labels[tokens]
        keep = np.flatnonzero(labels != IGNORE)
        lengths = examples.lengths[sequences]
        values[tokens][keep] = surprisals(model, ids, lengths, keep, labels[keep], examples.causal)
    return values
