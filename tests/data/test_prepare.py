"""The cache of token ids."""

import shutil

import pytest
from helpers import SAMPLES, write

from babylm.config import DataConfig
from babylm.data import prepare as module


@pytest.fixture
def digest(tokenizer):
    shutil.copytree(SAMPLES / "chat", "c")
    return lambda **more: module.prepare(DataConfig(**{"corpus": "c"} | more), tokenizer).digest()


def test_the_cache_serves_the_same_content_anywhere(digest, monkeypatch):
    first = digest()
    shutil.move("c", "moved")
    monkeypatch.setattr(module, "read_corpus", lambda settings: pytest.fail("read again"))
    assert digest(corpus="moved") == first


def test_the_cache_notices_content_and_settings(digest, tmp_path):
    first, path = digest(), tmp_path / "c/age-one.cha"
    assert digest(as_spoken=True) != first
    write(path, path.read_bytes().replace(b"ball", b"bell"))
    assert digest() != first


def test_a_torn_cache_is_made_again(digest, tmp_path):
    first = digest()
    [path] = (tmp_path / "data-home/cache").iterdir()
    for size in (0, 10, 900):
        write(path, path.read_bytes()[:size])
        assert digest() == first
