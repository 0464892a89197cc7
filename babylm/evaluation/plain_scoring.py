"""How surprising a model finds a sentence, in nats, and which of a minimal pair it prefers.

holistic   the unmasked text in one pass, <s> and </s> included (Shah; Huebner et al. 2021).
           It only suits models trained without unmasking, which cannot have learned to copy.
pll        each token masked in turn (Salazar et al. 2020)
pll-word   as pll, with the rest of the token's word masked too (Kauf and Ivanova 2023)
causal     each token and </s>, given those before it

These are the definitions, one pass at a time. scoring.py gives the same values, many times quicker.
"""

import numpy as np
import torch

from babylm.data.tokenizer import Tokenizer
from babylm.model.batch import make_batch
from babylm.model.transformer import Model

TIE = 1e-6  # nats


@torch.no_grad()
def plain_surprisal(model: Model, tokenizer: Tokenizer, tokens: np.ndarray, scoring: str) -> float:
    """Of one sentence's tokens, by a model in eval() mode."""
    ids, causal = np.array([tokenizer.bos, *tokens, tokenizer.eos]), scoring == "causal"
    places = range(len(ids))
    total = 0.0
    for place in {"holistic": places, "causal": places[1:]}.get(scoring, places[1:-1]):
        shown, end = ids.copy(), place + 1
        while scoring == "pll-word" and end < places[-1] and not tokenizer.starts_item[ids[end]]:
            end += 1
        if scoring in ("pll", "pll-word"):
            shown[place:end] = tokenizer.mask
        asked = np.array([place - 1 if causal else place])  # a GPT answers one place early
        logits = model(make_batch(shown, np.array([len(ids)]), asked, model.device, causal))
        total -= logits.log_softmax(dim=-1)[0, ids[place]].item()
    return total


def credit(good: np.ndarray | float, bad: np.ndarray | float) -> np.ndarray:
    """1 where the good sentence is less surprising, 0 where it is more, and half for a tie."""
    return np.where(abs(good - bad) <= TIE, 0.5, good < bad)
