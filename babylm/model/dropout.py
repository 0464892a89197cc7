"""Dropout, with a quicker version for the CPU, where drawing random numbers is slow."""

import torch
import torch.nn.functional as F
from torch import Tensor


def dropout(x: Tensor, rate: float, training: bool) -> Tensor:
    if rate == 0 or not training:
        return x
    return bit_dropout(x, rate) if x.device.type == "cpu" else F.dropout(x, rate)


def bit_dropout(x: Tensor, rate: float) -> Tensor:
    """F.dropout, but with four 16-bit draws cut from each random 64-bit integer."""
    words = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: x.numel()].view(x.shape)  # uniform from -32768 to 32767
    kept = draws >= int(rate * 65536) - 32768
    return x * kept.to(x.dtype).div_(1 - rate)
