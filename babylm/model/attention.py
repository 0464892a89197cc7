"""Multi-head self-attention (Vaswani et al. 2017), written by hand and through PyTorch's SDPA."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import ModelConfig
from babylm.model.batch import Batch
from babylm.model.dropout import dropout


def manual_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0
) -> tuple[Tensor, Tensor]:
    """softmax(q k' / sqrt(E)) v, and the weights. q, k, v are [B, H, L, E]; the mask is [B, L]."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # [B, H, L, L]
    weights = scores.masked_fill(~mask[:, None, None, :], -math.inf).softmax(dim=-1)
    return dropout(weights, rate, training=True) @ v, weights


def sdpa_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0) -> Tensor:
    """The same in one fused call. With a mask, CUDA takes the memory-efficient kernel."""
    return F.scaled_dot_product_attention(q, k, v, mask[:, None, None, :], dropout_p=rate)


def rotate(x: Tensor, positions: Tensor) -> Tensor:
    """Rotary positions (Su et al. 2021): turn pairs of features by angles that grow with position.

    A query's product with a key then depends only on how far apart they are. x is [T, H, E].
    """
    half = x.size(-1) // 2
    speeds = 10_000 ** -(torch.arange(half, device=x.device) / half)
    angles = positions[:, None, None] * speeds  # [T, 1, E/2]
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    a, b = x.chunk(2, dim=-1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], dim=-1)


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.output = nn.Linear(config.width, config.width)

    def forward(
        self, x: Tensor, batch: Batch, keep: Tensor | None, maps: list[Tensor] | None
    ) -> Tensor:
        """[T, D] -> [T, D], or [K, D] with `keep`. Each grid's weights are added to `maps`."""
        heads = self.config.heads
        rate = self.config.dropout if self.training else 0.0  # SDPA does not know about eval()
        qkv = self.qkv(x).view(len(x), 3 * heads, -1)  # [T, 3H, E]
        if self.config.positions == "rotary":
            qk, v = qkv.split(2 * heads, dim=1)
            qkv = torch.cat([rotate(qk, batch.positions), v], dim=1)

        slots = qkv.index_select(0, batch.token_of_slot)
        grids = slots.split([mask.numel() for mask in batch.grids])
        outputs = []
        for grid, mask in zip(grids, batch.grids, strict=True):
            q, k, v = (t.transpose(1, 2) for t in grid.unflatten(0, mask.shape).chunk(3, dim=2))
            if maps is None and self._use_sdpa(x.device, rate):
                y = sdpa_attention(q, k, v, mask, rate)  # [B, H, L, E]
            else:
                y, weights = manual_attention(q, k, v, mask, rate)
                if maps is not None:
                    maps.append(weights)
            outputs.append(y.transpose(1, 2).reshape(mask.numel(), -1))  # [B * L, D]

        wanted = batch.slot_of_token if keep is None else batch.slot_of_token[keep]
        return self.output(torch.cat(outputs).index_select(0, wanted))

    def _use_sdpa(self, device: torch.device, rate: float) -> bool:
        if rate and device.type == "mps":
            return False  # its SDPA refuses dropout
        if self.config.attention == "auto":
            return device.type == "cuda" or not rate  # a CPU has no fused kernel with dropout
        return self.config.attention == "sdpa"
