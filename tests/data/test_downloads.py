"""The downloader, against a server of the tests' own on the loopback address."""

import hashlib
import io
import tarfile
import threading
import urllib.error
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from helpers import write

from babylm.data import downloads
from babylm.data.downloads import Download, downloads_of, fetch, locate
from babylm.messages import UserError

BODY = b"the ball is red .\n" * 100


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        fault = server.faults.pop(0) if server.faults else None
        if isinstance(fault, int):
            return self.send_error(fault)
        if isinstance(fault, dict):
            self.send_response(429)
            self.send_header(*fault.popitem())
            return self.end_headers()
        self.send_response(200)
        self.send_header("Content-Length", str(len(server.body)))
        self.end_headers()
        if fault == "stall":
            return server.over.wait()
        self.wfile.write({"cut": BODY[:99], "changed": BODY.upper()}.get(fault, server.body))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.faults, server.over = [], [], threading.Event()
    server.body, server.files = BODY, ["a.txt"]

    def listed(name):
        checksum = "sha256:" + hashlib.sha256(server.body).hexdigest()
        address = f"http://127.0.0.1:{server.server_port}/"
        return [Download(file, address + file, checksum) for file in server.files]

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(downloads, "downloads_of", listed)
    monkeypatch.setattr(downloads, "RETRY_WAITS", (0, 0))
    monkeypatch.setattr(downloads, "TIMEOUT", 0.3)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.over.set()
    server.shutdown()
    server.server_close()


def test_a_data_set_is_fetched_once_with_its_terms(server, capsys):
    assert (fetch("zorro") / "a.txt").read_bytes() == BODY
    assert "MIT" in capsys.readouterr().err
    fetch("zorro")
    assert server.asked == ["/a.txt"]


@pytest.mark.parametrize("fault", ["cut", "changed", "stall", 429, 500])
def test_a_passing_fault_is_retried(server, fault):
    server.faults = [fault]
    assert (fetch("zorro") / "a.txt").read_bytes() == BODY


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", "cut short"), ("changed", "checksum"), ("stall", "timed out")]
    + [(code, f"answered {code}") for code in (404, 429, 500)],
)
@pytest.mark.slow
def test_a_lasting_fault_leaves_no_partial_data_set(server, tmp_path, fault, cause):
    server.files, server.faults = ["a.txt", "b.txt"], [None, *[fault] * 3]
    with pytest.raises(UserError, match=cause):
        fetch("zorro")
    assert not (tmp_path / "data-home/zorro").exists()
    server.faults.clear()
    assert [path.read_bytes() for path in fetch("zorro").iterdir()] == [BODY, BODY]
    assert server.asked.count("/a.txt") == 1


def test_no_connection_names_the_fix(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(UserError, match="Try again when online, or put the files in"):
        fetch("zorro")


def test_a_zip_stays_inside_its_folder(server, tmp_path):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("../../outside.txt", "text")
    server.body, server.files = stream.getvalue(), ["a.zip"]
    folder = fetch("zorro")
    assert list(tmp_path.rglob("outside.txt")) == [folder / "outside.txt"]


def test_gits_checksum():
    assert downloads.has_checksum(b"", "gitblob:e69de29bb2d1d6434b8b29ae775ad8c2e48c5391")


def test_every_data_set_has_pinned_files():
    assert [len(downloads_of(name)) for name in ("aochildes", "zorro", "blimp")] == [37, 23, 67]
    assert all(downloads_of(name) for name in downloads.TERMS)


def test_mrpc_is_split_by_its_ids(tmp_path):
    write(tmp_path / "mrpc_dev_ids.tsv", "3\t4\n")
    write(tmp_path / "msr_paraphrase_train.txt", '\ufeffhead\n1\t1\t2\t"a\tb\n0\t3\t4\tc\td\n')
    downloads.assemble_mrpc(tmp_path)
    assert (tmp_path / "MRPC/train.tsv").read_text() == 'head\n1\t1\t2\t"a\tb\n'
    assert (tmp_path / "MRPC/dev.tsv").read_text() == "head\n0\t3\t4\tc\td\n"


def test_a_local_folder_with_a_data_sets_name_is_pointed_out(tmp_path, capsys):
    for folder in ("books", "data-home/books"):
        write(tmp_path / folder / "a.txt", "A book.")
    assert locate("books") == tmp_path / "data-home/books"
    assert "write ./books" in capsys.readouterr().err
    assert locate("./books").resolve() == tmp_path / "books"


@pytest.mark.parametrize(("asked", "waits"), [("60", [0, 60]), ("3600", [0])])
def test_a_rate_limit_is_waited_out_within_reason(server, monkeypatch, asked, waits):
    slept = []
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=slept.append))
    server.faults = [{"Retry-After": asked}]
    if len(waits) > 1:
        fetch("zorro")
    else:
        with pytest.raises(UserError, match=r"(?s)rate of downloads.*in 60 min.*files are kept"):
            fetch("zorro")
    assert slept == waits


