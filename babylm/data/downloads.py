"""The data folder, $BABYLM_DATA: the named data sets, and a cache of what is slow to compute.

A data set is fetched from the addresses in downloads.tsv.
"""

import functools
import hashlib
import http.client
import io
import os
import re
import tarfile
import time
import urllib.error
import urllib.parse
import urllib.request
import zipfile
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import numpy as np

from babylm.files import MAX_FILE, File, atomic_write, find_files, open_zip, write_text
from babylm.messages import UserError, duration, notice, progress, suggest
from babylm.source import source_digest

TERMS = {
    "aochildes": "AO-CHILDES (Huebner and Willits 2021), from CHILDES (MacWhinney 2000). "
    "CC BY-NC-SA: no commercial use; cite CHILDES and each corpus that you use.",
    "babyberta-tokenizer": "BabyBERTa's tokenizer (Huebner et al. 2021); cite the paper.",
    "zorro": "Zorro (Huebner et al. 2021). MIT licence.",
    "blimp": "BLiMP (Warstadt et al. 2020). CC BY 4.0.",
    "glue": "GLUE (Wang et al. 2018). Each task keeps its own authors' terms.",
    "books": "Public-domain books from the CLiC corpora (Mahlberg et al.). "
    "They are Victorian prose, and some hold slurs.",
    "wordbank": "Wordbank (Frank et al. 2017), as exported by Chang and Bergen 2022; cite both.",
    "concreteness": "Concreteness ratings (Brysbaert et al. 2014), as kept by Portelance et al. "
    "2023. No licence is stated; cite both.",
    "fit-clams-fr": "French FIT-CLAMS (Padovani et al. 2025). No licence is stated; cite it.",
    "syntaxgym": "SyntaxGym's suites (Hu et al. 2020; Gauthier et al. 2020). MIT licence.",
    "yedetore-questions": "Sets of six questions (Yedetore et al. 2023). No licence is stated; "
    "cite the paper.",
}
_ON_GITHUB = re.compile(
    r"https://raw\.githubusercontent\.com/(?P<repository>[^/]+/[^/]+)/(?P<commit>\w+)/(?P<path>.+)"
)
ARCHIVE = "https://codeload.github.com/{}/tar.gz/{}"
TIMEOUT = 20.0  # seconds of silence
RETRY_WAITS = (1.0, 4.0)  # seconds
_LONGEST_WAIT = 120.0  # seconds, when a server asks for a pause


@dataclass(frozen=True)
class Download:
    file: str
    url: str
    checksum: str  # sha256:HEX, or gitblob:HEX for the hash that git gives a file


def data_home() -> Path:
    return Path(os.environ.get("BABYLM_DATA") or "data").expanduser()


def locate(name: str) -> Path:
    """The path of a named data set (fetched at first use), or of a file or folder."""
    if name in TERMS:
        if Path(name).exists() and Path(name).resolve() != (data_home() / name).resolve():
            notice(f"{name} names a data set. For your own folder here, write ./{name} instead.")
        return fetch(name)
    for path in (Path(name).expanduser(), data_home() / name):
        if name and path.exists():
            return path
    raise UserError(
        f"{name!r} is not a file, a folder, or a data set in {data_home()}. Check the path, or "
        f"name a data set. {suggest(name, TERMS)}"
    )


def place_of(name: str) -> Path:
    """Where `locate` would find it, whether or not anything is there."""
    path = Path(name).expanduser()
    return path if name not in TERMS and path.exists() else data_home() / name


def downloads_of(name: str) -> list[Download]:
    rows = (line.split("\t") for line in File.at(Path(__file__).with_suffix(".tsv")).lines())
    return [Download(*row[1:]) for row in rows if row[0] == name]


def fetch(name: str) -> Path:
    """Files gather in NAME.partial, which takes the real name only when all have been checked."""
    if name not in TERMS:
        raise UserError(f"There is no data set {name!r} to fetch. {suggest(name, TERMS)}")
    folder, partial = data_home() / name, data_home() / f"{name}.partial"
    downloads = downloads_of(name)
    if folder.is_dir() and any(folder.iterdir()):
        there = {Path(file.name).name for file in find_files(folder, skipped=[])}
        missing = [download.file for download in downloads if download.file not in there]
        # Where none of the names is known, or archives were unpacked, the layout is the user's own.
        if 0 < len(missing) < len(downloads) and name != "glue":
            raise UserError(
                f"{folder} lacks {len(missing)} of the {len(downloads)} files of {name}, such as "
                f"{missing[0]}. To fetch the rest, rename it to {partial.name} and try again. To "
                "use just these, give the folder's path in place of the name."
            )
        return folder
    notice(f"Downloading {name} to {folder}.\nTerms: {TERMS[name]}")
    wanted = [download for download in downloads if not _is_there(download, partial)]
    advice = f"Try again when online, or put the files in {folder}."
    for download, content in _contents(wanted, name, advice):
        with atomic_write(partial / download.file) as stream:
            stream.write(content)
    for path in partial.glob("*.zip"):
        with open_zip(path) as archive:
            archive.extractall(partial)  # which drops `..` and drives from members' names
    if name == "glue":
        assemble_mrpc(partial)
    if folder.is_dir():
        folder.rmdir()
    return partial.rename(folder)


