"""The encoder with its heads: one predicts words, and one detects errors in word order."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import Config, ModelConfig
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import Batch
from babylm.model.embedding import TokenTable
from babylm.model.encoder import Encoder
from babylm.seeds import derive_seed


class WordHead(nn.Module):
    """RoBERTa's masked-language-model head. Its output weights are the input embeddings."""

    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.width, config.width)
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)
        self.bias = nn.Parameter(torch.zeros(vocab_size))

    def forward(self, x: Tensor, embeddings: Tensor) -> Tensor:
        return F.linear(self.norm(F.gelu(self.dense(x))), embeddings, self.bias)  # [K, V]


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
        self.encoder = Encoder(config.model, tokenizer)
        self.word_head = WordHead(config.model, tokenizer.size)
        # Made last, so that the other weights start the same with and without it.
        order, self.order_layer = config.word_order, config.word_order.layer
        self.order_head = (
            order_head(config.model.width, order.head_width) if order.enabled else None
        )
        initialise(self, config.model.init_std, derive_seed(config.seed, "weights"))

    @property
    def device(self) -> torch.device:
        return self.word_head.bias.device

    def word_logits(self, batch: Batch) -> Tensor:
        """[K, V]: which token belongs at each kept position?"""
        table = self.encoder.tokens()  # [V, D]
        return self.word_head(self.encoder(batch, table=table), table)

    def order_logits(self, batch: Batch) -> Tensor:
        """[K, 2], for a batch that keeps each <s>. The blocks above the head's are not run."""
        assert self.order_head is not None, "this model was built without word_order.enabled"
        return self.order_head(self.encoder(batch, self.order_layer))


def initialise(model: nn.Module, std: float, seed: int) -> None:
    rng = torch.Generator().manual_seed(seed)
    for module in model.modules():
        if isinstance(module, nn.Linear | nn.Embedding | TokenTable):
            nn.init.normal_(module.weight, std=std, generator=rng)
        if isinstance(module, nn.Linear):
            nn.init.zeros_(module.bias)
