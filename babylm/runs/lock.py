"""One writer at a time. The system holds each lock, so it ends with the process."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout  # It comes with torch.

from babylm.messages import UserError


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold a run's folder for training, or refuse if someone else does."""
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(folder / ".lock", timeout=0))
        except Timeout:
            raise UserError(
                f"Another trainer is using {folder}. Stop it, or choose another --run-dir."
            ) from None
        yield
