"""The Transformer encoder: RoBERTa's (Liu et al. 2019), which both papers use.

Pre-norm, rotary positions and SwiGLU are switches, and are off in the papers' recipes.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.attention import Attention
from babylm.model.batch import Batch
from babylm.model.dropout import dropout
from babylm.model.embedding import TokenTable


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.gated = config.activation == "swiglu"
        self.up = nn.Linear(config.width, config.feed_forward * (2 if self.gated else 1))
        self.down = nn.Linear(config.feed_forward, config.width)

    def forward(self, x: Tensor) -> Tensor:
        if self.gated:
            gate, value = self.up(x).chunk(2, dim=-1)
            return self.down(F.silu(gate) * value)
        return self.down(F.gelu(self.up(x)))


class Block(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.attention = Attention(config)
        self.attention_norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = nn.LayerNorm(config.width, config.norm_epsilon)

    def forward(
        self, x: Tensor, batch: Batch, keep: Tensor | None, maps: list[Tensor] | None
    ) -> Tensor:
        """[T, D] -> [T, D]. With `keep`, all T tokens are attended to, but only K go on."""
        kept = x if keep is None else x.index_select(0, keep)
        if self.config.norm == "pre":
            x = kept + self.drop(self.attention(self.attention_norm(x), batch, keep, maps))
            return x + self.drop(self.feed_forward(self.feed_forward_norm(x)))
        x = self.attention_norm(kept + self.drop(self.attention(x, batch, keep, maps)))
        return self.feed_forward_norm(x + self.drop(self.feed_forward(x)))

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.config = config
        self.tokens = TokenTable(config, tokenizer)
        learned = config.positions == "learned"
        self.positions = nn.Embedding(config.max_tokens, config.width) if learned else None
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))

    def forward(
        self,
        batch: Batch,
        layers: int | None = None,
        maps: list[Tensor] | None = None,
        table: Tensor | None = None,  # self.tokens(), if the caller has it already
    ) -> Tensor:
        """The vectors of the batch's kept tokens, [K, D], after the first `layers` blocks."""
        x = F.embedding(batch.ids, self.tokens() if table is None else table)  # [T, D]
        if self.positions is not None:
            x = x + self.positions(batch.positions)
        x = dropout(self.norm(x), self.config.dropout, self.training)
        *lower, last = list(self.blocks)[:layers]
        for block in lower:
            x = block(x, batch, None, maps)  # [T, D]
        x = last(x, batch, batch.keep, maps)  # [K, D]: nothing reads the other tokens' outputs
        return F.layer_norm(x, x.shape[-1:]) if self.config.norm == "pre" else x
