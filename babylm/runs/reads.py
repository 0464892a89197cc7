"""Which files a computation read, so that its saved result is dropped when one of them changes.

Python reports every file that is opened to an audit hook (PEP 578), and `find_files` and `locate`
report the folders that they are asked for. So no task has to keep a list of its inputs.
"""

import os
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from babylm.data.downloads import data_home
from babylm.files import INPUT_EVENT, digest_of, find_files
from babylm.messages import UserError

Inputs = dict[str, str | None]  # a digest for each path; None if nothing was there
_watchers: list[set[str]] = []


@contextmanager
def watching(paths: set[str]) -> Iterator[None]:
    """Adds to `paths` all that is read inside the block."""
    _install_hook()
    _watchers.append(paths)
    try:
        yield
    finally:
        _watchers.pop()


@cache
def _install_hook() -> None:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if not _watchers or event not in ("open", INPUT_EVENT) or isinstance(args[0], int):
            return
        if event == INPUT_EVENT or not args[2] & (os.O_WRONLY | os.O_RDWR):
            _watchers[-1].add(os.path.abspath(os.fsdecode(args[0])))

    sys.addaudithook(hook)


def digests(paths: set[str], *ignored: Path) -> Inputs:
    """Of the paths that are data. A file inside a folder that is listed needs no entry."""
    libraries = [*sysconfig.get_paths().values(), site.getusersitepackages()]
    not_data = {Path(path) for path in libraries if path != sysconfig.get_path("data")}
    not_data |= {data_home().absolute() / "cache", Path("/proc"), Path("/sys")}
    not_data |= {path.absolute() for path in ignored}
    read = {Path(path) for path in paths if not path.endswith((".py", ".pyc"))} - not_data
    read -= {path for path in read if path.exists() and not (path.is_file() or path.is_dir())}
    covered = not_data | read
    return {str(path): _digest(path) for path in read if covered.isdisjoint(path.parents)}


def are_unchanged(inputs: Inputs) -> bool:
    """A file that is gone, as when a study moves to a laptop, does not make a result wrong."""
    return all(_digest(Path(path)) in (digest, None) for path, digest in inputs.items())


def _digest(path: Path) -> str | None:
    try:
        stats = [file.path.stat() for file in find_files(path, skipped=[]) if file.path]
        stamps = tuple((s.st_ino, s.st_size, s.st_ctime_ns) for s in [path.stat(), *stats])
        return _content_digest(path, stamps)
    except (UserError, OSError):
        return None


@lru_cache(maxsize=32)
def _content_digest(path: Path, stamps: tuple) -> str:
    return digest_of(find_files(path, skipped=[]))[:16]
