"""What is slow to make is kept in $BABYLM_DATA/cache, under a key of all that it depends on."""

import zipfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from babylm.data.downloads import data_home
from babylm.files import atomic_write

Arrays = dict[str, np.ndarray]


def cached(kind: str, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """A cache that is torn, full or read-only costs only time."""
    path = data_home() / "cache" / f"{kind}-{key[:24]}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as stream:
        return dict(np.load(stream))
    arrays: dict[str, Any] = compute()
    with suppress(OSError), atomic_write(path) as output:
        np.savez(output, **arrays)
    return arrays
