"""When attention may use torch's fused kernel, scaled_dot_product_attention (SDPA).

The kernel is quicker on a GPU, but it cannot know that you have edited our formula. So it is used
only after a check, in this process, that the two still compute the same thing.
"""

from collections.abc import Callable
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from babylm.config import ModelConfig
from babylm.hardware import own_random_state
from babylm.messages import notice

Formula = Callable[[Tensor, Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor]]


def uses_sdpa(formula: Formula, config: ModelConfig, device: torch.device) -> bool:
    if config.attention == "manual":
        return False
    if config.attention == "auto" and device.type != "cuda":
        return False
    if device.type == "mps" and config.dropout:  # Its kernel refuses dropout.
        return False
    return equals_sdpa(formula, config.heads, config.width // config.heads, config.max_tokens)


@cache
def equals_sdpa(formula: Formula, heads: int, head_width: int, length: int) -> bool:
    """Compare the two on random inputs of the model's own sizes, in float64 on the CPU."""
    with own_random_state(torch.device("cpu"), seed=0), torch.enable_grad():
        shape = (2, heads, min(length, 512), head_width)
        try:
            # Large inputs show up an edit that only acts on large scores, such as a cap.
            equal = _same_values(formula, shape, 1) and _same_values(formula, shape, 10)
            equal = equal and _same_dropout(formula, shape)
        except Exception:  # The formula will raise its own error when the model calls it.
            equal = False
    if not equal:
        notice("manual_attention no longer equals SDPA, so attention uses your formula.")
    return equal


def _same_values(formula: Formula, shape: tuple[int, ...], scale: float) -> bool:
    """Are the outputs and the gradients equal, for a full mask and for a causal one?"""
    q, k, v = ((scale * torch.randn(shape).double()).requires_grad_() for _ in range(3))
    full = torch.ones(shape[2], shape[2], dtype=torch.bool)
    mask = torch.stack([full, full.tril()])
    direction = torch.randn(shape).double()

    def with_gradients(y: Tensor) -> Tensor:
        return torch.stack([y, *torch.autograd.grad(y, (q, k, v), direction)])

    ours = formula(q, k, v, mask, 0.0)[0]
    torchs = F.scaled_dot_product_attention(q, k, v, mask[:, None])
    return torch.allclose(with_gradients(ours), with_gradients(torchs), rtol=1e-7, atol=1e-8)


def _same_dropout(formula: Formula, shape: tuple[int, ...]) -> bool:
    """At a rate of a half, about half of the weights must be dropped, and the others doubled."""
    length = shape[2]
    q, k = torch.randn(shape).double(), torch.randn(shape).double()
    v = torch.eye(length).double().expand(*shape[:2], -1, -1)  # The output is then the weights.
    mask = torch.ones(shape[0], length, length, dtype=torch.bool)
    whole, dropped = formula(q, k, v, mask, 0.0)[0], formula(q, k, v, mask, 0.5)[0]
    kept = dropped != 0
    about_half = abs(kept.double().mean() - 0.5) < 3 / kept.numel() ** 0.5
    return bool(about_half) and torch.allclose(dropped[kept], 2 * whole[kept])
