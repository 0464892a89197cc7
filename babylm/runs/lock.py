"""One writer at a time. The system holds each lock, so it ends with the process."""

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from babylm.messages import UserError, notice

if sys.platform == "win32":
    import msvcrt

    def _lock(file: IO[bytes]) -> None:
        msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(file: IO[bytes]) -> None:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("ab") as file:
        try:
            _lock(file)
        except OSError as error:
            if error.errno in (errno.EAGAIN, errno.EACCES):
                raise UserError(
                    f"Another trainer is using {folder}. Stop it, or choose another --run-dir."
                ) from None
            notice(f"Warning: this drive has no locks, so run only one trainer in {folder}.")
        yield


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait for whoever holds this file. On a drive that has no locks, go ahead."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        while True:
            try:
                _lock(file)
            except OSError as error:
                if error.errno in (errno.EAGAIN, errno.EACCES):
                    time.sleep(0.02)
                    continue
            break
        yield
