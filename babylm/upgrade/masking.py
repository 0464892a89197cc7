"""The masking rule of run folders 1 and 2, which a stored run keeps when it resumes."""

import numpy as np
from numpy.random import Generator

from babylm.config import MaskingConfig
from babylm.data.masking import hide
from babylm.data.sequences import Examples, Sequences, enclose, positions
from babylm.data.tokenizer import Tokenizer

RULE = "fixed-share"  # its key in MASKING_RULES


def mask_fixed_share(
    sequences: Sequences, tokenizer: Tokenizer, settings: MaskingConfig, rng: Generator
) -> Examples:
    """Select `settings.rate` of each sequence's tokens, and at least one, and hide them.

    Each sequence's tokens are put in a random queue, and the first few of the queue are selected.
    If `<s> the dog is big </s>` has the queue `is the big dog`, and one is wanted, it is `is`.
    """
    ids, lengths = enclose(sequences, tokenizer)  # [T], [B]
    sequence = np.repeat(np.arange(len(lengths)), lengths)  # [T] which sequence a token is in

    # Rounding up or down at random keeps the rate exact on average.
    wanted = np.floor(settings.rate * sequences.lengths + rng.random(len(lengths)))  # [B]
    wanted = np.maximum(1, wanted)

    # Sort by sequence, then with the special tokens last, and then at random.
    special = np.isin(ids, [tokenizer.bos, tokenizer.eos, tokenizer.unk])  # [T]
    queue = np.lexsort((rng.random(len(ids)), special, sequence))  # [T] places in `ids`

    is_near_front = positions(lengths) < wanted[sequence]  # [T] for each entry of the queue
    front = queue[is_near_front]
    selected = front[~special[front]]  # [K]
    return hide(ids, lengths, selected, tokenizer, settings, rng)
