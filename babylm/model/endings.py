"""Which tokens end in the same letters, for `model.endings`. Neither paper has endings."""

import torch
from torch import Tensor

from babylm.data.tokenizer import Tokenizer


def number_endings(tokenizer: Tokenizer, longest: int) -> Tensor:
    """For each token, a number for its last letter, for its last two, and so on."""
    spelling = {index: token for token, index in tokenizer.vocabulary.items()}
    numbers: dict[str, int] = {}
    tokens = (spelling.get(index, "") for index in range(tokenizer.size))
    endings = ([token[-size:] for size in range(1, longest + 1)] for token in tokens)
    return torch.tensor([[numbers.setdefault(e, len(numbers)) for e in row] for row in endings])
