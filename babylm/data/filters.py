"""The parts of the `filter` step, which leaves out utterances by their length or as repeats."""

import numpy as np

from babylm.data.utterances import Context, Utterances, count_tokens
from babylm.messages import UserError


def outside_limits(utterances: Utterances, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """For each utterance: is it too long for the model, and is it under data.min_items?"""
    items = count_tokens(utterances.text, context.data.tokenizer.starts_item)
    too_long = utterances.text.lengths > context.config.model.max_length
    return too_long, items < context.config.data.min_items


def keep_share_of_tokens(utterances: Utterances, context: Context) -> Utterances:
    """Fung et al.'s data sizes, data.train_tokens: the same share of each stage's transcripts."""
    settings = context.config.data
    if not settings.train_tokens:
        return utterances
    lengths = utterances.text.lengths
    available = int(lengths[utterances.training].sum())
    if settings.train_tokens > available:
        raise UserError(
            f"data.train_tokens is {settings.train_tokens:,}, but {settings.corpus} has "
            f"{available:,} tokens to train on. Give a larger --corpus, or lower data.train_tokens."
        )
    beyond = []
    for rows in utterances.training_by_stage().values():
        shuffled = rows[np.argsort(utterances.rank[rows])]
        tokens = lengths[shuffled].cumsum()
        last = np.searchsorted(tokens, round(settings.train_tokens / available * tokens[-1]))
        beyond.append(shuffled[last + 1 :])
    return utterances.without(np.concatenate(beyond))


def drop_repeats(utterances: Utterances, context: Context) -> Utterances:
    """With data.distinct, an utterance is trained on only where it is first heard."""
    if not context.config.data.distinct:
        return utterances
    selection = context.data.selection
    rows = utterances.training
    text = utterances.text.take(rows)
    if text.spellings is not None:  # Two rare words are one token, so compare the words themselves.
        text = selection.speech.items.take(selection.rows[utterances.index[rows]])
    heard: set[bytes] = set()
    is_repeat = np.zeros(len(rows), bool)
    for place, key in enumerate(text.as_bytes()):
        if key in heard:
            is_repeat[place] = True
        heard.add(key)
    context.left_out["heard before"] += int(is_repeat.sum())
    return utterances.without(rows[is_repeat])
