"""What Ctrl-C and SIGTERM do: during a step they wait for it to end, and otherwise they stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from babylm.messages import Stopped


@contextmanager
def stop_between_steps() -> Iterator[list[int]]:
    """Yields the signals received so far. A second Ctrl-C stops at once, without saving."""
    received: list[int] = []

    def note(number: int) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    with _handled_by(note):
        yield received


def stop_at_once() -> AbstractContextManager[None]:
    """For a stage's tests. Its steps are saved before them, so nothing is lost."""

    def stop(number: int) -> None:
        raise Stopped(number)

    return _handled_by(stop)


@contextmanager
def _handled_by(handle: Callable[[int], None]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda n, frame: handle(n)) for number in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
