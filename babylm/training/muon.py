"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

Neither paper uses it. torch.optim.Muon always computes in bfloat16, which is slow on most laptops.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalise(update: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """For update = U S V', nearly U V': five Newton-Schulz steps push S towards 1."""
    tall = update.size(0) > update.size(1)
    x = update.T if tall else update
    x = (x / (x.norm() + 1e-7)).to(dtype)
    for _ in range(5):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315)
        x = torch.addmm(x, polynomial, x, beta=3.4445)  # 3.4445 x + polynomial @ x
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    def __init__(
        self, matrices: Iterable[Tensor], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for matrix in group["params"]:
                if "average" not in self.state[matrix]:
                    self.state[matrix]["average"] = torch.zeros_like(matrix)
                average = self.state[matrix]["average"].lerp_(matrix.grad, 1 - group["momentum"])
                nesterov = matrix.grad.lerp(average, group["momentum"])
                update = orthogonalise(nesterov, self.dtype)
                scale = 0.2 * max(matrix.shape) ** 0.5  # to AdamW's update size (Liu et al. 2025)
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.add_(update, alpha=-group["lr"] * scale)
