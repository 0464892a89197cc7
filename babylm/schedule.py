"""How many steps each stage takes, and their learning rates (Shah, section 3.3)."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate

from babylm.config import TrainingConfig, for_stage
from babylm.messages import UserError


@dataclass(frozen=True)
class Schedule:
    """A linear warm-up, and then a linear decay."""

    steps: int
    warmup: int
    shortened: bool = False  # The warm-up that was asked for did not fit.
    before: int = 0  # the steps of the earlier stages, where all stages share one schedule
    after: int = 0  # the steps of the later ones
    decay: bool = True  # Without it, the rate stays at its peak.

    @classmethod
    def fit(cls, steps: int, warmup: float) -> "Schedule":
        """A warm-up under 1 is a share of the steps. One that does not fit becomes 10% of them."""
        if warmup >= steps:
            return cls(steps, steps // 10, shortened=True)
        return cls(steps, int(warmup * steps if warmup < 1 else warmup))

    def factor(self, step: int) -> float:
        """The share of the peak rate for a step counted from 0. No step has a rate of 0."""
        step = self.before + step
        total = self.before + self.steps + self.after
        if step < self.warmup:
            return (step + 1) / self.warmup
        if not self.decay:
            return 1.0
        return (total - step) / (total - self.warmup)


def batches_in_a_pass(sequences: int, tokens: int, settings: TrainingConfig) -> int:
    if settings.batch_tokens:
        return min(sequences, max(1, round(tokens / settings.batch_tokens)))
    return math.ceil(sequences / settings.batch_size)


def count_steps(
    sizes: dict[int, int], tokens: dict[int, int], settings: TrainingConfig
) -> dict[int, int]:
    """Each stage's steps, from its numbers of training sequences and of tokens."""
    if not settings.steps:
        return {
            n: settings.passes * batches_in_a_pass(sizes[n], tokens[n], settings) for n in sizes
        }
    if settings.steps < len(sizes):
        raise UserError(f"training.steps must be {len(sizes)} or more: one for each stage.")
    shares = share_out(settings.steps, tokens if settings.batch_tokens else sizes)
    for stage in shares:
        if shares[stage] == 0:  # The longest stage spares it a step.
            shares[max(shares, key=shares.__getitem__)] -= 1
            shares[stage] = 1
    return shares


def schedules(steps: dict[int, int], settings: TrainingConfig) -> dict[int, Schedule]:
    """A schedule for each stage: one of its own, or its part of one that runs through them all."""
    whole = Schedule.fit(sum(steps.values()), settings.warmup[0])
    result = {}
    before = 0
    for stage, count in steps.items():
        if settings.restart:
            own = Schedule.fit(count, for_stage(settings.warmup, stage))
        else:
            own = replace(whole, steps=count, before=before, after=whole.steps - before - count)
        result[stage] = replace(own, decay=settings.decay)
        before += count
    return result


def share_out(total: int, sizes: dict[int, int]) -> dict[int, int]:
    """Whole numbers in proportion to the sizes. Rounding the running sum keeps the total exact."""
    shares = {}
    given = 0
    for key, so_far in zip(sizes, accumulate(sizes.values()), strict=True):
        shares[key] = round(total * so_far / sum(sizes.values())) - given
        given += shares[key]
    return shares
