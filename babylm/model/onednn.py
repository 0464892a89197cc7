"""Linear layers through oneDNN, for scoring. On AMD's AVX-512 cores, twice the default's speed."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

ROWS = 128  # oneDNN compiles a kernel for every new shape, so rows are rounded up to this


def available() -> bool:
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and hasattr(torch.ops.mkldnn, "_linear_pointwise")


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """F.linear of [T, D] in float32, without gradients."""
    if len(x) < ROWS:
        return F.linear(x, weight, bias)
    rounded = F.pad(x, (0, 0, 0, -len(x) % ROWS))
    return torch.ops.mkldnn._linear_pointwise(rounded, weight, bias, "none", [], "")[: len(x)]


class OneDnnLinear(TorchFunctionMode):
    """Inside this context, every F.linear is the function above."""

    def __torch_function__(
        self, func: Callable, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return (linear if func is F.linear else func)(*args, **(kwargs or {}))
