"""The Transformer (Vaswani et al. 2017), as RoBERTa has it (Liu et al. 2019). Both papers use it.

Read from the top: attention, a block, the stack of blocks, the heads, and `Model`, which joins
them. Pre-norm, rotary positions, SwiGLU, endings and neighbours are switches, off in the papers.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import wrap_torch_function

from babylm.config import Config, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch, within_sentences
from babylm.model.dropout import dropout
from babylm.model.endings import number_endings
from babylm.seeds import derive_seed


def manual_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0
) -> tuple[Tensor, Tensor]:
    """softmax(q k' / sqrt(E)) v, and the weights. q, k, v: [B, H, L, E]. The mask: [B, L, L]."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # [B, H, L, L]
    hidden = torch.where(mask, 0.0, -math.inf).to(scores.dtype)
    weights = (scores + hidden[:, None]).softmax(dim=-1)
    return (dropout(weights, rate, training=True) if rate else weights) @ v, weights


@wrap_torch_function(lambda *tensors: tensors)  # which lets kernels.py put a quicker form here
def rotate(qkv: Tensor, angles: Tensor) -> Tensor:
    """Take each query's and key's features two at a time, as points (x, y), and turn each point."""
    q, k, v = qkv.unbind(1)  # [T, H, E]
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]  # [T, 1, E / 2]
    turned = []
    for points in (q, k):
        x, y = points[..., 0::2], points[..., 1::2]
        turned.append(torch.stack([x * cos - y * sin, x * sin + y * cos], dim=-1).flatten(-2))
    return torch.stack([*turned, v], dim=1).to(qkv.dtype)


class Rotary(nn.Module):
    """Rotary positions (Su et al. 2021): at position p, a point turns by p times its own speed.

    A query's product with a key depends on the angle between them, so only on their distance.
    """

    speeds: Tensor  # [E / 2] in radians a token, from 1 downwards

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.heads, points = config.heads, config.width // config.heads // 2
        self.register_buffer("speeds", 10_000 ** -(torch.arange(points) / points), persistent=False)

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

    def forward(
        self, x: Tensor, batch: Batch, keep: Tensor | None, maps: list[Tensor] | None
    ) -> Tensor:
        """Project, split into heads, apply the formula, and join the heads: [T, D] -> [T, D]."""
        qkv = self.qkv(x)  # [T, 3D]
        if self.rotary is not None:
            qkv = self.rotary(qkv, batch.positions)
        heads = qkv.view(len(x), 3, self.config.heads, -1)  # [T, 3, H, E]
        rate = self.config.dropout if self.training else 0.0
        y = within_sentences(manual_attention, heads, batch, rate, self.config, keep, maps)
        return self.output(y.flatten(1))


@wrap_torch_function(lambda *tensors: tensors)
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
        return self.down((swiglu if self.gated else F.gelu)(self.up(x)))


class Neighbours(nn.Module):
    """A learned share of the tokens on either side, which attention is slow to find on its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.before, self.after = (nn.Parameter(torch.zeros(config.width)) for _ in range(2))

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        follows = (batch.positions > 0)[:, None].to(x.dtype)  # [T, 1] 0 where a sentence starts
        mixed = x.roll(1, 0) * (follows * self.before)
        return mixed if batch.causal else mixed + (x * (follows * self.after)).roll(-1, 0)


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
        return dropout(x, self.config.dropout, self.training) if self.config.dropout else x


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
            self.register_buffer("endings", number_endings(tokenizer, config.endings), False)
            self.shared = nn.Embedding(int(self.endings.max()) + 1, config.width)

    def forward(self, rows: Tensor | None = None) -> Tensor:
        """[V, D], or only some of its rows."""
        own = self.weight if rows is None else self.weight.index_select(0, rows)
        if self.shared is None:
            return own
        endings = self.endings if rows is None else self.endings[rows]
        return sum((self.shared.weight.index_select(0, ending) for ending in endings.T), own)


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
        plain = nn.LayerNorm(config.width, elementwise_affine=False)
        self.final_norm = plain if config.norm == "pre" else nn.Identity()

    def embed(self, batch: Batch, table: Tensor) -> Tensor:
        x = F.embedding(batch.ids, table)  # [T, D]
        if self.positions is not None:
            x = x + self.positions(batch.positions)
        x = self.norm(x)
        return dropout(x, self.config.dropout, self.training) if self.config.dropout else x

    def forward(
        self,
        batch: Batch,
        layers: int | None = None,
        maps: list[Tensor] | None = None,
        table: Tensor | None = None,
    ) -> Tensor:
        """For other heads: the kept tokens' vectors, [K, D], after the first `layers` blocks."""
        x = self.embed(batch, self.tokens() if table is None else table)
        blocks = list(self.blocks)[:layers]
        for block in blocks:
            x = block(x, batch, batch.keep if block is blocks[-1] else None, maps)
        return self.final_norm(x)


class WordHead(nn.Module):
    """RoBERTa's language-model head. Its output weights are the input embeddings."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width) if config.head_layer else None
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.bias = nn.Parameter(torch.zeros(vocab_size))

    def forward(self, x: Tensor, embeddings: Tensor, bias: Tensor | None = None) -> Tensor:
        x = self.norm(x if self.dense is None else F.gelu(self.dense(x)))
        return F.linear(x, embeddings, self.bias if bias is None else bias)  # [K, V]


def order_head(width: int, hidden: int) -> nn.Module:
    """Fung et al.'s three-layer MLP. Class 0 is the original order, and class 1 an error."""
    first, second, last = nn.Linear(width, hidden), nn.Linear(hidden, hidden), nn.Linear(hidden, 2)
    return nn.Sequential(first, nn.GELU(), second, nn.GELU(), last)


class Model(nn.Module):
    def __init__(self, config: Config, tokenizer: Tokenizer) -> None:
        super().__init__()
        order, self.order_layer = config.word_order, config.word_order.layer
        with torch.random.fork_rng(devices=[]):  # layers draw numbers, which are not the caller's
            self.encoder = Encoder(config.model, tokenizer)
            self.word_head = WordHead(config.model, tokenizer.size)
            # Made last, so that the other weights start the same with and without it.
            width = config.model.width
            self.order_head = order_head(width, order.head_width) if order.enabled else None
        initialise(self, config.model.init_std, derive_seed(config.seed, "weights"))

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [K, V]: which token belongs at each kept position, or comes after it?"""
        table, blocks = self.encoder.tokens(), self.encoder.blocks  # [V, D]
        x = self.encoder.embed(batch, table)  # [T, D]
        for block in blocks:  # after the last, nothing reads the tokens that are not kept
            x = block(x, batch, batch.keep if block is blocks[-1] else None, None)
        return self.word_head(self.encoder.final_norm(x), table)

    word_logits = forward

    def order_logits(self, batch: Batch) -> Tensor:
        """[K, 2], for a batch that keeps each <s>. The blocks above the head's are not run."""
        assert self.order_head is not None, "this model was built without word_order.enabled"
        return self.order_head(self.encoder(batch, self.order_layer))

    @property
    def device(self) -> torch.device:
        return self.word_head.bias.device


def initialise(model: nn.Module, std: float, seed: int) -> None:
    rng = torch.Generator().manual_seed(seed)
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Embedding | TokenTable):
            nn.init.normal_(module.weight, std=std, generator=rng)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)
