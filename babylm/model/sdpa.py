"""Deciding whether attention may use torch's fused kernel, scaled_dot_product_attention (SDPA).

The kernel is quicker on a GPU, but it would ignore any edit that you make to the formula in
transformer.py. So it is used only after a check that the two still compute the same thing.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from babylm.config import ModelConfig
from babylm.hardware import own_random_state
from babylm.messages import notice

# Both take (q, k, v, mask, dropout rate). The formula also returns the attention weights.
Formula = Callable[[Tensor, Tensor, Tensor, Tensor, float], tuple[Tensor, Tensor]]
Kernel = Callable[[Tensor, Tensor, Tensor, Tensor, float], Tensor]


def safe_kernels() -> AbstractContextManager:
    """All but cuDNN's kernel, whose gradient can be NaN under a mask (PyTorch issue 196678)."""
    return sdpa_kernel(
        [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    )


def uses_sdpa(formula: Formula, sdpa: Kernel, config: ModelConfig, device: torch.device) -> bool:
    if config.attention == "manual":
        return False
    if config.attention == "auto" and device.type != "cuda":
        return False
    if device.type == "mps" and config.dropout:  # The kernel for MPS has no dropout.
        return False
    head_width = config.width // config.heads
    if not equals_sdpa(formula, sdpa, config.heads, head_width, config.max_tokens):
        return False
    in_16_bits = device.type != "mps" and torch.is_autocast_enabled(device.type)
    dtype = torch.get_autocast_dtype(device.type) if in_16_bits else torch.float32
    return kernel_is_sound(sdpa, head_width, device, dtype)


@cache
def kernel_is_sound(
    sdpa: Kernel, head_width: int, device: torch.device, dtype: torch.dtype
) -> bool:
    """Does the kernel, on this device and in this precision, agree with float64 on the CPU?"""
    rng = torch.Generator().manual_seed(0)
    qkv = torch.randn(3, 2, 2, 64, head_width, generator=rng)
    qkv[0, 1], qkv[1, 1] = qkv[0, 1] / 8 + 8, qkv[1, 1] / 8 - 8  # Very low scores are hard.
    mask = torch.ones(2, 64, 64, dtype=torch.bool).tril()
    found = []
    for inputs in (qkv.to(device, dtype), qkv.to(dtype).double()):
        with torch.inference_mode(False), torch.enable_grad():
            inputs = inputs.clone().requires_grad_()
            y = sdpa(inputs[0], inputs[1], inputs[2], mask.to(inputs.device, copy=True), 0.0)
            found.append(torch.cat([y[None], *torch.autograd.grad(y.sum(), inputs)]).cpu().double())
    is_close = torch.allclose(found[0][:, 0], found[1][:, 0], rtol=0.1, atol=0.1)
    if not (sound := is_close and bool(found[0].isfinite().all())):
        notice(f"SDPA gives wrong results on {device} in {dtype}, so attention uses the formula.")
    return sound


@cache
def equals_sdpa(formula: Formula, sdpa: Kernel, heads: int, head_width: int, length: int) -> bool:
    """Compare the formula and the kernel on random inputs of the model's sizes, in float64."""
    with own_random_state(torch.device("cpu"), seed=0), torch.enable_grad():
        shape = (2, heads, min(length, 512), head_width)
        try:
            # Large inputs reveal an edit that only acts on large scores, such as a cap.
            equal = all(_same_values(formula, sdpa, shape, scale) for scale in (1, 10))
            equal = equal and _same_dropout(formula, shape)
        except Exception:  # The formula will raise its own error when the model calls it.
            equal = False
    if not equal:
        notice("manual_attention no longer equals SDPA, so attention uses your formula.")
    return equal


def _same_values(formula: Formula, sdpa: Kernel, shape: tuple[int, ...], scale: float) -> bool:
    """Are the outputs and the gradients equal, for a full mask and for a causal one?"""
    q, k, v = ((scale * torch.randn(shape).double()).requires_grad_() for _ in range(3))
    full = torch.ones(shape[2], shape[2], dtype=torch.bool)
    mask = torch.stack([full, full.tril()])
    direction = torch.randn(shape).double()

    def with_gradients(y: Tensor) -> Tensor:
        return torch.stack([y, *torch.autograd.grad(y, (q, k, v), direction)])

    ours = formula(q, k, v, mask, 0.0)[0]
    torchs = sdpa(q, k, v, mask, 0.0)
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
