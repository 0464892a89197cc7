"""Hiding tokens to predict: some at random (Shah, section 3; Huebner et al. 2021), or the next.

RoBERTa leaves 10% of the selected tokens unchanged. BabyBERTa leaves none, so the model can never
be right by copying its input. To add a rule of your own, put its function in MASKING_RULES, and
--set masking.rule=NAME. Validation has masks of its own, so no rule can change what it measures.
"""

from collections.abc import Callable

import numpy as np

from babylm.config import MaskingConfig
from babylm.data.sequences import IGNORE, Examples, Sequences, enclose, positions  # noqa: F401
from babylm.data.tokenizer import Tokenizer

Generator = np.random.Generator


def mask_tokens(
    sequences: Sequences, tokenizer: Tokenizer, settings: MaskingConfig, rng: Generator
) -> Examples:
    """Select each token with probability `settings.rate`, and hide the selected ones.

    An utterance with no token selected would teach nothing. As in BabyBERTa's code, it is drawn
    again until it has at least one.
    """
    ids, lengths = enclose(sequences, tokenizer)  # [T], [N]
    utterance = np.repeat(np.arange(len(lengths)), lengths)  # [T] which utterance a token is in
    selected = np.zeros(len(ids), bool)
    to_draw = ~np.isin(ids, [tokenizer.bos, tokenizer.eos, tokenizer.unk])
    while to_draw.any():
        selected |= to_draw & (rng.random(len(ids)) < settings.rate)
        to_draw &= ~np.isin(utterance, utterance[selected])
    return hide(ids, lengths, np.flatnonzero(selected), tokenizer, settings, rng)


def mask_words(
    sequences: Sequences, tokenizer: Tokenizer, settings: MaskingConfig, rng: Generator
) -> Examples:
    """Hide each word whole, with probability `settings.rate`, so no piece gives another away."""
    ids, lengths = enclose(sequences, tokenizer)
    word = tokenizer.starts_item[ids].cumsum()  # [T] which word a token is part of
    chosen_words = rng.random(word.max(initial=0) + 1) < settings.rate
    special = np.isin(ids, [tokenizer.bos, tokenizer.eos, tokenizer.unk])
    selected = np.flatnonzero(chosen_words[word] & ~special)
    return hide(ids, lengths, selected, tokenizer, settings, rng)


MASKING_RULES: dict[str, Callable[[Sequences, Tokenizer, MaskingConfig, Generator], Examples]] = {
    "tokens": mask_tokens,
    "words": mask_words,
}


def hide(
    ids: np.ndarray,
    lengths: np.ndarray,
    selected: np.ndarray,
    tokenizer: Tokenizer,
    settings: MaskingConfig,
    rng: Generator,
) -> Examples:
    """Label the selected tokens, and put <mask> or a random token in their places."""
    labels = np.full_like(ids, IGNORE)
    labels[selected] = ids[selected]
    draw = rng.random(len(selected))
    randomised = selected[draw < settings.random]
    masked = selected[draw >= settings.random + settings.unchanged]
    shown = ids.copy()
    shown[randomised] = tokenizer.other_tokens(ids[randomised], rng)
    shown[masked] = tokenizer.mask
    return Examples(shown, lengths, labels)


def next_tokens(sequences: Sequences, tokenizer: Tokenizer) -> Examples:
    """Each token's label is the one after it, which a causal mask keeps out of its sight."""
    ids, lengths = enclose(sequences, tokenizer)
    labels = np.roll(ids, -1)
    labels[lengths.cumsum() - 1] = IGNORE  # Nothing follows </s>.
    return Examples(ids, lengths, labels, causal=True)
