"""Kernels that earlier releases put in the place of torch's. Nothing in the package uses them."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from babylm.data.sequences import IGNORE
from babylm.legacy import onednn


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
    usual = {"ignore_index": IGNORE, "label_smoothing": 0.0}
    changed = {key: value for key, value in options.items() if value != usual.get(key)}
    if changed == {"reduction": "sum"} and logits.ndim == 2 and targets.ndim == 1:
        return CrossEntropy.apply(logits, targets)
    return F.cross_entropy(logits, targets, **options)


_QUICK: dict[Callable, Callable] = {F.linear: onednn.linear, F.cross_entropy: _cross_entropy}


class QuickOnCpu(TorchFunctionMode):
    """Inside it, F.linear and F.cross_entropy take their quicker forms."""

    def __torch_function__(
        self, func: Callable, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return _QUICK.get(func, func)(*args, **(kwargs or {}))


OneDnnLinear = QuickOnCpu
