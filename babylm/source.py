"""The package's own source: a digest of it, and the copy that a run keeps.

A saved result, or a corpus in the cache, is used again only under the digest that it was made with.
"""

import hashlib
import inspect
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from babylm.files import atomic_write

PACKAGE = Path(__file__).parent
_KINDS = (".py", ".csv", ".tsv", ".json", ".html", ".css", ".js", ".template")


def read_source() -> dict[str, bytes]:
    paths = (path for path in PACKAGE.rglob("*.*") if "__pycache__" not in path.parts)
    files = sorted(path for path in paths if path.suffix in _KINDS)
    return {path.relative_to(PACKAGE).as_posix(): path.read_bytes() for path in files}


# A process runs the code that it imported, whatever is saved afterwards.
AT_IMPORT = read_source()


def source_digest(using: Iterable[Any] = (), only: tuple[str, ...] = ("",)) -> str | None:
    """A digest of the files whose paths start with `only`, and of the registered functions in use.

    It is None if it could not vouch for what runs: when a file was edited after the import, or when
    one of the functions comes from a script or a notebook. Nothing saved is then used again.
    """
    using = list(using)
    if read_source() != AT_IMPORT or not all(map(is_in_the_package, using)):
        return None
    digest = hashlib.sha256(" ".join(function.__qualname__ for function in using).encode())
    for name, content in AT_IMPORT.items():
        if name.startswith(only):
            digest.update(name.encode() + content)
    return "c" + digest.hexdigest()[:11]  # The letter keeps a spreadsheet from seeing a number.


def is_in_the_package(function: Any) -> bool:
    try:
        return Path(inspect.getfile(function)).is_relative_to(PACKAGE)
    except (TypeError, OSError):  # It has no file, as in a notebook.
        return False


def write_archive(path: Path) -> None:
    with (
        atomic_write(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        for name, content in AT_IMPORT.items():
            archive.writestr(f"babylm/{name}", content)
