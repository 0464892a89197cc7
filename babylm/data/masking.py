"""Hiding tokens for the model to predict (Shah, section 3; Huebner et al. 2021).

A masking rule *selects* some tokens, and `hide` then replaces them. RoBERTa leaves 10% of the
selected tokens unchanged. BabyBERTa leaves none, so the model can never be right by copying.

To add a rule, write a function that calls `enclose`, chooses indices into the ids that it returns,
and passes them to `hide`. Put it in MASKING_RULES, and train with --set masking.rule=NAME.
Validation goes on using the default rule, so every run's perplexity measures the same thing.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from babylm.config import MaskingConfig
from babylm.data.sequences import IGNORE, Examples, Sequences, enclose, positions
from babylm.data.tokenizer import Tokenizer


def mask_tokens(
    sequences: Sequences, tokenizer: Tokenizer, settings: MaskingConfig, rng: Generator
) -> Examples:
    """Select each token with probability `settings.rate`, and hide the selected ones.

    An utterance with no token selected would teach nothing. As in BabyBERTa's code, it is drawn
    again until it has at least one. In short utterances, more than `rate` are therefore selected.
    """
    ids, lengths = enclose(sequences, tokenizer)  # [T], [N]
    utterance = np.repeat(np.arange(len(lengths)), lengths)  # [T] which utterance a token is in
    selected = np.zeros(len(ids), bool)
    to_draw = can_be_hidden(ids, tokenizer)
    while settings.rate > 0 and to_draw.any():
        selected |= to_draw & (rng.random(len(ids)) < settings.rate)
        to_draw &= ~np.isin(utterance, utterance[selected])
    return hide(ids, lengths, np.flatnonzero(selected), tokenizer, settings, rng)


def mask_words(
    sequences: Sequences, tokenizer: Tokenizer, settings: MaskingConfig, rng: Generator
) -> Examples:
    """Whole-word masking: select all of a word's tokens or none, so no piece gives another away.

    There is only one draw, so an utterance may have nothing selected.
    """
    ids, lengths = enclose(sequences, tokenizer)
    word = tokenizer.starts_item[ids].cumsum()  # [T] which word a token is part of
    is_selected = rng.random(word.max(initial=0) + 1) < settings.rate  # a draw for each word
    selected = np.flatnonzero(is_selected[word] & can_be_hidden(ids, tokenizer))
    return hide(ids, lengths, selected, tokenizer, settings, rng)


# babylm/upgrade/ adds one more entry, for the runs of earlier releases.
MASKING_RULES: dict[str, Callable[[Sequences, Tokenizer, MaskingConfig, Generator], Examples]] = {
    "tokens": mask_tokens,
    "words": mask_words,
}


def can_be_hidden(ids: np.ndarray, tokenizer: Tokenizer) -> np.ndarray:
    return ~np.isin(ids, [tokenizer.bos, tokenizer.eos, tokenizer.unk])


def hide(
    ids: np.ndarray,
    lengths: np.ndarray,
    selected: np.ndarray,  # indices into `ids`
    tokenizer: Tokenizer,
    settings: MaskingConfig,
    rng: Generator,
) -> Examples:
    """Make the selected tokens the labels, and show <mask> or a random token in their places."""
    labels = np.full_like(ids, IGNORE)
    labels[selected] = ids[selected]
    draw = rng.random(len(selected))
    randomised = selected[draw < settings.random]
    masked = selected[draw >= settings.random + settings.unchanged]
    shown = ids.copy()
    shown[randomised] = other_tokens(ids[randomised], tokenizer, rng)
    shown[masked] = tokenizer.mask
    return Examples(shown, lengths, labels)


def other_tokens(ids: np.ndarray, tokenizer: Tokenizer, rng: Generator) -> np.ndarray:
    """For each id, a random token that is neither a special token nor that id itself.

    Picture the n ordinary tokens in a circle. Any step of 1 to n - 1 lands on another one.
    """
    circle = tokenizer.ordinary
    steps = rng.integers(1, len(circle), size=len(ids))
    return circle[(np.searchsorted(circle, ids) + steps) % len(circle)]


def next_tokens(sequences: Sequences, tokenizer: Tokenizer) -> Examples:
    """Label each token with the one after it, as a GPT does. Causal attention hides that label."""
    ids, lengths = enclose(sequences, tokenizer)
    labels = np.roll(ids, -1)
    labels[positions(lengths) == np.repeat(lengths - 1, lengths)] = IGNORE  # Nothing follows </s>.
    return Examples(ids, lengths, labels, causal=True)
