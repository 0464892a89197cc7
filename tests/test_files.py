import zipfile

import pytest
from helpers import write

from babylm import files
from babylm.messages import UserError


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_LINE", "has a line of over"), ("MAX_FILE", "is over"), ("MAX_UNPACKED", "unpacks to")],
)
def test_input_past_a_limit_is_refused(tmp_path, monkeypatch, limit, message):
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.txt", "x" * 200)
    assert list(files.find_files(tmp_path / "a.zip")[0].lines()) == ["x" * 200]
    monkeypatch.setattr(files, limit, 100)
    with pytest.raises(UserError, match=message):
        list(files.find_files(tmp_path / "a.zip")[0].lines())


def test_a_torn_zip_is_named(tmp_path):
    with pytest.raises(UserError, match="not a whole zip"):
        files.find_files(write(tmp_path / "a.zip", "PK"))


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path):
    path = write(tmp_path / "out/a.txt", "old")
    with pytest.raises(OSError), files.atomic_write(path) as stream:
        stream.write(b"ne")
        raise OSError
    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
