"""Optional parts of the Transformer, which help a small model learn in minutes.

Neither paper uses them. Each has a setting in ModelConfig, and the shapes are as in transformer.py.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch


class Rotary(nn.Module):
    """Rotary position embeddings (Su et al. 2021), in place of learned ones.

    The features of a query or key are taken in pairs, as points in a plane. At position p, each
    point is rotated by p times its own frequency. A dot product depends on the angle between two
    points, so an attention score then depends on how far apart the tokens are, and not on where.
    """

    frequencies: Tensor  # [E / 2] in radians a token

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        pairs = config.width // config.heads // 2
        frequencies = 10_000 ** -(torch.arange(pairs) / pairs)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, qkv: Tensor, positions: Tensor) -> Tensor:
        """[B, L, 3, H, E] -> the same, with the queries and keys rotated."""
        angles = positions[..., None] * self.frequencies  # [B, L, E / 2]
        angles = torch.stack([angles, angles, torch.zeros_like(angles)], dim=2)  # 0 for the values
        # Multiplying the complex number x + iy by cos a + i sin a rotates it by the angle a.
        points = torch.view_as_complex(qkv.float().unflatten(-1, (-1, 2)))  # [B, L, 3, H, E / 2]
        turns = torch.complex(angles.cos(), angles.sin())[:, :, :, None]  # [B, L, 3, 1, E / 2]
        return torch.view_as_real(points * turns).flatten(-2).to(qkv.dtype)


def swiglu(x: Tensor) -> Tensor:
    """A gated activation (Shazeer 2020): half of the features scale the other half."""
    gate, value = x.chunk(2, dim=-1)
    return F.silu(gate) * value


class Neighbours(nn.Module):
    """A learned mix of the previous and the next token, which attention is slow to find itself."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.before = nn.Parameter(torch.zeros(config.width))
        self.after = nn.Parameter(torch.zeros(config.width))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """[B, L, D] -> [B, L, D]. Nothing crosses from one utterance into the next in its row."""
        continues = (batch.positions > 0)[..., None].to(x.dtype)  # [B, L, 1] 0 at each <s>
        from_before = x.roll(1, dims=1) * (continues * self.before)
        if batch.causal:
            return from_before
        from_after = (x * (continues * self.after)).roll(-1, dims=1)
        return from_before + from_after


class Endings(nn.Embedding):
    """An embedding for a token's last letter, another for its last two, and so on.

    They are added to the token's own. So `valleys`, which is heard twice, shares what `dogs` has
    taught the model about -s.
    """

    rows: Tensor  # [V, model.endings] the rows of `weight` that each token adds

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        spelling = {index: token for token, index in tokenizer.vocabulary.items()}
        row_of_ending: dict[str, int] = {}
        rows = []
        for index in range(tokenizer.size):
            endings = [spelling.get(index, "")[-size:] for size in range(1, config.endings + 1)]
            rows.append([row_of_ending.setdefault(e, len(row_of_ending)) for e in endings])
        super().__init__(len(row_of_ending), config.width)
        self.register_buffer("rows", torch.tensor(rows), persistent=False)

    def add_to(self, table: Tensor) -> Tensor:
        """[V, D] -> [V, D]"""
        for rows in self.rows.T:
            table = table + self.weight.index_select(0, rows)
        return table
