"""Fewer distinct shapes, for devices that compile a kernel for each: MPS, and a CPU with oneDNN."""

import numpy as np
import torch
from torch import Tensor

from babylm.config import ModelConfig
from babylm.data.sequences import IGNORE, Examples
from babylm.hardware import Hardware
from babylm.model import onednn
from babylm.model.batch import Batch, make_batch, to_device
from babylm.model.kernels import gains


def should_round(model: ModelConfig, hardware: Hardware) -> bool:
    if hardware.device.type != "cpu":
        return hardware.device.type == "mps"
    if hardware.precision != "float32":  # in 16 bits, torch uses oneDNN itself
        return True
    # Added tokens would change dropout's draws, and so a seed's result, with the processor.
    return gains(model, hardware) and onednn.trains_quicker() and not model.dropout


def round_sizes(
    ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, labels: np.ndarray, sizes: int = 64
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add a few ignored tokens, so that only `sizes` sizes lie under the next power of two."""
    tokens, kept = (-n % max(4, 2 ** n.bit_length() // sizes) for n in (len(ids), len(keep)))
    return (
        np.pad(ids, (0, tokens)),
        np.pad(lengths, (0, tokens), constant_values=1),
        np.pad(keep, (0, kept)),
        np.pad(labels, (0, kept), constant_values=IGNORE),
    )


def rounded_batch(examples: Examples, device: torch.device) -> tuple[Batch, Tensor]:
    """labelled_batch, with the same loss and gradient."""
    keep, sizes = np.flatnonzero(examples.labels != IGNORE), 8 if device.type == "mps" else 64
    ids, lengths, keep, labels = round_sizes(
        examples.ids, examples.lengths, keep, examples.labels[keep], sizes
    )
    return make_batch(ids, lengths, keep, device, examples.causal), to_device(labels, device)
