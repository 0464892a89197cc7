"""The learning rate: linear warm-up, then linear decay (Shah, section 3.3)."""

import math
from dataclasses import dataclass, replace

from babylm.config import TrainingConfig, for_stage


@dataclass(frozen=True)
class Schedule:
    steps: int
    warmup: int
    shortened: bool = False  # the warm-up that was asked for did not fit
    before: int = 0  # where stages share one schedule: the steps of the earlier stages,
    after: int = 0  # and of the later ones
    decay: bool = True  # else the rate stays at its peak

    @classmethod
    def fit(cls, steps: int, warmup: float) -> "Schedule":
        """A warm-up under 1 is a share of the steps. One that does not fit becomes 10% of them."""
        if warmup >= steps:
            return cls(steps, steps // 10, shortened=True)
        return cls(steps, int(warmup * steps if warmup < 1 else warmup))

    def factor(self, step: int) -> float:
        """The share of the peak rate for a step counted from 0. No step has a rate of 0."""
        step, total = self.before + step, self.before + self.steps + self.after
        if step < self.warmup:
            return (step + 1) / self.warmup
        return (total - step) / (total - self.warmup) if self.decay else 1.0


def schedules(sizes: dict[int, int], settings: TrainingConfig) -> dict[int, Schedule]:
    """Each stage's schedule, from its number of training sequences."""
    steps = {
        n: settings.passes * math.ceil(size / settings.batch_size) for n, size in sizes.items()
    }
    times = min(5, max(1, math.ceil(settings.min_steps / max(1, sum(steps.values())))))
    steps = {n: times * count for n, count in steps.items()}
    if settings.restart:
        own = {n: Schedule.fit(steps[n], for_stage(settings.warmup, n)) for n in steps}
        return {n: replace(own[n], decay=settings.decay) for n in steps}
    whole, shares = Schedule.fit(sum(steps.values()), settings.warmup[0]), {}
    for n in steps:
        before = sum(steps[earlier] for earlier in steps if earlier < n)
        after = whole.steps - before - steps[n]
        shares[n] = replace(whole, steps=steps[n], before=before, after=after, decay=settings.decay)
    return shares
