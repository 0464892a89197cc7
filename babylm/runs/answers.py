"""Is today's code still the model that some weights were trained as?

A checkpoint stores its model's answers on a few made-up sequences, and loading it computes them
again. An edit that changes what the model computes changes them. A tidy-up does not.
"""

import numpy as np
import torch
from torch import Tensor, nn

from babylm.config import Config
from babylm.data.sequences import Sequences, enclose
from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import make_batch
from babylm.model.inference import evaluating

TOLERANCE = 1e-4  # of the largest answer. Two processors differ by about a hundredth of this.


def model_answers(model: nn.Module, config: Config, tokenizer: Tokenizer) -> Tensor:
    """Some logits at every place of a short and a long sequence, in float32 on the CPU."""
    sizes = [min(size, config.model.max_length) for size in (5, 126)]
    made_up = [(7919 * np.arange(1, size + 1)) % tokenizer.size for size in sizes]
    ids, lengths = enclose(Sequences.from_lists(made_up), tokenizer)
    ids[1] = tokenizer.mask
    everywhere, cpu = np.arange(len(ids)), torch.device("cpu")
    share = config.next_token.share
    directions = [False] if share == 0 else [True] if share == 1 else [False, True]

    answers = []
    with evaluating(model):
        for causal in directions:
            logits = model(make_batch(ids, lengths, everywhere, cpu, causal))  # [T, V]
            answers.append(logits[:, :: max(1, tokenizer.size // 8)])
        if config.word_order.enabled:
            starts = lengths.cumsum() - lengths
            answers.append(model.order_logits(make_batch(ids, lengths, starts, cpu)))  # type: ignore[operator]
    return torch.cat([part.flatten() for part in answers])


def same_answers(now: Tensor, stored: Tensor, tolerance: float = TOLERANCE) -> bool:
    largest = float(stored.abs().max())
    return now.shape == stored.shape and not ((now - stored).abs() > tolerance * largest).any()
