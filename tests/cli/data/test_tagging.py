from types import SimpleNamespace

from helpers import CASES, write

import babylm as lab
from babylm.lab import corpus_tools


def test_tags_are_of_the_corpus_that_was_given(monkeypatch, tmp_path):
    def pipe(texts):
        return ([SimpleNamespace(text=text, pos_="X", dep_="dep")] for text in texts)

    monkeypatch.setattr(corpus_tools, "load_tagger", lambda model: SimpleNamespace(pipe=pipe))
    dog, cat = (
        write(tmp_path / name / "age_1.txt", f"the {name} ran .") for name in ("dog", "cat")
    )
    first, second = lab.tag(dog, "tags.csv"), lab.tag(cat, "tags.csv")
    assert "dog" in first.read_text() and "cat" in second.read_text()
    monkeypatch.delattr(corpus_tools, "load_tagger")
    assert (lab.tag(dog, "tags.csv"), lab.tag(cat, "tags.csv")) == (first, second)


def test_another_language_is_not_tagged_as_english(babylm):
    assert "--model" in babylm("data", "tag", CASES / "dutch/speech.cha", "out.csv", status=2).err
