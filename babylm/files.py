"""Finding and reading users' text files, and writing our own safely.

A file of ours is written whole or not at all, and never replaces one that we did not make.
"""

import hashlib
import io
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO

from babylm.messages import UserError

MAX_LINE = 5_000_000  # characters; a long novel on one line has 3 million
MAX_FILE = 1 << 30  # bytes
MAX_UNPACKED = 4 << 30  # bytes in one zip
_MAX_NESTING = 3  # zips inside zips
_OTHER_KINDS = {
    ".xlsx .xls .ods .numbers": "It is a workbook. Save each sheet as CSV (UTF-8).",
    ".docx .doc .odt .rtf .pdf": "It is a document. Save it as plain text.",
    ".tar .gz .tgz .xz .bz2 .7z .rar": "It is an archive. Unpack it first.",
}
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


@dataclass(frozen=True)
class File:
    """A file on disk or inside a zip."""

    name: str  # relative to what the user named, with forward slashes
    size: int
    opener: Callable[[], IO[bytes]]
    path: Path | None = None  # if it is on disk

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        return cls(name or str(path), path.stat().st_size, lambda: path.open("rb"), path)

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

    def _content(self) -> bytes:
        with self.open() as stream:
            return stream.read()

    def lines(self) -> Iterator[str]:
        """The file's lines, without their ends."""
        if fix := other_kind(self):
            raise UserError(f"{self.name} is not plain text. {fix}")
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


def other_kind(file: File) -> str | None:
    """What to do with a file whose name shows that it is not plain text."""
    return next((fix for ends, fix in _OTHER_KINDS.items() if file.suffix in ends.split()), None)


def find_files(path: Path, skipped: list[UserError] | None = None) -> list[File]:
    """One file, or the data files in a folder or a zip, at any depth, sorted by name.

    A corrupt zip or a broken link among them is an error, unless `skipped` is there to gather them.
    """
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    errors: list[UserError] = []
    if path.is_dir():
        files = list(_unzipped(_walk(path, errors), errors))
    elif path.suffix.lower() == ".zip":
        files = list(_unzipped(_members(open_zip(path), ""), errors))
    else:
        files = [File.at(path, path.name)]
    if errors and (skipped is None or not files):
        raise errors[0]
    if skipped is not None:
        skipped += errors
    return sorted(files, key=lambda file: file.name)


def _walk(top: Path, errors: list[UserError]) -> Iterator[File]:
    """Linked folders are followed, but none is visited twice."""
    folders, seen = [top], {top.resolve()}
    for folder in folders:
        for path in sorted(folder.iterdir()):
            name = path.relative_to(top).as_posix()
            if path.is_dir() and _is_data(name + "/-"):
                inside = path.is_symlink() and path.resolve().is_relative_to(top.resolve())
                if not inside and path.resolve() not in seen:
                    seen.add(path.resolve())
                    folders.append(path)
            elif path.is_file() and _is_data(name):
                yield File.at(path, name)
            elif not path.exists() and _is_data(name):
                errors.append(UserError(f"{name} is a link to nothing. Fix it, or remove it."))


def _unzipped(files: Iterable[File], errors: list[UserError], depth: int = 0) -> Iterator[File]:
    for file in files:
        if file.suffix != ".zip":
            yield file
            continue
        try:
            if depth == _MAX_NESTING:
                raise UserError(f"{file.name} lies inside too many zips. Unpack the outer ones.")
            archive = _open_zip(file.path or io.BytesIO(file._content()), file.name)
            yield from _unzipped(_members(archive, file.name + "/"), errors, depth + 1)
        except UserError as error:
            errors.append(error)


def _is_data(name: str) -> bool:
    parts = name.lower().split("/")
    hidden = any(part.startswith((".", "__macosx", "~$")) for part in parts)
    return not hidden and not parts[-1].lstrip("0_").startswith(("readme", "license", "licence"))


def open_zip(path: Path) -> zipfile.ZipFile:
    return _open_zip(path, str(path))


def _open_zip(source: Path | IO[bytes], path: str) -> zipfile.ZipFile:
    try:
        archive = zipfile.ZipFile(source)
    except ZIP_ERRORS:
        raise UserError(f"{path} is not a whole zip file. Download or copy it again.") from None
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
        raise UserError(f"{path} unpacks to over {MAX_UNPACKED >> 30} GB. Split it into several.")
    return archive


def _members(archive: zipfile.ZipFile, prefix: str) -> Iterator[File]:
    """Read in place, and never unpacked."""
    for member in archive.infolist():
        name = PurePosixPath(member.filename.replace("\\", "/")).as_posix()
        if not member.is_dir() and _is_data(name):
            yield File(prefix + name, member.file_size, partial(archive.open, member))


def digest_of(files: Iterable[File], *more: object) -> str:
    """Changes with the files' names and content, and not when their folder moves."""
    digest = hashlib.sha256(ascii(more).encode())
    for file in files:
        digest.update(ascii((file.name, file.size)).encode())
        with suppress(UserError), file.open() as stream:  # its reader reports what it cannot open
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def is_inside(path: Path, place: Path) -> bool:
    """Is it that file, or in that folder, by whatever name or link?"""
    there = [each for each in (path.resolve(), *path.resolve().parents) if each.exists()]
    return place.exists() and any(each.samefile(place) for each in there)


@contextmanager
def atomic_write(path: Path, keep_as: Path | None = None) -> Iterator[IO[bytes]]:
    """Replace `path` only once the new content is on disk. The old file moves to `keep_as`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{os.urandom(6).hex()}.tmp")  # machines may share it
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


STUDYS_FILES = (
    *("study.json", "results.csv", "comparison.csv", "effects.csv"),
    *("items.csv", "words.csv", "report.html"),
)
_RUNS_FILES = ("results", "config.json", "meta.json", "tokenizer.json")


def require_not_kept(out: Path) -> None:
    for folder in out.resolve().parents:
        first = out.resolve().relative_to(folder).parts[0]
        is_run = (folder / "meta.json").is_file() and (folder / "config.json").is_file()
        is_study = (folder / "study.json").is_file()
        if (is_run and first in _RUNS_FILES) or (is_study and first in STUDYS_FILES):
            raise UserError(f"{out} would overwrite what {folder} keeps. Choose another place.")


def require_ours(out: Path, *kinds: str) -> None:
    """Refuse to replace a file, unless its start has all the words of one of the `kinds`."""
    require_not_kept(out)
    if out.is_file() and out.stat().st_size:
        with out.open("rb") as stream:
            start = stream.readline() if out.suffix.lower() == ".csv" else stream.read(4000)
        words = set(re.findall(r"\w+", start.decode(errors="replace")))
        if not any(set(kind.split()) <= words for kind in kinds):
            raise UserError(f"This would overwrite {out}. Choose a new name, or remove that file.")
