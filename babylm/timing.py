"""Estimating how long work will take, from how long a little of it takes."""

import time
from collections.abc import Callable

from babylm.messages import duration, notice

_FIRST, _THEN = 5, 20  # seconds before the first estimate, and between later ones


def seconds_for(work: Callable[[], object], repeats: int = 1) -> float:
    """The shortest time of up to `repeats` calls, since the first pays for torch's start-up.

    It stops early once the later calls have taken a second.
    """
    times: list[float] = []
    while len(times) < repeats and sum(times[1:]) < 1:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


class TimeEstimate:
    """Says how long training has to go, and says so again whenever that proves wrong."""

    def __init__(self) -> None:
        self.since: tuple[float, int] | None = None  # the time, and the steps that were left then
        self.promised: float | None = None  # when the last notice said that it would end

    def pause(self) -> None:
        """What happens until the next step, such as a stage's tests, says nothing of the pace."""
        self.since = None

    def update(self, left: int) -> None:
        now = time.monotonic()
        self.since = self.since or (now, left)  # so the first step, which is slow, does not count
        elapsed, done = now - self.since[0], self.since[1] - left
        if done < 3 or elapsed < (_FIRST if self.promised is None else _THEN):
            return
        self.since, needed = (now, left), left * elapsed / done
        if self.promised is None or abs(now + needed - self.promised) > max(30, needed / 3):
            start = "About" if self.promised is None else "At the present pace, about"
            notice(f"{start} {duration(needed)} of training to go ({left:,} steps).")
            self.promised = now + needed
