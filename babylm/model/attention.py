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
    """softmax(q k' / sqrt(E)) v, and the weights. q, k, v: [B, H, L, E]. The mask: [B, L, L]."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # [B, H, L, L]
    hidden = torch.where(mask, 0.0, -math.inf).to(scores.dtype)
    weights = (scores + hidden[:, None]).softmax(dim=-1)
    return dropout(weights, rate, training=True) @ v, weights


def sdpa_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0) -> Tensor:
    """The same in one fused call. With a mask, CUDA takes the memory-efficient kernel."""
    return F.scaled_dot_product_attention(q, k, v, mask[:, None], dropout_p=rate)


class Rotary(nn.Module):
    """Rotary positions (Su et al. 2021): turn pairs of features by angles that grow with position.

    A query's product with a key then depends only on how far apart they are.
    """

    turns: Tensor  # [max_tokens, 3H, E/2, 2] the cosine and sine of each angle

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        pairs = config.width // config.heads // 2
        speeds = (10_000 ** -(torch.arange(pairs) / pairs)).repeat(3 * config.heads, 1)
        speeds[2 * config.heads :] = 0  # values do not turn
        angles = torch.arange(config.max_tokens)[:, None, None] * speeds
        self.register_buffer("turns", torch.stack([angles.cos(), angles.sin()], -1), False)

    def forward(self, qkv: Tensor, positions: Tensor) -> Tensor:
        """[T, 3D] -> [T, 3D]. To turn a pair is to multiply two complex numbers."""
        turns = torch.view_as_complex(self.turns.index_select(0, positions))
        pairs = torch.view_as_complex(qkv.float().view(*turns.shape, 2))
        return torch.view_as_real(pairs * turns).flatten(1).to(qkv.dtype)


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.rotary = Rotary(config) if config.positions == "rotary" else None
        self.output = nn.Linear(config.width, config.width)

    def forward(
        self, x: Tensor, batch: Batch, keep: Tensor | None, maps: list[Tensor] | None
    ) -> Tensor:
        """[T, D] -> [T, D], or [K, D] with `keep`. Each grid's weights are added to `maps`."""
        rate = self.config.dropout if self.training else 0.0  # SDPA does not know about eval()
        qkv = self.qkv(x)  # [T, 3D]
        if self.rotary is not None:
            qkv = self.rotary(qkv, batch.positions)

        outputs = []
        slots = qkv.index_select(0, batch.token_of_slot)
        grids = slots.split([mask[..., 0].numel() for mask in batch.grids])
        for grid, mask in zip(grids, batch.grids, strict=True):
            heads = grid.view(*mask.shape[:2], 3, self.config.heads, -1)  # [B, L, 3, H, E]
            q, k, v = (part.transpose(1, 2) for part in heads.unbind(2))  # [B, H, L, E]
            if maps is None and self._use_sdpa(q, rate):
                y = sdpa_attention(q, k, v, mask, rate)
            else:
                y, weights = manual_attention(q, k, v, mask, rate)
                if maps is not None:
                    maps.append(weights)
            outputs.append(y.transpose(1, 2).reshape(len(grid), -1))  # [B * L, D]

        wanted = batch.slot_of_token if keep is None else batch.slot_of_token[keep]
        return self.output(torch.cat(outputs).index_select(0, wanted))

    def _use_sdpa(self, q: Tensor, rate: float) -> bool:
        if rate and q.device.type == "mps":
            return False  # its SDPA refuses dropout
        if self.config.attention == "auto":  # a CPU's SDPA is slow with dropout, and in bfloat16
            return q.device.type == "cuda" or (not rate and q.dtype == torch.float32)
        return self.config.attention == "sdpa"
