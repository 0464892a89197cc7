"""Is today's code still the code that trained a run? Its *fingerprint* says.

A fingerprint is what the code makes of a fixed, made-up text. It has three parts:

    token_ids          the tokenizer's ids for the text
    reference_logits   the model's logits on made-up ids
    first_steps        what three steps of training on the text do to the starting weights
                       (in training/first_steps.py)

A checkpoint stores all three, and they are computed again when it is used. Scoring needs the first
two to be the same. To train on from it, or to add to a study, needs all three. An edit that changes
what is computed changes the fingerprint, and a tidy-up does not.
"""

import numpy as np
import torch
from torch import Tensor, nn

from babylm.config import Config
from babylm.data.sequences import Sequences, enclose
from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.scoring import evaluating
from babylm.model.batch import make_batch

TEXT = (  # Stored fingerprints are of this very text, so it must never change.
    "Look at the dog!",
    "where are Sam’s shoes?",
    "hi.",
    "the cats are playing with a ball, aren't they?",
    "she jumped over 12 zebras in the café.",
    "is that for you?",
    "we can put it on the table and then you can have some more of the milk that he gave us.",
    "this is my yo-yo.",
)
TOLERANCE = 1e-4  # of the largest logit. Two processors differ by about a hundredth of this.


def token_ids(tokenizer: Tokenizer) -> list[int]:
    return tokenizer.encode(TEXT).flat().tolist()


def reference_logits(model: nn.Module, config: Config, tokenizer: Tokenizer) -> Tensor:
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
            logits = model(make_batch(ids, lengths, everywhere, cpu, causal))  # [K, V]
            answers.append(logits[:, :: max(1, tokenizer.size // 8)])
        if config.word_order.enabled:
            starts = lengths.cumsum() - lengths
            answers.append(model.order_logits(make_batch(ids, lengths, starts, cpu)))  # type: ignore[operator]
    return torch.cat([part.flatten() for part in answers])


def same_logits(now: Tensor, stored: Tensor, tolerance: float = TOLERANCE) -> bool:
    largest = float(stored.abs().max())
    return now.shape == stored.shape and not ((now - stored).abs() > tolerance * largest).any()
