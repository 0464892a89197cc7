"""Matrix products through oneDNN, as earlier releases offered them."""

from collections.abc import Mapping
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

ROWS = 32  # with fewer rows than this, the default is as quick


def available() -> bool:
    """The op is private to torch. Without it, everything here takes the plain path."""
    return _is_wide() and hasattr(torch.ops.mkldnn, "_linear_pointwise")


@cache
def _is_wide() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512"


@cache
def _processor() -> Mapping[str, Any]:
    """Its name and its instruction sets. Older torch cannot tell."""
    return torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}


def _is_quicker() -> bool:
    """On Intel's cores the default, which is Intel's own library, is the quicker one."""
    return available() and "Intel" not in _processor().get("cpu_name", "")


def trains_quicker() -> bool:
    """Zen 4 gains too little to pay for the backward pass's copies. AVX-VNNI came with Zen 5."""
    return _is_quicker() and _processor().get("avx_vnni", False)


def times(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias without gradients."""
    if a.ndim == 2 and a.is_cpu and a.dtype == torch.float32 and len(a) >= ROWS and _is_quicker():
        return torch.ops.mkldnn._linear_pointwise(a, b.T, bias, "none", [], "")
    return a @ b if bias is None else torch.addmm(bias, a, b)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return times(x, weight.T, bias)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        (x, weight), grad = ctx.saved_tensors, grads[0].contiguous()
        # A transposed left side is copied, and so is a transposed result. Copy the least.
        flip = grad.numel() > x.numel() + weight.numel()
        of_weight = times(x.T, grad).T if flip else times(grad.T, x)
        return times(grad, weight), of_weight, grad.sum(0) if ctx.needs_input_grad[2] else None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """F.linear. In 16 bits, torch uses oneDNN itself."""
    quicker = trains_quicker() if torch.is_grad_enabled() else _is_quicker()
    if x.ndim != 2 or len(x) < ROWS or torch.is_autocast_enabled("cpu") or not quicker:
        return F.linear(x, weight, bias)
    return _Linear.apply(x, weight, bias)
