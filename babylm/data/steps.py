"""What the child hears: the path from a corpus to its training text, as a list of steps.

    select -> split -> filter -> budget -> remove -> mix -> add -> transform

Each step takes utterances and returns utterances, and does nothing unless a setting asks it to.
To add one, put its function in STEPS. stages.py then gathers what is left into stages, and
batches.py cuts each stage into batches.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from babylm.config import for_stage
from babylm.data import filters
from babylm.data.removal import matched_control, removal_pattern
from babylm.data.split import split_stages
from babylm.data.transforms import transform_items
from babylm.data.utterances import (
    ADDED,
    CORPUS,
    DOSE,
    MIX,
    TEST,
    TRAIN,
    VALIDATION,
    Context,
    Utterances,
)
from babylm.data.vocabulary import LEARNED
from babylm.messages import UserError
from babylm.seeds import generator

_NEARBY = 50  # utterances, among which a budget picks its last few


def select(utterances: Utterances, context: Context) -> Utterances:
    """prepare.py has already chosen the speakers, ages and languages, before it tokenized them."""
    return utterances


def split(utterances: Utterances, context: Context) -> Utterances:
    """Hold out some of each stage's transcripts (Shah, section 3.3)."""
    settings = context.config.data
    too_long, too_short = filters.outside_limits(utterances, context)
    usable = ~too_long & ~too_short
    if settings.tokenizer in LEARNED and usable.any():
        usable = ~too_short  # The tokenizer was learned after the split, so tokens cannot count.
    parts = split_stages(
        usable | settings.chunks, utterances.stage, utterances.transcript, settings
    )
    part, rank = utterances.part.copy(), utterances.rank.copy()
    for shuffled_training, validation, test in parts.values():
        rank[shuffled_training] = np.arange(len(shuffled_training))
        part[validation] = VALIDATION
        part[test] = TEST
    return replace(utterances, part=part, rank=rank)


def filter_out(utterances: Utterances, context: Context) -> Utterances:
    """Leave out what is too long or too short, and then, if asked to, some of the training text."""
    config = context.config
    if not config.data.chunks:  # Running text keeps its sentences of every length.
        too_long, too_short = filters.outside_limits(utterances, context)
        context.left_out[f"over {config.model.max_tokens} tokens"] += int(too_long.sum())
        context.left_out[f"under {config.data.min_items} items"] += int(
            (too_short & ~too_long).sum()
        )
        utterances = utterances.take(~too_long & ~too_short)
    utterances = filters.keep_share_of_tokens(utterances, context)
    return filters.drop_repeats(utterances, context)


def budget(utterances: Utterances, context: Context) -> Utterances:
    """Keep data.train_words words, which are the same share of every stage.

    All budgets take from the front of one queue, so a smaller one's text is part of a larger one's.
    """
    wanted = context.config.data.train_words
    if wanted is None:
        return utterances
    words = context.words(utterances)
    available = int(words[utterances.training].sum())
    if wanted > available:
        raise UserError(
            f"data.train_words is {wanted:,}, but the filters leave {available:,} words to train "
            "on. Give a larger --corpus, or lower data.train_words."
        )
    share_before = np.zeros(len(utterances))  # of its stage's words, in shuffled order
    for rows in utterances.training_by_stage().values():
        shuffled = rows[np.argsort(utterances.rank[rows])]
        share_before[shuffled] = (words[shuffled].cumsum() - words[shuffled]) / words[rows].sum()
    queue = utterances.training[np.argsort(share_before[utterances.training], kind="stable")]
    beyond = np.delete(queue, _front_of_queue(words[queue], wanted))
    context.left_out["beyond data.train_words"] += len(beyond)
    return utterances.without(beyond)


def _front_of_queue(words: np.ndarray, wanted: int) -> np.ndarray:
    """The first places, with `wanted` words in all. The last few are picked to make that exact."""
    totals = np.append(0, words.cumsum())
    certain = max(0, int(np.searchsorted(totals, wanted)) - 4)
    missing = wanted - int(totals[certain])
    ways: dict[int, list[int]] = {0: []}  # For each number of words, places that add up to it.
    for place in range(certain, min(len(words), certain + _NEARBY)):
        for total, places in list(ways.items()):
            if total + words[place] <= missing:
                ways.setdefault(total + int(words[place]), [*places, place])
    return np.array([*range(certain), *ways[max(ways)]], int)


def remove(utterances: Utterances, context: Context) -> Utterances:
    """Leave out the training utterances that match a pattern, or as a control, as many others."""
    config, selection = context.config, context.data.selection
    pattern, is_control = removal_pattern(config.data)
    if pattern is None:
        return utterances
    in_speech = selection.rows[utterances.index[utterances.training]]
    matches = np.zeros(len(utterances), bool)
    matches[utterances.training] = selection.speech.matches(
        in_speech, pattern, config.data.match_in
    )
    if not matches.any():
        form = "The text is in lower case, with a space before each mark."
        if config.data.match_in != "text":
            form = f"It was sought in {config.data.match_in}, where capitals count."
        raise UserError(
            f"No utterance of the training text matches {pattern!r}. {form} Try the pattern with "
            "`python -m babylm data search`."
        )
    if not is_control:
        context.left_out["by data.remove"] += int(matches.sum())
        return utterances.take(~matches)

    lengths = utterances.text.lengths
    others = np.zeros(len(utterances), bool)
    for stage, rows in utterances.training_by_stage().items():
        rng = generator(config.seed, stage, "control")
        others[rows] = matched_control(lengths[rows], matches[rows], rng)
    if others.sum() < 0.9 * matches.sum():
        raise UserError(
            f"Too few other utterances are left to match: {matches.sum():,} match {pattern!r}, and "
            f"the control could leave out only {others.sum():,}. Use a narrower pattern."
        )
    context.left_out["by data.remove_matched"] += int(others.sum())
    return utterances.take(~others)