def _is_there(download: Download, folder: Path) -> bool:
    path = folder / download.file
    return path.exists() and has_checksum(path.read_bytes(), download.checksum)


def _contents(wanted: list[Download], name: str, advice: str) -> Iterable[tuple[Download, bytes]]:
    """GitHub allows few requests an hour, so the files of one commit come in one archive."""
    in_archives = [_ON_GITHUB.fullmatch(download.url) for download in wanted]
    commits = {found.group("repository", "commit") if found else None for found in in_archives}
    if len(wanted) > 1 and len(commits) == 1 and (commit := commits.pop()):
        paths = [urllib.parse.unquote(found["path"]) for found in in_archives if found]
        archive = Download(name, ARCHIVE.format(*commit), checksum="")
        yield from _get(
            archive, advice, functools.partial(_members, dict(zip(paths, wanted, strict=True)))
        )
        return
    for download in progress(wanted, name, unit="file"):
        yield from _get(download, advice, functools.partial(_checked, download))


def _checked(download: Download, content: bytes) -> list[tuple[Download, bytes]]:
    return [(download, content)] if has_checksum(content, download.checksum) else []


def _members(wanted: dict[str, Download], archive: bytes) -> list[tuple[Download, bytes]]:
    """The wanted files, or none unless all are sound. Nothing else in the archive is unpacked."""
    found: dict[Download, bytes] = {}
    with (
        suppress(tarfile.TarError, EOFError, OSError, zlib.error),
        tarfile.open(fileobj=io.BytesIO(archive), mode="r|gz") as members,
    ):
        for member in members:
            download = wanted.get(member.name.partition("/")[2])  # All are under REPO-COMMIT/.
            if download and member.isfile() and (stream := members.extractfile(member)):
                found |= dict(_checked(download, stream.read(MAX_FILE)))
    return list(found.items()) if len(found) == len(wanted) else []


def has_checksum(content: bytes, checksum: str) -> bool:
    kind, _, expected = checksum.partition(":")
    if kind == "gitblob":
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == expected
    return hashlib.sha256(content).hexdigest() == expected


def _get(
    download: Download, advice: str, unpack: Callable[[bytes], list[tuple[Download, bytes]]]
) -> list[tuple[Download, bytes]]:
    """`unpack` checks what has arrived, and gives its files, or none if it is not sound."""
    asked = 0.0  # by the server
    for wait in (0, *RETRY_WAITS):
        if asked:
            notice(f"The server asks for a pause of {asked:.0f} s. Waiting.")
        time.sleep(max(wait, asked))
        asked = 0.0
        try:
            if files := unpack(_read(download)):
                return files
            cause = "it was cut short or changed: its checksum is wrong"
        except urllib.error.HTTPError as error:
            cause = f"the server answered {error.code}"
            asked = _retry_after(error.headers.get("Retry-After", ""))
            limited = error.code == 429 or asked
            if limited:
                cause += ", a limit on the rate of downloads from your address"
                when = f"in {duration(asked)}" if asked else "in a few minutes"
                advice = advice.replace("when online", when)
            if asked > _LONGEST_WAIT or (error.code < 500 and not limited):
                break
        except urllib.error.URLError as error:
            cause = f"no connection: {error.reason}"
        except (OSError, http.client.HTTPException) as error:
            cause = f"the connection failed: {error}"
    raise UserError(
        f"Could not download {download.url} ({cause}).\n{advice} Finished files are kept."
    )


def _retry_after(header: str) -> float:
    """Seconds, from a number of them or from a date."""
    if header.strip().isdecimal():
        return float(header)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0.0


def _read(download: Download) -> bytes:
    content = bytearray()
    response = urllib.request.urlopen(download.url, timeout=TIMEOUT)
    bar = progress(None, download.file, total=response.length, unit="B", unit_scale=True)
    with response, bar:
        while len(content) <= MAX_FILE and (block := response.read(1 << 16)):
            content += block
            bar.update(len(block))
    return bytes(content)


def assemble_mrpc(folder: Path) -> None:
    """GLUE's MRPC is Microsoft's training file, with the listed pairs set aside as dev."""
    dev_ids = {tuple(line.split()) for line in File.at(folder / "mrpc_dev_ids.tsv").lines()}
    header, *rows = File.at(folder / "msr_paraphrase_train.txt").lines()
    for split, is_dev in (("train", False), ("dev", True)):
        chosen = [row for row in rows if (tuple(row.split("\t")[1:3]) in dev_ids) == is_dev]
        write_text(folder / "MRPC" / f"{split}.tsv", "\n".join([header, *chosen]) + "\n")


Arrays = dict[str, np.ndarray]


def cached(
    kind: str, inputs: str, compute: Callable[[], Arrays], using: Iterable[Any] = ()
) -> Arrays:
    """`inputs` is a digest of what `compute` reads, and `using` the registered functions it calls.

    A cache that is corrupt, full or read-only costs only time.
    """
    code = source_digest(using, only=("data/", "files.py", "tables.py"))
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
