"""Exact amounts of text: a budget, and a second corpus's share of each stage."""

from dataclasses import replace

import numpy as np

from babylm.config import for_stage
from babylm.data.utterances import REMOVED, TRAIN, VALIDATION, Context, Utterances
from babylm.messages import UserError

_NEARBY = 50  # utterances, among which the last few are picked


def within_budget(utterances: Utterances, sizes: np.ndarray, wanted: int) -> np.ndarray:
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


def displace(first: Utterances, second: Utterances, context: Context) -> Utterances:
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
