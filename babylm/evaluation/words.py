"""The surprisal of a word, as opposed to that of its tokens.

A next-token model reads `dogs` as `dog s`, so by the sum over their tokens `dog` always wins. It
pays for the missing `s` only at the next token, which belongs to the next word. But to be the word
`dog` is to be that token, and then the start of another word (Pimentel and Meister 2024; Oh and
Schuler 2024). So every word pays for ending where it does, and the next word pays that much less:

    surprisal(word) = -log p(its tokens) - log p(a word starts next) + log p(a word starts here)

The extra terms cancel along a sentence, so its total does not change. A masked model sees where
each word ends, and so pays nothing for that.
"""

import numpy as np
import torch
from torch import Tensor

from babylm.data.tokenizer import Tokenizer


def boundaries(tokenizer: Tokenizer) -> np.ndarray:
    """[V]: true for each token before which a word has ended. </s> is one of them."""
    return tokenizer.starts_item | (np.arange(tokenizer.size) == tokenizer.eos)


def boundary_costs(logits: Tensor, tokenizer: Tokenizer) -> Tensor:
    """[K, V] -> [K]: -log p(the next token starts a word, or is </s>)."""
    chosen = torch.from_numpy(np.flatnonzero(boundaries(tokenizer))).to(logits.device)
    return logits.logsumexp(dim=1) - logits[:, chosen].logsumexp(dim=1)


def word_ends(tokens: np.ndarray, tokenizer: Tokenizer) -> np.ndarray:
    """For a sentence's tokens and its </s>: does a word end just before each?"""
    return boundaries(tokenizer)[tokens] & (np.arange(len(tokens)) > 0)


def charge_word_ends(nats: np.ndarray, end_costs: np.ndarray) -> np.ndarray:
    """Tokens' surprisals, changed so that their sum over any word is that word's surprisal.

    `end_costs` has the boundary cost at each token before which a word ends, and 0 elsewhere.
    """
    return nats - end_costs + np.append(end_costs[1:], 0)
