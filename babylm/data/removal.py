"""Training without a construction, and its control (Misra and Mahowald 2024; Patil et al. 2024).

A model that fails without a construction may only have heard less. So the control leaves out as
many other utterances, of the same lengths.
"""

from dataclasses import replace

import numpy as np

from babylm.config import Config, DataConfig
from babylm.messages import UserError
from babylm.settings import BOOLEANS


def removal_pattern(settings: DataConfig) -> tuple[str | None, bool]:
    """The pattern, and whether this is its control. `remove_matched=true` borrows `remove`'s."""
    pattern, control = settings.remove or None, settings.remove_matched or None
    if control and control.lower() in ("true", "false"):
        if BOOLEANS[control.lower()] and not pattern:
            raise UserError("data.remove_matched takes the pattern that it is the control for.")
        control = pattern if BOOLEANS[control.lower()] else None
    if pattern and control and pattern != control:
        raise UserError(
            "data.remove and data.remove_matched have different patterns. A run is one or the "
            "other: set one of them to null."
        )
    return control or pattern, bool(control)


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
