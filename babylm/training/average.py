"""A running average of the weights, which is what gets tested when `training.average` is set.

At a constant learning rate the weights keep jittering, and their average is about as good as if
the rate had just decayed. So every stage ends with a finished model, and none is taught less for
coming late. Step t counts for about t^(average - 1) (Shamir and Zhang 2013), so the window grows
with the run, and one setting suits a corpus of any size.
"""

import torch

from babylm.model.transformer import Model

_EVERY = 4  # steps; neighbouring weights are too alike to be worth a pass each


@torch.no_grad()
def update_average(average: Model, model: Model, step: int, power: float) -> None:
    """After the run's `step`-th step, counted from 1."""
    early = step <= power * _EVERY
    if early or step % _EVERY == 0:
        for mean, weight in zip(average.parameters(), model.parameters(), strict=True):
            mean.lerp_(weight, 1.0 if early else power * _EVERY / step)
