"""Finding and reading users' text files, and writing our own whole or not at all."""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from babylm.messages import UserError

MAX_LINE = 5_000_000  # characters; a long novel on one line has 3 million
MAX_FILE = 1 << 30  # bytes
MAX_UNPACKED = 4 << 30  # bytes in one zip
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A file on disk or inside a zip."""

    name: str  # relative to what the user named, with forward slashes
    size: int
    opener: Callable[[], IO[bytes]]

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        return cls(name or str(path), path.stat().st_size, lambda: path.open("rb"))

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix.lower()

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        if self.size > MAX_FILE:
            raise UserError(f"{self.name} is over {MAX_FILE >> 30} GB. Split it into several.")
        try:
            with self.opener() as stream:
                yield stream
        except (OSError, *ZIP_ERRORS) as error:
            raise UserError(f"{self.name} cannot be read ({error}). Copy it again.") from None

    def lines(self) -> Iterator[str]:
        """The file's lines, without their ends."""
        not_utf8 = UserError(f"{self.name} is not UTF-8 text. Save it again as UTF-8.")
        with self.open() as stream:
            text = io.TextIOWrapper(stream, encoding="utf-8-sig")
            try:
                while line := text.readline(MAX_LINE + 1):
                    if "\0" in line:
                        raise not_utf8
                    if len(line) > MAX_LINE:
                        raise UserError(
                            f"{self.name} has a line of over {MAX_LINE:,} characters. Split it."
                        )
                    yield line.removesuffix("\n")
            except UnicodeDecodeError:
                raise not_utf8 from None


def find_files(path: Path) -> list[File]:
    """One file, or the data files in a folder or a zip (or a folder of zips), sorted by name."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    if not path.is_dir():
        return _members(path, "") if path.suffix.lower() == ".zip" else [File.at(path, path.name)]
    files = []
    for child in path.rglob("*"):
        name = child.relative_to(path).as_posix()
        if child.is_file() and _is_data(name):
            zipped = child.suffix.lower() == ".zip"
            files += _members(child, name + "/") if zipped else [File.at(child, name)]
    return sorted(files, key=lambda file: file.name)


def _is_data(name: str) -> bool:
    parts = name.lower().split("/")
    hidden = any(part.startswith((".", "__macosx", "~$")) for part in parts)
    return not hidden and not parts[-1].lstrip("0_").startswith(("readme", "license", "licence"))


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(path)
    except ZIP_ERRORS:
        raise UserError(f"{path} is not a whole zip file. Download or copy it again.") from None
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise UserError(f"{path} unpacks to over {MAX_UNPACKED >> 30} GB. Split it into several.")
    return archive


def _members(path: Path, prefix: str) -> list[File]:
    archive = open_zip(path)  # read in place, never unpacked
    files = []
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/")).as_posix()
        if not member.is_dir() and _is_data(name):
            files.append(File(prefix + name, member.file_size, partial(archive.open, member)))
    return sorted(files, key=lambda file: file.name)


@contextmanager
def atomic_write(path: Path, keep_as: Path | None = None) -> Iterator[IO[bytes]]:
    """Replace `path` only once the new content is on disk. The old file moves to `keep_as`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if keep_as and path.exists():
            path.replace(keep_as)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as stream:
        stream.write(text.encode())
