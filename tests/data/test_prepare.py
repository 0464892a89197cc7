"""The cache of what was read, and the tokenizer that is learned from it."""

import shutil
from dataclasses import make_dataclass

import pytest
from helpers import SAMPLES, write

from babylm.config import DataConfig
from babylm.data import corpus
from babylm.data import prepare as module
from babylm.data.sources import Sources


@pytest.fixture
def digest():
    shutil.copytree(SAMPLES / "chat", "c")
    return lambda **more: Sources(DataConfig(**{"corpus": "c"} | more)).digest()


def test_the_cache_serves_the_same_content_anywhere(digest, monkeypatch):
    first = digest()
    shutil.move("c", "moved")
    monkeypatch.setattr(corpus, "_read", lambda *arguments: pytest.fail("read again"))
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


def test_a_new_setting_is_part_of_the_key(tmp_path):
    extended = make_dataclass("Extended", [("new", int, 0)], bases=(DataConfig,), frozen=True)
    for value in (1, 2, 1):
        Sources(extended(corpus=str(SAMPLES / "chat"), new=value))
    assert len(list((tmp_path / "data-home/cache").iterdir())) == 2


def test_a_learned_tokenizer_has_not_seen_the_held_out_text(tmp_path):
    path = write(tmp_path / "age_0.txt", "the dog ran\n" * 90 + "zigzag zigzag\n" * 10)
    learned = module.prepare(DataConfig(corpus=str(path), tokenizer="train")).tokenizer
    assert learned.word_id("dog") and learned.word_id("zigzag") is None
