"""What the child hears: the path from a corpus to its training text, as a list of steps.

    select -> split -> filter -> remove -> budget -> mix -> add -> transform

Each step takes utterances and returns utterances, and does nothing unless a setting asks it to.
To add one, put its function in STEPS. The steps work on words. Only what they leave is tokenized,
and prepare.py gathers it into stages.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from babylm.config import DataConfig
from babylm.data.letters import PHONEMES
from babylm.data.manipulations import displace, matched_control, within_budget
from babylm.data.sources import (
    ADDED,
    CORPUS,
    DOSE,
    MIX,
    REMOVED,
    Context,
    SourcedUtterances,
    removal_pattern,
)
from babylm.data.stages import TEST, TRAIN, VALIDATION, hold_out, shuffle_transcripts
from babylm.data.tokens import as_keys
from babylm.data.transforms import transform_items
from babylm.messages import UserError
from babylm.seeds import generator


def select(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """sources.py has already chosen the speakers, ages and languages."""
    return utterances


def split(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Hold out some of each stage's transcripts (Shah, section 3.3)."""
    settings = context.config.data
    return split_usable(utterances, utterances.text.lengths >= settings.min_items, settings)


def split_usable(
    utterances: SourcedUtterances, usable: np.ndarray, settings: DataConfig
) -> SourcedUtterances:
    """Set the `part` and `rank` of the usable rows. The others are about to be filtered out."""
    usable = usable | settings.chunks
    part, rank = utterances.part.copy(), utterances.rank.copy()
    part[usable] = hold_out(utterances.transcript[usable], utterances.stage[usable], settings)
    for stage in np.unique(utterances.stage[usable]).tolist():
        rows = np.flatnonzero(usable & (utterances.stage == stage))
        ranks = shuffle_transcripts(utterances.transcript[rows], stage, settings)
        rank[rows[np.argsort(ranks, kind="stable")]] = np.arange(len(rows))
    return replace(utterances, part=part, rank=rank)


