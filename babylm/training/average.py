"""A running average of the weights, which is then what gets tested and saved.

At a constant learning rate the weights keep jittering, and their average is about as good as if
the rate had just decayed. So every stage ends with a finished model, and none is taught less for
coming late. There are two kinds.

training.average_steps   The average starts afresh in each stage, and covers about this many of
                         its last steps. So it reflects the stage just heard, at every age alike.
training.average         Step t of the run counts for about t^(average - 1), as in Shamir and
                         Zhang (2013). The window grows with the run, and can hide a short stage.
"""

import torch
from torch import nn

from babylm.config import TrainingConfig

_EVERY = 4  # The growing window takes in only every fourth step, since neighbours are much alike.


def is_averaged(settings: TrainingConfig) -> bool:
    return bool(settings.average or settings.average_steps)


def newest_share(settings: TrainingConfig, step: int, stage_step: int) -> float:
    """How far the average moves towards the weights, after a step counted from 1."""
    if settings.average_steps:
        return 1 / min(stage_step, settings.average_steps)
    return _share_of_growing_window(step, settings.average)


def _share_of_growing_window(step: int, power: float) -> float:
    if step <= power * _EVERY:
        return 1.0
    return power * _EVERY / step if step % _EVERY == 0 else 0.0


@torch.no_grad()
def move_average(average: nn.Module, model: nn.Module, share: float) -> None:
    if share == 0:
        return
    for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
        mean.lerp_(weight, share)
    for kept, live in zip(average.buffers(), model.buffers(), strict=True):
        kept.copy_(live)  # Such things as a batch norm's statistics are averages already.


def update_average(average: nn.Module, model: nn.Module, step: int, power: float) -> None:
    """One step of the growing window, for a loop of your own."""
    move_average(average, model, _share_of_growing_window(step, power))
