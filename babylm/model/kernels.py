"""Quicker forms of four plain functions, for a CPU. Inside `QuickOnCpu`, they take their places.

The model and the step are written with the plain ones, and tests hold each two equal.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from babylm.config import ModelConfig
from babylm.data.sequences import IGNORE
from babylm.hardware import Hardware
from babylm.model import onednn, transformer


class CrossEntropy(torch.autograd.Function):
    """F.cross_entropy, summed, with a third of its passes over the [K, V] logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        counted, targets = (targets != IGNORE)[:, None], targets.clamp(min=0)[:, None]
        errors = logits.softmax(dim=-1)  # the gradient: probabilities, less 1 at the target
        right = errors.gather(1, targets).float()
        # 16 bits cannot tell 0.997 from 0.996, so 1 - right is taken as the sum of the others.
        wrong = errors.scatter_(1, targets, 0).sum(dim=-1, keepdim=True)
        ctx.save_for_backward(errors.scatter_(1, targets, -wrong), counted)
        logs = torch.where(right > 0.5, (-wrong.float()).log1p(), right.clamp(min=1e-38).log())
        return -(logs * counted).sum()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        errors, counted = ctx.saved_tensors
        return errors.mul_((grads[0] * counted).to(errors)), None


def _cross_entropy(logits: Tensor, targets: Tensor, **options: Any) -> Tensor:
    changed = {key: value for key, value in options.items() if value != _USUAL.get(key)}
    if changed == {"reduction": "sum"} and logits.ndim == 2 and targets.ndim == 1:
        return CrossEntropy.apply(logits, targets)
    return F.cross_entropy(logits, targets, **options)


class _Rotate(torch.autograd.Function):
    """To turn a point is to multiply by a complex number, and its gradient is turned back."""

    @staticmethod
    def forward(ctx: Any, qkv: Tensor, angles: Tensor) -> Tensor:
        ctx.turns = torch.complex(angles.cos(), angles.sin())[:, None, None]
        return _Rotate._turn(qkv, ctx.turns)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, None]:
        return _Rotate._turn(grads[0], ctx.turns.conj().resolve_conj()), None

    @staticmethod
    def _turn(qkv: Tensor, turns: Tensor) -> Tensor:
        turned = qkv.to(torch.float32, memory_format=torch.contiguous_format, copy=True)
        torch.view_as_complex(turned.unflatten(-1, (-1, 2)))[:, :2].mul_(turns)
        return turned.to(qkv.dtype)


class _SwiGLU(torch.autograd.Function):
    """Both halves of the gradient are written in place, where autograd would join two copies."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        gate, value = x.chunk(2, dim=-1)
        ctx.save_for_backward(x, opened := F.silu(gate))
        return opened * value

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Tensor:
        x, opened = ctx.saved_tensors
        (gate, value), result = x.chunk(2, dim=-1), torch.empty_like(x)
        of_gate, of_value = result.chunk(2, dim=-1)
        torch.mul(grads[0], opened, out=of_value)
        torch.ops.aten.silu_backward(grads[0] * value, gate, grad_input=of_gate)
        return result


_USUAL = {"ignore_index": IGNORE, "label_smoothing": 0.0}
_QUICK: dict[Callable, Callable] = {
    F.linear: onednn.linear,
    F.cross_entropy: _cross_entropy,
    transformer.rotate: _Rotate.apply,
    transformer.swiglu: _SwiGLU.apply,
}


class QuickOnCpu(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _QUICK.get(func, func)(*args, **(kwargs or {}))


def gains(model: ModelConfig, hardware: Hardware) -> bool:
    """Does training gain from these? A model as small and plain as the demo's does not."""
    enough = hardware.precision != "float32" or model.width >= 96 or model.positions == "rotary"
    return hardware.device.type == "cpu" and enough
