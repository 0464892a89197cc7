"""The Transformer (Vaswani et al. 2017), as RoBERTa has it (Liu et al. 2019). Both papers use it.

Read from the top: attention, a block, the stack of blocks, the heads, and `Model`, which joins
them. Training and scoring both call `Model.forward`, so an edit here changes both. Pre-norm, rotary
positions, SwiGLU, endings and neighbours are switches, which are off in the papers' recipes.

Shapes: T tokens in the batch, K of them kept for an answer, D the width, V the vocabulary, H heads
of width E. Attention works on a grid of B rows with L slots each, which batch.py draws.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import Config, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch, from_grids, to_grids
from babylm.model.dropout import dropout
from babylm.model.endings import number_endings
from babylm.model.sdpa import Formula, sdpa, uses_sdpa
from babylm.seeds import derive_seed


def manual_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0
) -> tuple[Tensor, Tensor]:
    """softmax(q k' / sqrt(E)) v, and the weights. q, k, v: [B, H, L, E]. The mask: [B, L, L]."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # [B, H, L, L]
    penalty = torch.where(mask, 0.0, -math.inf).to(scores.dtype)  # What may not be seen gets -inf.
    weights = (scores + penalty[:, None]).softmax(dim=-1)  # [B, H, L, L]
    return dropout(weights, rate, training=True) @ v, weights


def rotate(qkv: Tensor, angles: Tensor) -> Tensor:
    """Turn the queries and keys of qkv, [T, 3, H, E], by each token's angles, [T, E / 2].

    Features are taken two at a time, as a point x + iy. Multiplying a point by cos a + i sin a
    turns it by the angle a.
    """
    points = torch.view_as_complex(qkv.float().unflatten(-1, (-1, 2)))  # [T, 3, H, E / 2]
    angles = torch.stack([angles, angles, torch.zeros_like(angles)], dim=1)  # Values stay put.
    turns = torch.complex(angles.cos(), angles.sin())[:, :, None]  # [T, 3, 1, E / 2]
    return torch.view_as_real(points * turns).flatten(-2).to(qkv.dtype)


class Rotary(nn.Module):
    """Rotary positions (Su et al. 2021): at position p, a point turns by p times its own speed.

    A query's product with a key depends on the angle between them, so only on their distance.
    """

    speeds: Tensor  # [E / 2] in radians a token, from 1 downwards

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads = config.heads
        points = config.width // config.heads // 2
        speeds = 10_000 ** -(torch.arange(points) / points)
        self.register_buffer("speeds", speeds, persistent=False)

    def forward(self, qkv: Tensor, positions: Tensor) -> Tensor:
        """[T, 3D] -> [T, 3D]"""
        angles = positions[:, None] * self.speeds
        return rotate(qkv.view(len(qkv), 3, self.heads, -1), angles).flatten(1)


class Attention(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.rotary = Rotary(config) if config.positions == "rotary" else None
        self.output = nn.Linear(config.width, config.width)

    @property
    def formula(self) -> Formula:
        return manual_attention

    def forward(
        self, x: Tensor, batch: Batch, keep: Tensor | None, maps: list[Tensor] | None
    ) -> Tensor:
        """[T, D] -> [T, D], or [K, D] with `keep`. The weights are appended to `maps`, if given."""
        qkv = self.qkv(x)  # [T, 3D]
        if self.rotary is not None:
            qkv = self.rotary(qkv, batch.positions)
        qkv = qkv.view(len(x), 3, self.config.heads, -1)  # [T, 3, H, E]
        rate = self.config.dropout if self.training else 0.0

        outputs = []
        for grid, mask in zip(to_grids(qkv, batch), batch.grids, strict=True):
            q, k, v = (part.transpose(1, 2) for part in grid.unbind(2))  # [B, H, L, E] each
            if maps is None and uses_sdpa(self.formula, self.config, x.device):
                y = sdpa(q, k, v, mask, rate)
            else:
                y, weights = self.formula(q, k, v, mask, rate)
                if maps is not None:
                    maps.append(weights)
            outputs.append(y.transpose(1, 2))  # [B, L, H, E]
        return self.output(from_grids(outputs, batch, keep).flatten(1))


def swiglu(x: Tensor) -> Tensor:
    """One half of the features is a gate on the other (Shazeer 2020)."""
    gate, value = x.chunk(2, dim=-1)
    return F.silu(gate) * value


class FeedForward(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.gated = config.activation == "swiglu"
        self.up = nn.Linear(config.width, config.feed_forward * (2 if self.gated else 1))
        self.down = nn.Linear(config.feed_forward, config.width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.up(x)
        x = swiglu(x) if self.gated else F.gelu(x)
        return self.down(x)


class Neighbours(nn.Module):
    """A learned share of the tokens on either side, which attention is slow to find on its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.before = nn.Parameter(torch.zeros(config.width))
        self.after = nn.Parameter(torch.zeros(config.width))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """[T, D] -> [T, D]. Nothing crosses from one sentence into the next."""
        follows = (batch.positions > 0)[:, None].to(x.dtype)  # [T, 1] 0 where a sentence starts
        from_before = x.roll(1, dims=0) * (follows * self.before)
        if batch.causal:
            return from_before
        from_after = (x * (follows * self.after)).roll(-1, dims=0)
        return from_before + from_after


class Block(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.attention = Attention(config)
        self.attention_norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.neighbours = Neighbours(config) if config.neighbours else None

    def forward(
        self, x: Tensor, batch: Batch, keep: Tensor | None, maps: list[Tensor] | None
    ) -> Tensor:
        """[T, D] -> [T, D]. With `keep`, all T tokens are attended to, but only K go on."""
        if self.neighbours is not None:
            x = x + self.neighbours(self.attention_norm(x), batch)
        kept = x if keep is None else x.index_select(0, keep)
        if self.config.norm == "pre":
            x = kept + self.drop(self.attention(self.attention_norm(x), batch, keep, maps))
            return x + self.drop(self.feed_forward(self.feed_forward_norm(x)))
        x = self.attention_norm(kept + self.drop(self.attention(x, batch, keep, maps)))
        return self.feed_forward_norm(x + self.drop(self.feed_forward(x)))

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)


class TokenTable(nn.Module):
    """A vector per token. With `model.endings`, plus a vector for each of its last few letters.

    Endings let `valleys`, heard twice, share what `dogs` taught about -s.
    """

    endings: Tensor  # [V, model.endings] rows of `shared`

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(tokenizer.size, config.width))
        self.shared = None
        if config.endings:
            endings = number_endings(tokenizer, config.endings)
            self.register_buffer("endings", endings, persistent=False)
            self.shared = nn.Embedding(int(self.endings.max()) + 1, config.width)

    def forward(self) -> Tensor:
        """[V, D]"""
        table: Tensor = self.weight
        if self.shared is not None:
            for ending in self.endings.T:  # The last letter, then the last two, and so on.
                table = table + self.shared.weight.index_select(0, ending)
        return table


class Encoder(nn.Module):
    """Everything below the heads."""

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.config = config
        self.tokens = TokenTable(config, tokenizer)
        learned = config.positions == "learned"
        self.positions = nn.Embedding(config.max_tokens, config.width) if learned else None
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.final_norm: nn.Module = nn.Identity()
        if config.norm == "pre":  # Pre-norm blocks leave their output as it is.
            self.final_norm = nn.LayerNorm(config.width, elementwise_affine=False)

    def embed(self, batch: Batch, table: Tensor) -> Tensor:
        x = F.embedding(batch.ids, table)  # [T, D]
        if self.positions is not None:
            x = x + self.positions(batch.positions)
        return dropout(self.norm(x), self.config.dropout, self.training)

    def forward(
        self,
        batch: Batch,
        layers: int | None = None,
        maps: list[Tensor] | None = None,
        table: Tensor | None = None,
    ) -> Tensor:
        """The kept tokens' vectors, [K, D], after all the blocks, or after the first `layers`."""
        x = self.embed(batch, self.tokens() if table is None else table)  # [T, D]
        *earlier, last = list(self.blocks)[:layers]
        for block in earlier:
            x = block(x, batch, None, maps)  # [T, D]
        x = last(x, batch, batch.keep, maps)  # [K, D], since nothing will read the other tokens
        return self.final_norm(x)


class WordHead(nn.Module):
    """RoBERTa's language-model head. Its output weights are the input embeddings."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width) if config.head_layer else None
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.bias = nn.Parameter(torch.zeros(vocab_size))

    def forward(
        self,
        x: Tensor,
        embeddings: Tensor,
        candidates: Tensor | None = None,
    ) -> Tensor:
        """[K, D] -> a logit for every token, [K, V], or for each of the candidates, [K, C]."""
        if self.dense is not None:
            x = F.gelu(self.dense(x))
        bias: Tensor = self.bias
        if candidates is not None:
            embeddings = embeddings.index_select(0, candidates)
            bias = bias.index_select(0, candidates)
        return F.linear(self.norm(x), embeddings, bias)


def order_head(width: int, hidden: int) -> nn.Module:
    """Fung et al.'s three-layer MLP. Class 0 is the original order, and class 1 an error."""
    return nn.Sequential(
        nn.Linear(width, hidden),
        nn.GELU(),
        nn.Linear(hidden, hidden),
        nn.GELU(),
        nn.Linear(hidden, 2),
    )


class Model(nn.Module):
    def __init__(self, config: Config, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.order_layer = config.word_order.layer
        # Torch's layers draw random numbers as they are made. The caller's must not be used up.
        with torch.random.fork_rng(devices=[]):
            self.encoder = Encoder(config.model, tokenizer)
            self.word_head = WordHead(config.model, tokenizer.size)
            self.order_head = None
            if config.word_order.enabled:
                self.order_head = order_head(config.model.width, config.word_order.head_width)
        # This overwrites every Linear and Embedding. Give a layer other starting values after it.
        initialise(self, config.model.init_std, derive_seed(config.seed, "weights"))

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [K, V]: which token belongs at each kept position, or comes after it?"""
        table = self.encoder.tokens()  # [V, D]
        x = self.encoder(batch, table=table)  # [K, D]
        return self.word_head(x, table, candidates=batch.candidates)

    def order_logits(self, batch: Batch) -> Tensor:
        """[K, 2], for a batch that keeps each <s>. The blocks above the head's are not run."""
        assert self.order_head is not None, "this model was built without word_order.enabled"
        return self.order_head(self.encoder(batch, self.order_layer))

    @property
    def device(self) -> torch.device:
        return self.word_head.bias.device


def initialise(model: nn.Module, std: float, seed: int) -> None:
    """Small normal weights and zero biases, as in RoBERTa.

    Each layer's values come from the seed and its own name. So adding a layer leaves the others as
    they were, and two conditions with one seed start alike.
    """
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear | nn.Embedding | TokenTable):
            rng = torch.Generator().manual_seed(derive_seed(seed, name))
            nn.init.normal_(module.weight, std=std, generator=rng)
        if isinstance(module, nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)