def mix(utterances: Utterances, context: Context) -> Utterances:
    """Put a second corpus in the place of a share of each stage's words. None is used twice."""
    settings = context.config.data
    if context.data.second is None:
        return utterances
    own_config = replace(context.config, data=replace(settings, train_tokens=None))
    own_context = Context(context.data.second, own_config)
    second = Utterances.of(context.data.second, MIX)
    second = filter_out(split(second, own_context), own_context)
    queue = second.training[np.argsort(second.rank[second.training])]
    offered = context.words(second)

    words = context.words(utterances)
    stage_of_second = np.zeros(len(second), np.int32)  # 0 for those that no stage takes
    displaced = []
    needed = 0
    for stage, rows in utterances.training_by_stage().items():
        last_first = rows[np.argsort(-utterances.rank[rows])]
        given_up = np.append(0, words[last_first].cumsum())
        count = _nearest(given_up, for_stage(settings.mix_share, stage) * given_up[-1])
        displaced.append(last_first[:count])
        needed += given_up[count]
        chosen = _front_of_queue(offered[queue], int(given_up[count]))
        stage_of_second[queue[chosen]] = stage
        queue = np.delete(queue, chosen)
    available = offered[second.training].sum()
    if needed > available:
        raise UserError(
            f"data.mix_share needs {needed:,} words of {settings.mix}, which has {available:,} "
            "to train on. Lower the shares, or set a budget with data.train_words."
        )
    if not needed and max(settings.mix_share) > 0:
        raise UserError(
            f"data.mix_share gives {settings.mix} no words in any stage that has speech: "
            f"{list(utterances.training_by_stage())}. Give one of them a larger share."
        )
    context.left_out["displaced by data.mix"] += sum(map(len, displaced))
    second = replace(second, stage=stage_of_second)
    used = (stage_of_second > 0) | (second.part == VALIDATION)
    return utterances.without(np.concatenate(displaced)) + second.take(used)


def _nearest(totals: np.ndarray, wanted: float) -> int:
    return int(np.abs(totals - wanted).argmin())


def add(utterances: Utterances, context: Context) -> Utterances:
    """Bring in the user's own sentences. batches.py swaps them in, as often as the dose says."""
    config, added = context.config, context.data.added
    if added is None:
        return utterances
    stages = list(utterances.training_by_stage())
    stage = config.data.add_stage or max(stages, default=0)
    if stage not in stages:
        raise UserError(f"data.add_stage is {stage}, but the stages with speech are {stages}.")
    if added.lengths.max() > config.model.max_length:
        raise UserError(
            f"Sentence {added.lengths.argmax() + 1} of {config.data.add} has "
            f"{added.lengths.max()} tokens. Shorten it to {config.model.max_length}."
        )
    numbers = np.arange(len(added))
    own = Utterances(
        added,
        stage=np.full(len(added), stage),
        part=np.full(len(added), DOSE),
        source=np.full(len(added), ADDED),
        index=numbers,
        transcript=numbers,
        rank=numbers,
    )
    return utterances + own


def transform(utterances: Utterances, context: Context) -> Utterances:
    """Move the words of every utterance, held out or not. It comes last, so it chooses nothing."""
    name, tokenizer = context.config.data.transform, context.data.tokenizer
    if name is None:
        return utterances
    # Each source and part has its own random numbers, so none depends on what else is there.
    parts, sources = (TRAIN, VALIDATION, TEST, DOSE), (CORPUS, MIX, ADDED)
    rngs = {(p, s): generator("transform", p, s) for p in parts for s in sources}
    groups = zip(utterances.part.tolist(), utterances.source.tolist(), strict=True)
    moved = (
        " ".join(transform_items(name, text.split(" "), rngs[group]))
        for text, group in zip(tokenizer.texts(utterances.text), groups, strict=True)
    )
    text = tokenizer.encode_normal(moved)
    if text.lengths.max() > max(utterances.text.lengths.max(), context.config.model.max_length):
        raise UserError(f"data.transform={name} makes an utterance longer than model.max_tokens.")
    return replace(utterances, text=text)


Steps = dict[str, Callable[[Utterances, Context], Utterances]]

STEPS: Steps = {
    "select": select,
    "split": split,
    "filter": filter_out,
    "budget": budget,
    "remove": remove,
    "mix": mix,
    "add": add,
    "transform": transform,
}


def follow_steps(
    context: Context, steps: Steps = STEPS
) -> tuple[Utterances, dict[str, np.ndarray]]:
    """What is left at the end, and after each step, how many are left to train on in each stage."""
    utterances = Utterances.of(context.data)
    stages = int(utterances.stage.max()) + 1
    left_after = {}
    for name, step in steps.items():
        utterances = step(utterances, context)
        heard = np.isin(utterances.part, (TRAIN, DOSE))
        left_after[name] = np.bincount(utterances.stage[heard], minlength=stages)
    return utterances, left_after