def filter_out(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Leave out what is too long or too short, and with data.distinct, what was heard before."""
    return drop_repeats(drop_by_length(utterances, context), context)


def drop_by_length(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    config = context.config
    if config.data.chunks:  # Running text keeps its sentences of every length.
        return utterances
    too_long = context.tokens(utterances.text) > config.model.max_length
    too_short = (utterances.text.lengths < config.data.min_items) & ~too_long
    if (too_long | too_short).all():
        raise UserError(
            "No utterance fits between data.min_items and model.max_tokens. "
            "For running text, use --format prose."
        )
    context.left_out[f"over {config.model.max_tokens} tokens"] += int(too_long.sum())
    context.left_out[f"under {config.data.min_items} items"] += int(too_short.sum())
    return utterances.take(~too_long & ~too_short)


def drop_repeats(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    if not context.config.data.distinct:
        return utterances
    rows = utterances.training
    first_row: dict[bytes, int] = {}
    for row, text in zip(rows.tolist(), as_keys(utterances.text.take(rows)), strict=True):
        first_row.setdefault(text, row)
    repeats = np.setdiff1d(rows, np.array(list(first_row.values()), int), assume_unique=True)
    context.left_out["heard before"] += len(repeats)
    return utterances.without(repeats)


def remove(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Strike out the training utterances that match a pattern, or as a control, as many others."""
    pattern, is_control = removal_pattern(context.config.data)
    if pattern is None:
        return utterances
    matches = context.sources.matches[utterances.source[0]][utterances.index]
    struck = matches = matches & (utterances.part == TRAIN)
    if is_control:
        struck, lengths = np.zeros_like(matches), context.tokens(utterances.text)
        for stage, rows in utterances.training_by_stage().items():
            rng = generator(context.config.seed, stage, "control")
            struck[rows] = matched_control(lengths[rows], matches[rows], rng)
            if short := matches[rows].sum() - struck[rows].sum():
                context.notes.append(
                    f"Warning: stage {stage} has too few other utterances to match, so the "
                    f"control leaves out {short:,} fewer than the removal does."
                )
        if struck.sum() < 0.9 * matches.sum():
            raise UserError(
                f"Too few other utterances are left to match: {matches.sum():,} match {pattern!r}, "
                f"and the control could leave out only {struck.sum():,}. Use a narrower pattern."
            )
    context.left_out[f"by data.remove{'_matched' * is_control}"] += int(struck.sum())
    return replace(utterances, part=np.where(struck, REMOVED, utterances.part))


def budget(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Keep exactly data.train_words words, or data.train_tokens tokens."""
    settings = context.config.data
    wanted = settings.train_tokens or settings.train_words
    if wanted is None:
        return utterances
    unit = "tokens" if settings.train_tokens else "words"
    sizes = context.sizes(utterances.text)
    available = int(sizes[utterances.training].sum())
    if wanted > available:
        raise UserError(
            f"data.train_{unit} is {wanted:,}, but only {available:,} {unit} are left to train on. "
            f"Give a larger --corpus, or lower data.train_{unit}."
        )
    kept = utterances.take(within_budget(utterances, sizes, wanted))
    if short := wanted - context.sizes(kept.text)[kept.training].sum():
        context.notes.append(f"No choice of utterances meets the budget, so it is {short} short.")
    had = np.bincount(utterances.stage, sizes * np.isin(utterances.part, (TRAIN, REMOVED)))
    left = np.bincount(utterances.stage, sizes * (utterances.part == TRAIN))
    for stage in np.flatnonzero(left * had.sum() < had * wanted):
        context.notes.append(
            f"Warning: stage {stage} has too little speech to make up for the removal, so other "
            "stages do. A lower budget would avoid that."
        )
    context.left_out[f"beyond data.train_{unit}"] += len(utterances.training) - len(kept.training)
    return kept


def mix(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Put a second corpus in the place of a share of each stage. It takes the same steps first."""
    if MIX not in context.sources.items:
        return utterances
    own = replace(context, left_out=Counter())
    second = SourcedUtterances.of(context.sources, MIX)
    for step in (split, filter_out, remove):
        second = step(second, own)

    # The two may overlap, and what either holds out must not be trained on through the other.
    is_held_out = np.isin(utterances.part, (VALIDATION, TEST))
    trains_on = set(as_keys(utterances.text.take(utterances.training)))
    barred = set(as_keys(utterances.text.take(is_held_out)))
    if context.config.data.distinct:
        barred |= trains_on
    texts = zip(as_keys(second.text), second.part.tolist(), strict=True)
    overlaps = np.array([text in (barred if part == TRAIN else trains_on) for text, part in texts])
    own.left_out["also in the corpus"] += int(overlaps.sum())

    context.left_out += Counter({f"{reason}, in data.mix": n for reason, n in own.left_out.items()})
    return displace(utterances, second.take(~overlaps), context)


def add(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Bring in the user's own sentences. doses.py swaps them in, as often as the dose says."""
    if ADDED not in context.sources.items:
        return utterances
    config, added = context.config, SourcedUtterances.of(context.sources, ADDED)
    stages = list(utterances.training_by_stage())
    stage = config.data.add_stage or max(stages, default=0)
    if stage not in stages:
        raise UserError(f"data.add_stage is {stage}, but the stages with speech are {stages}.")
    lengths = context.tokens(added.text)
    if lengths.max() > config.model.max_length:
        raise UserError(
            f"Sentence {lengths.argmax() + 1} of {config.data.add} has {lengths.max()} tokens. "
            f"Shorten it to {config.model.max_length}."
        )
    return utterances + replace(added, stage=added.stage + stage, part=added.part + DOSE)


def transform(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
    """Move the words of every utterance, held out or not. It comes last, so it chooses nothing."""
    config = context.config
    if config.data.transform is None:
        return utterances
    # Each source and part has its own random numbers, so none depends on what else is there.
    parts, sources = (TRAIN, VALIDATION, TEST, DOSE, REMOVED), (CORPUS, MIX, ADDED)
    rngs = {(p, s): generator("transform", p, s) for p in parts for s in sources}
    groups = zip(utterances.part.tolist(), utterances.source.tolist(), strict=True)
    in_phonemes = config.data.tokenizer == PHONEMES
    text = context.sources.numbered(
        transform_items(config.data.transform, text.split(" "), rngs[group], in_phonemes)
        for text, group in zip(context.texts(utterances.text), groups, strict=True)
    )
    longest = context.tokens(text).max()
    if longest > config.model.max_length and not config.data.chunks:
        raise UserError(
            f"data.transform={config.data.transform} makes an utterance of {longest} tokens, which "
            "is longer than model.max_tokens. Raise that."
        )
    has_fewer_items = text.lengths < utterances.text.lengths
    has_every_letter = context.letters(text) >= context.letters(utterances.text)
    context.joined_words = bool((has_fewer_items & has_every_letter).any())
    return replace(utterances, text=text)


Steps = dict[str, Callable[[SourcedUtterances, Context], SourcedUtterances]]

STEPS: Steps = {
    "select": select,
    "split": split,
    "filter": filter_out,
    "remove": remove,
    "budget": budget,
    "mix": mix,
    "add": add,
    "transform": transform,
}


def follow_steps(
    context: Context, steps: Steps = STEPS
) -> tuple[SourcedUtterances, dict[str, int]]:
    """What is left at the end, and how many utterances were left to train on after each step."""
    utterances = SourcedUtterances.of(context.sources, CORPUS)
    left_after = {}
    for name, step in steps.items():
        utterances = step(utterances, context)
        left_after[name] = int(np.isin(utterances.part, (TRAIN, DOSE)).sum())
    return utterances, left_after
