from babylm import source
from babylm.evaluation.scoring import holistic, pll


def test_the_digest_follows_which_function_is_registered():
    assert source.source_digest([pll]) == source.source_digest([pll])
    assert source.source_digest([pll]) != source.source_digest([holistic])


def test_it_does_not_vouch_for_a_function_from_elsewhere():
    assert source.source_digest([lambda: None]) is source.source_digest([len]) is None


def test_nor_for_a_file_that_was_edited_after_the_import(monkeypatch):
    monkeypatch.setitem(source.AT_IMPORT, "config.py", b"as it was")
    assert source.source_digest() is None
