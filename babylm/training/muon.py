"""Muon (Jordan et al. 2024): momentum, with each matrix's update made nearly orthogonal.

Neither paper uses it. torch.optim.Muon always computes in bfloat16, which is slow on most laptops.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor


def orthogonalise(update: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """For update = U S V', nearly U V': five Newton-Schulz steps push S towards 1.

    It takes one matrix, or a stack of them.
    """
    tall = update.size(-2) > update.size(-1)
    x = update.mT if tall else update
    x = (x / (x.norm(dim=(-2, -1), keepdim=True) + 1e-7)).to(dtype).contiguous()
    for _ in range(5):
        gram = x @ x.mT
        x = 3.4445 * x + (2.0315 * gram @ gram - 4.7750 * gram) @ x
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
            matrices = [matrix for matrix in group["params"] if matrix.grad is not None]
            for shape in dict.fromkeys(matrix.shape for matrix in matrices):
                self._update([matrix for matrix in matrices if matrix.shape == shape], group)

    def _update(self, matrices: list[Tensor], group: dict[str, Any]) -> None:
        """Matrices of one shape go through as a stack, which takes fewer calls."""
        nesterov = []
        for matrix in matrices:
            if "average" not in self.state[matrix]:
                self.state[matrix]["average"] = torch.zeros_like(matrix)
            assert matrix.grad is not None
            average = self.state[matrix]["average"].lerp_(matrix.grad, 1 - group["momentum"])
            nesterov.append(matrix.grad.lerp(average, group["momentum"]))
        updates = orthogonalise(torch.stack(nesterov), self.dtype)
        # This scale gives the update about the size of AdamW's (Liu et al. 2025).
        scale = 0.2 * max(matrices[0].shape) ** 0.5
        for matrix, update in zip(matrices, updates, strict=True):
            matrix.mul_(1 - group["lr"] * group["weight_decay"])
            matrix.add_(update, alpha=-group["lr"] * scale)
