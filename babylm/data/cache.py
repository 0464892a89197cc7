"""What is slow to make is kept in $BABYLM_DATA/cache, under a key of all that it depends on."""

import hashlib
import zipfile
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from babylm.data.downloads import data_home
from babylm.files import atomic_write
from babylm.source import source_digest

Arrays = dict[str, np.ndarray]


def cached(
    kind: str, inputs: str, compute: Callable[[], Arrays], using: Iterable[Any] = ()
) -> Arrays:
    """`inputs` is a digest of what `compute` reads, and `using` the registered functions it calls.

    A cache that is corrupt, full or read-only costs only time.
    """
    code = source_digest(using, only=("data/", "files.py", "spreadsheets.py"))
    if code is None:
        return compute()
    key = hashlib.sha256((inputs + code).encode()).hexdigest()[:24]
    path = data_home() / "cache" / f"{kind}-{key}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as stream:
        return dict(np.load(stream))
    arrays: dict[str, Any] = compute()
    with suppress(OSError), atomic_write(path) as output:
        np.savez(output, **arrays)
    return arrays
