"""How long training has to go: said early, and said again whenever that proves wrong."""

import time

from babylm.messages import duration, notice

_FIRST, _THEN = 5, 20  # seconds between looks at the pace


class TimeEstimate:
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
