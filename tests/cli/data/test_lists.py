"""A list of utterances stands in for a pattern, and can be added back."""

from pathlib import Path

import pytest
from helpers import tiny_flags

import babylm as lab
from babylm.tables import read_csv


@pytest.mark.parametrize("name", ["secret/dogs.txt", "secret/dogs.csv"])
def test_what_a_search_lists_is_removed_and_added_back(babylm, corpus, name):
    babylm("data", "search", corpus, r"\bdogs?\b", "--out", name)
    listed = lab.search(corpus, f"@{name}")
    assert listed == lab.search(corpus, r"\bdogs?\b") and len(listed) > 9
    assert "would overwrite" in babylm("data", "search", corpus, "cat", "--out", name, status=2).err

    changes = {"data.remove": f"@{name}", "data.add": name, "data.add_count": 3}
    babylm("train", *tiny_flags(corpus, changes), "--run-dir=r", "--stage=0")
    babylm("data", "heard", "r", "heard.csv")
    heard = {
        row["text"]: row["times"] for row in read_csv(Path("heard.csv")) if "dog" in row["text"]
    }
    assert heard == dict.fromkeys(listed[:3], "1")
    assert b"secret" not in Path("r/stage-0.pt").read_bytes()
    Path("secret").rename("moved")
    babylm("train", "--run-dir=r", "--resume", "--stage=1")


def test_a_list_that_is_not_there_is_refused(babylm, corpus):
    said = babylm("train", *tiny_flags(corpus, {"data.remove": "@none.txt"}), status=2).err
    assert "none.txt" in said


def test_a_listed_line_may_lack_its_mark_and_one_that_matches_nothing_is_named(corpus, capsys):
    first, *_ = lab.search(corpus, "dog")
    Path("mine.txt").write_text(f"{first[:-2].capitalize()}\n2 zebras .\n")
    assert lab.search(corpus, "@mine.txt") == [first]
    assert "1 of the 2 lines of mine.txt match no utterance" in capsys.readouterr().err