def test_a_data_set_with_files_missing_is_refused(tmp_path):
    write(tmp_path / "data-home/aochildes/Bates.csv", "")
    with pytest.raises(UserError, match="lacks 36 of the 37 files"):
        locate("aochildes")


def test_a_failure_to_connect_is_tried_again(server, monkeypatch):
    read, failures = downloads._read, [urllib.error.URLError("unreachable")]

    def flaky(download):
        for failure in failures:
            failures.clear()
            raise failure
        return read(download)

    monkeypatch.setattr(downloads, "_read", flaky)
    assert any(locate("zorro").iterdir()) and not failures


@pytest.fixture
def archive(server, monkeypatch):
    """Two pinned files on GitHub, and a function that serves their commit's archive."""
    address = "https://raw.githubusercontent.com/someone/tests/abc123/"
    blob = "gitblob:" + hashlib.sha1(b"blob %d\0" % len(BODY) + BODY).hexdigest()
    listed = [
        Download("a.txt", address + "x/a.txt", blob),
        Download("b.txt", address + "b%20c", blob),
    ]
    monkeypatch.setattr(downloads, "downloads_of", lambda name: listed)
    monkeypatch.setattr(downloads, "ARCHIVE", f"http://127.0.0.1:{server.server_port}/{{}}/{{}}")

    def serve(files):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(f"tests-abc123/{name}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        server.body = packed.getvalue()

    return serve


def test_many_files_of_one_commit_take_one_request(server, archive):
    archive({"x/a.txt": BODY, "b c": BODY, "README": b"other", "../outside": b"other"})
    server.faults = ["cut"]
    assert {p.name: p.read_bytes() for p in fetch("zorro").iterdir()} == {
        "a.txt": BODY,
        "b.txt": BODY,
    }
    assert server.asked == ["/someone/tests/abc123"] * 2


@pytest.mark.parametrize("files", [{"x/a.txt": BODY}, {"x/a.txt": BODY, "b c": BODY.upper()}])
def test_an_archive_that_lacks_a_pinned_file_is_refused(archive, files):
    archive(files)
    with pytest.raises(UserError, match="checksum is wrong"):
        fetch("zorro")


@pytest.mark.parametrize("name", ["aochildes", "zorro", "blimp", "books", "syntaxgym"])
def test_each_large_data_set_asks_for_its_archive_alone(name, monkeypatch):
    asked = []
    monkeypatch.setattr(downloads, "RETRY_WAITS", ())
    monkeypatch.setattr(downloads, "_read", lambda download: asked.append(download.url) or b"")
    with pytest.raises(UserError):
        fetch(name)
    owner, repository, commit = downloads_of(name)[0].url.split("/")[3:6]
    assert asked == [f"https://codeload.github.com/{owner}/{repository}/tar.gz/{commit}"]
