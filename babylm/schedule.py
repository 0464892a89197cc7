"""The learning rate: linear warm-up, then linear decay (Shah, 3.3)."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    steps: int
    warmup: int
    shortened: bool = False  # the warm-up that was asked for did not fit

    @classmethod
    def fit(cls, steps: int, warmup: float) -> "Schedule":
        """A warm-up under 1 is a share of the steps. One that does not fit becomes 10% of them."""
        if warmup >= steps:
            return cls(steps, steps // 10, shortened=True)
        return cls(steps, int(warmup * steps if warmup < 1 else warmup))

    def factor(self, step: int) -> float:
        """The share of the peak rate for a step counted from 0. No step has a rate of 0."""
        if step < self.warmup:
            return (step + 1) / self.warmup
        return (self.steps - step) / (self.steps - self.warmup)
