"""The arithmetic behind the steps that change what the model hears, and a description of them.

A budget is an exact amount of text, and a mix gives a share of each stage to a second corpus. A
removal leaves out a construction (Misra and Mahowald 2024; Patil et al. 2024). A model that fails
without it may only have heard less, so its control leaves out as many other utterances instead.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from babylm.config import Config, DataConfig, for_stage
from babylm.data.sources import REMOVED, Context, SourcedUtterances, removal_pattern
from babylm.data.stages import TRAIN, VALIDATION
from babylm.messages import UserError

_NEARBY = 50  # utterances, among which the last few are picked


def within_budget(utterances: SourcedUtterances, sizes: np.ndarray, wanted: int) -> np.ndarray:
    """For each utterance: is it kept? Those for training then have `wanted` as their total size.

    Every stage gives the same share of what it had before any removal, so what was removed is made
    up from the same age. All budgets take from the front of one queue, so a smaller one's text is
    part of a larger one's.
    """
    is_training, is_removed = utterances.part == TRAIN, utterances.part == REMOVED
    share_before = np.zeros(len(utterances))  # of its stage, in shuffled order
    for stage in np.unique(utterances.stage):
        rows = np.flatnonzero((utterances.stage == stage) & (is_training | is_removed))
        rows = rows[np.argsort(utterances.rank[rows])]
        heard = sizes[rows] * is_training[rows]
        share_before[rows] = (heard.cumsum() - heard) / sizes[rows].sum()
    queue = utterances.training[np.argsort(share_before[is_training], kind="stable")]
    front = queue[front_of_queue(sizes[queue], wanted)]
    kept = ~is_training & (share_before <= share_before[front].max(initial=0))
    kept[front] = True
    return kept


def front_of_queue(sizes: np.ndarray, wanted: int) -> np.ndarray:
    """The first places, with `wanted` as their total. The last few are picked to make it exact."""
    totals = np.append(0, sizes.cumsum())
    certain = max(0, int(np.searchsorted(totals, wanted)) - 4)
    missing = wanted - int(totals[certain])
    ways: dict[int, list[int]] = {0: []}  # For each total, places that add up to it.
    for place in range(certain, min(len(sizes), certain + _NEARBY)):
        for total, places in list(ways.items()):
            if total + sizes[place] <= missing:
                ways.setdefault(total + int(sizes[place]), [*places, place])
    return np.array([*range(certain), *ways[max(ways)]], int)


def displace(
    first: SourcedUtterances, second: SourcedUtterances, context: Context
) -> SourcedUtterances:
    """Each stage gives up its data.mix_share, and takes as much of the second corpus's text."""
    settings = context.config.data
    sizes, offered = context.sizes(first.text), context.sizes(second.text)
    queue = second.training[np.argsort(second.rank[second.training])]
    stage_of_second = np.zeros(len(second), np.int32)  # 0 for those that no stage takes
    displaced, needed = [], 0
    for stage, rows in first.training_by_stage().items():
        last_first = rows[np.argsort(-first.rank[rows])]
        given_up = np.append(0, sizes[last_first].cumsum())
        count = np.abs(given_up - for_stage(settings.mix_share, stage) * given_up[-1]).argmin()
        displaced += last_first[:count].tolist()
        needed += given_up[count]
        chosen = front_of_queue(offered[queue], int(given_up[count]))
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
            f"{list(first.training_by_stage())}. Give one of them a larger share."
        )
    context.left_out["displaced by data.mix"] += len(displaced)
    used = (stage_of_second > 0) | np.isin(second.part, (VALIDATION, REMOVED))
    second = replace(second, stage=stage_of_second).take(used)
    return first.without(np.array(displaced, int)) + second


def as_removal(config: Config) -> Config | None:
    """If this run is a control, the removal that it is the control for."""
    pattern, is_control = removal_pattern(config.data)
    data = replace(config.data, remove=pattern, remove_matched=None)
    return replace(config, data=data) if is_control else None


def matched_control(
    lengths: np.ndarray, matches: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each utterance: does the control leave it out? As many as match, if there are enough.

    Each match takes a non-match of its own length, or else of the nearest length that is left.
    """
    size = int(lengths.max(initial=0)) + 1
    wanted, have = (np.bincount(lengths[which], minlength=size) for which in (matches, ~matches))
    taken = np.zeros(size, int)
    for gap in range(size):
        for length in np.flatnonzero(wanted):
            for other in (length - gap, length + gap):
                count = min(wanted[length], have[other] - taken[other]) if 0 <= other < size else 0
                if count:
                    taken[other] += count
                    wanted[length] -= count
    removed = np.zeros(len(lengths), bool)
    for length in np.flatnonzero(taken):
        candidates = np.flatnonzero(~matches & (lengths == length))
        removed[rng.choice(candidates, taken[length], replace=False)] = True
    return removed


def describe_manipulations(data: DataConfig, dose_is_reached: bool = True) -> list[str]:
    sentences = []
    for amount, unit in ((data.train_words, "words"), (data.train_tokens, "tokens")):
        if amount:
            sentences.append(f"The training text was cut to a budget of {amount:,} {unit}.")
    pattern, is_control = removal_pattern(data)
    if pattern:
        if pattern.startswith("@"):
            pattern = f"@{Path(pattern[1:]).name}, a list of utterances"
        if data.match_in != "text":
            pattern += f" in {data.match_in}"
        if is_control:
            removal = (
                f"This was the control for removing the pattern {pattern}: training left out as "
                "many other utterances, of the same lengths"
            )
        else:
            removal = f"Training left out every utterance that matched the pattern {pattern}"
        sentences.append(f"{removal} (Misra and Mahowald 2024).")
    if data.mix:
        shares = ", ".join(f"{100 * share:.3g}%" for share in data.mix_share)
        sentences.append(
            f"A second corpus, {Path(data.mix).name}, took the place of this share of the words, "
            f"stage by stage: {shares}. The last share held for any later stages."
        )
        if data.order != "age":
            sentences.append(
                f"Those shares were set in age order, before the order `{data.order}` was applied."
            )
    if data.add:
        dose = "once each" if data.add_count is None else f"{data.add_count:,} times in all"
        stage = f"stage {data.add_stage}" if data.add_stage else "the last stage"
        added = f"Sentences from {Path(data.add).name} were"
        if dose_is_reached:
            sentences.append(
                f"{added} heard {dose}, spread evenly over {stage}, each in place of an utterance "
                "of about its length."
            )
        else:
            sentences.append(
                f"{added} due in {stage}, but training stopped before they were heard."
            )
    if data.new_words:
        sentences.append(f"These words had tokens of their own: {', '.join(data.new_words)}.")
    if data.transform:
        sentences.append(
            f"The words of every utterance and test sentence were moved by the transform "
            f"{data.transform} (after Kallini et al. 2024)."
        )
    return sentences
