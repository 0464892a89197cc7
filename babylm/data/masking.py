"""Hiding tokens to predict: some at random (Shah, section 3; Huebner et al. 2021), or the next.

RoBERTa leaves 10% of the selected tokens unchanged. BabyBERTa leaves none, so the model can never
be right by copying its input.
"""

import numpy as np

from babylm.config import MaskingConfig
from babylm.data.sequences import IGNORE, Examples, Sequences, enclose, positions
from babylm.data.tokenizer import Tokenizer


def mask_tokens(
    sequences: Sequences, tokenizer: Tokenizer, settings: MaskingConfig, rng: np.random.Generator
) -> Examples:
    ids, lengths = enclose(sequences, tokenizer)  # [T], [B]
    sequence = np.repeat(np.arange(len(lengths)), lengths)  # [T] which sequence a token is in

    # How many to select. Rounding up or down at random keeps the rate exact on average.
    wanted = np.maximum(1, np.floor(settings.rate * sequences.lengths + rng.random(len(lengths))))

    # Which: deal each token a random number, and select the lowest in each sequence.
    special = (ids == tokenizer.bos) | (ids == tokenizer.eos) | (ids == tokenizer.unk)
    order = np.lexsort((rng.random(len(ids)), special, sequence))
    selected = order[(positions(lengths) < wanted[sequence]) & ~special[order]]  # [K]

    labels = np.full_like(ids, IGNORE)
    labels[selected] = ids[selected]
    draw = rng.random(len(selected))
    randomised = selected[draw < settings.random]
    ids[randomised] = _other_tokens(ids[randomised], tokenizer.ordinary, rng)
    ids[selected[draw >= settings.random + settings.unchanged]] = tokenizer.mask
    return Examples(ids, lengths, labels)


def next_tokens(sequences: Sequences, tokenizer: Tokenizer) -> Examples:
    """Each token's label is the one after it, which a causal mask keeps out of its sight."""
    ids, lengths = enclose(sequences, tokenizer)
    labels = np.roll(ids, -1)
    labels[lengths.cumsum() - 1] = IGNORE  # nothing follows </s>
    return Examples(ids, lengths, labels, causal=True)


def _other_tokens(ids: np.ndarray, ordinary: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each id, any ordinary token but itself: step 1 to n - 1 places around the vocabulary."""
    steps = rng.integers(1, len(ordinary), size=len(ids))
    return ordinary[(np.searchsorted(ordinary, ids) + steps) % len(ordinary)]
