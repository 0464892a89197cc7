"""The Transformer encoder (Vaswani et al. 2017) in RoBERTa's form (Liu et al. 2019).

Both papers use it. Read from the top: attention, a block, the stack of blocks, the two heads, and
`Model`, which joins them. Training and scoring both call `Model.forward`, so an edit here changes
both. Wherever you see rotary, SwiGLU, neighbours or endings, you can skip the line: the papers do
not use them, and variants.py explains them.

Shapes: a batch has B rows of L tokens, and K of those tokens are kept for a prediction. D is the
model's width and V the size of the vocabulary. There are H attention heads, each of width E = D /
H.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import Config, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch
from babylm.model.dropout import dropout
from babylm.model.sdpa import Formula, safe_kernels, uses_sdpa
from babylm.model.variants import Endings, Neighbours, Rotary, swiglu
from babylm.seeds import derive_seed


def manual_attention(
    q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0
) -> tuple[Tensor, Tensor]:
    """Scaled dot-product attention: softmax(q k' / sqrt(E)) v, with dropout at this rate.

    The rate is 0 outside training. q, k and v are [B, H, L, E], and the mask is [B, L, L]. Returns
    the output, [B, H, L, E], and the attention weights, [B, H, L, L].
    """
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))  # [B, H, L, L]
    penalty = torch.where(mask, 0.0, -math.inf).to(scores.dtype)  # The softmax turns -inf into 0.
    weights = (scores + penalty[:, None]).softmax(dim=-1)  # [B, H, L, L]
    return dropout(weights, rate, training=True) @ v, weights


def sdpa(q: Tensor, k: Tensor, v: Tensor, mask: Tensor, rate: float = 0.0) -> Tensor:
    """The same output from torch's fused kernel, which is quicker on a GPU."""
    with safe_kernels():
        return F.scaled_dot_product_attention(q, k, v, mask[:, None], dropout_p=rate)


class Attention(nn.Module):
    """Multi-head self-attention."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.qkv = nn.Linear(config.width, 3 * config.width)
        self.rotary = Rotary(config) if config.positions == "rotary" else None
        self.output = nn.Linear(config.width, config.width)

    @property
    def formula(self) -> Formula:
        """To try another kind of attention, return its function here."""
        return manual_attention

    def queries_keys_values(self, x: Tensor, batch: Batch) -> list[Tensor]:
        """[B, L, D] -> q, k and v, each [B, H, L, E]"""
        qkv = self.qkv(x).unflatten(-1, (3, self.config.heads, -1))  # [B, L, 3, H, E]
        if self.rotary is not None:
            qkv = self.rotary(qkv, batch.positions)
        return [part.transpose(1, 2) for part in qkv.unbind(dim=2)]

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """[B, L, D] -> [B, L, D]"""
        q, k, v = self.queries_keys_values(x, batch)
        rate = self.config.dropout if self.training else 0.0
        # SDPA is used on CUDA, and only while it gives the same results as the formula.
        if uses_sdpa(self.formula, sdpa, self.config, x.device):
            y = sdpa(q, k, v, batch.mask, rate)  # [B, H, L, E]
        else:
            y, _ = self.formula(q, k, v, batch.mask, rate)
        return self.output(y.transpose(1, 2).flatten(2))  # The heads' outputs go side by side.


class FeedForward(nn.Module):
    """A two-layer MLP, which is applied to each token on its own."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.gated = config.activation == "swiglu"
        self.up = nn.Linear(config.width, config.feed_forward * (2 if self.gated else 1))
        self.down = nn.Linear(config.feed_forward, config.width)

    def forward(self, x: Tensor) -> Tensor:
        x = self.up(x)
        x = swiglu(x) if self.gated else F.gelu(x)
        return self.down(x)


class Block(nn.Module):
    """Attention, then the feed-forward layer. Each has a residual connection and a LayerNorm."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.attention = Attention(config)
        self.attention_norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.feed_forward = FeedForward(config)
        self.feed_forward_norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.neighbours = Neighbours(config) if config.neighbours else None

    def forward(self, x: Tensor, batch: Batch) -> Tensor:
        """[B, L, D] -> [B, L, D]"""
        if self.neighbours is not None:
            x = x + self.neighbours(self.attention_norm(x), batch)
        if self.config.norm == "post":  # as in RoBERTa
            x = self.attention_norm(x + self.drop(self.attention(x, batch)))
            x = self.feed_forward_norm(x + self.drop(self.feed_forward(x)))
        else:  # pre-norm, as in GPT-2
            x = x + self.drop(self.attention(self.attention_norm(x), batch))
            x = x + self.drop(self.feed_forward(self.feed_forward_norm(x)))
        return x

    def drop(self, x: Tensor) -> Tensor:
        return dropout(x, self.config.dropout, self.training)


class TokenTable(nn.Module):
    """The embedding matrix, with a row for each token. The input and the output both use it."""

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(tokenizer.size, config.width))
        self.shared = Endings(config, tokenizer) if config.endings else None

    def forward(self) -> Tensor:
        """[V, D]"""
        return self.weight if self.shared is None else self.shared.add_to(self.weight)


class Encoder(nn.Module):
    """The embeddings and the stack of blocks: everything below the heads."""

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.config = config
        self.tokens = TokenTable(config, tokenizer)
        learned = config.positions == "learned"
        self.positions = nn.Embedding(config.max_tokens, config.width) if learned else None
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.final_norm: nn.Module = nn.Identity()
        if config.norm == "pre":  # A pre-norm block does not normalise its own output.
            self.final_norm = nn.LayerNorm(config.width, elementwise_affine=False)

    def embed(self, batch: Batch, table: Tensor) -> Tensor:
        x = F.embedding(batch.ids, table)  # [B, L, D]
        if self.positions is not None:
            x = x + self.positions(batch.positions)
        return dropout(self.norm(x), self.config.dropout, self.training)

    def forward(self, batch: Batch, table: Tensor, layers: int | None = None) -> Tensor:
        """[B, L, D]: every token's vector after all the blocks, or after the first `layers`."""
        x = self.embed(batch, table)
        for block in list(self.blocks)[:layers]:
            x = block(x, batch)
        return self.final_norm(x)


class LanguageModelHead(nn.Module):
    """Scores every token of the vocabulary. Its output weights are tied to the embeddings."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width) if config.head_layer else None
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.bias = nn.Parameter(torch.zeros(vocab_size))

    def forward(self, x: Tensor, table: Tensor, candidates: Tensor | None = None) -> Tensor:
        """[K, D] -> logits, [K, V]. A sampled softmax asks only for those of its `candidates`."""
        if self.dense is not None:
            x = F.gelu(self.dense(x))
        bias: Tensor = self.bias
        if candidates is not None:
            table, bias = table.index_select(0, candidates), bias.index_select(0, candidates)
        return F.linear(self.norm(x), table, bias)


def order_head(width: int, hidden: int) -> nn.Module:
    """Fung et al.'s three-layer MLP. Class 0 is the original order, and class 1 is an error."""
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
        # Making a layer uses up random numbers. fork_rng leaves the caller's generator as it was.
        with torch.random.fork_rng(devices=[]):
            self.encoder = Encoder(config.model, tokenizer)
            self.word_head = LanguageModelHead(config.model, tokenizer.size)
            self.order_head = None
            if config.word_order.enabled:
                self.order_head = order_head(config.model.width, config.word_order.head_width)
        # This overwrites every Linear and Embedding, so set any special starting values after it.
        initialise(self, config.model.init_std, derive_seed(config.seed, "weights"))

    def forward(self, batch: Batch) -> Tensor:
        """Logits, [K, V]: which token belongs at each kept position, or for a GPT, comes next?"""
        table = self.encoder.tokens()  # [V, D]
        x = self.encoder(batch, table)  # [B, L, D]
        return self.word_head(x[batch.keep], table, batch.candidates)

    def order_logits(self, batch: Batch) -> Tensor:
        """Logits, [K, 2], for a batch that keeps each utterance's <s>: were its words swapped?"""
        assert self.order_head is not None, "This model was built without word_order.enabled."
        x = self.encoder(batch, self.encoder.tokens(), self.order_layer)  # [B, L, D]
        return self.order_head(x[batch.keep])

    @property
    def device(self) -> torch.device:
        return self.word_head.bias.device


def initialise(model: nn.Module, std: float, seed: int) -> None:
    """Give every layer small, normally distributed weights and zero biases, as RoBERTa does.

    A layer's values depend only on the seed and the layer's name. So adding a layer leaves the
    others as they were, and two models that you want to compare start from the same weights.
    """
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear | nn.Embedding | TokenTable):
            rng = torch.Generator().manual_seed(derive_seed(seed, name))
            nn.init.normal_(module.weight, std=std, generator=rng)
        if isinstance(module, nn.Linear) and module.bias is not None:
            nn.init.zeros_(module.bias)
