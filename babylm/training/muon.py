"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

Neither paper uses it. torch.optim.Muon always computes in bfloat16, which is slow on most laptops.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from babylm.model.onednn import times, trains_quicker


def orthogonalise(update: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """For update = U S V', nearly U V': five Newton-Schulz steps push S towards 1.

    It takes one matrix, or a stack of them.
    """
    tall = update.size(-2) > update.size(-1)
    x = update.mT if tall else update
    x = (x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-7)).to(dtype).contiguous()
    for _ in range(5):
        gram = times(x, x.mT)
        polynomial = times(gram, gram).mul_(2.0315).add_(gram, alpha=-4.7750)
        x = times(polynomial, x).add_(x, alpha=3.4445)
    return x.mT if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for shape in dict.fromkeys(matrix.shape for matrix in group["params"]):
                self._update([m for m in group["params"] if m.shape == shape], group)

    def _update(self, matrices: list[Tensor], group: dict[str, Any]) -> None:
        """Matrices of one shape go through as a stack, which takes fewer calls."""
        nesterov = []
        for matrix in matrices:
            if "average" not in self.state[matrix]:
                self.state[matrix]["average"] = torch.zeros_like(matrix)
            assert matrix.grad is not None
            average = self.state[matrix]["average"].lerp_(matrix.grad, 1 - group["momentum"])
            nesterov.append(matrix.grad.lerp(average, group["momentum"]))
        if matrices[0].is_cpu and self.dtype == torch.float32 and trains_quicker():  # singly
            updates = [orthogonalise(update) for update in nesterov]
        else:
            updates = list(orthogonalise(torch.stack(nesterov), self.dtype))
        scale = 0.2 * max(matrices[0].shape) ** 0.5  # to AdamW's update size (Liu et al. 2025)
        for matrix, update in zip(matrices, updates, strict=True):
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(update, alpha=-group["lr"] * scale)
