"""The table of token vectors. The model reads with it, and the word head answers with it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import ModelConfig
from babylm.data.tokenizer import Tokenizer


class TokenTable(nn.Module):
    """A vector per token. With `model.endings`, plus a vector for each of its last few letters.

    Neither paper has endings. They let `valleys`, heard twice, share what `dogs` taught about -s.
    """

    endings: Tensor  # [V, model.endings] rows of `shared`

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(tokenizer.size, config.width))
        self.shared = None
        if config.endings:
            self.register_buffer("endings", _endings(tokenizer, config.endings), persistent=False)
            self.shared = nn.Embedding(int(self.endings.max()) + 1, config.width)

    def forward(self) -> Tensor:
        """[V, D]"""
        if self.shared is None:
            return self.weight
        if self.weight.is_mps:  # where older versions of torch lack the quicker form below
            return self.weight + self.shared(self.endings).sum(dim=1)
        return self.weight + F.embedding_bag(self.endings, self.shared.weight, mode="sum")


def _endings(tokenizer: Tokenizer, longest: int) -> Tensor:
    """For each token, a number for its last letter, for its last two, and so on."""
    spelling = {index: token for token, index in tokenizer.vocabulary.items()}
    numbers: dict[str, int] = {}
    tokens = (spelling.get(index, "") for index in range(tokenizer.size))
    endings = ([token[-size:] for size in range(1, longest + 1)] for token in tokens)
    return torch.tensor([[numbers.setdefault(e, len(numbers)) for e in row] for row in endings])
