"""A command never replaces a file that it did not make."""

import csv

import pytest
from helpers import contents, tiny_flags, write

import babylm as lab


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["data", "export", "synthetic"], "mine.csv"),
        (["data", "heard", "runs/tiny"], "mine.csv"),
        (["evaluate", "pairs", "--limit=1", "--out"], "mine.csv"),
        (["evaluate", "score", "--set=text=a", "--out"], "mine.json"),
        (["evaluate", "report", "--out"], "mine.html"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(babylm, run, tmp_path, command, name):
    mine = write(tmp_path / name, "text,surprisal,stage\na month's work,keep\n")
    assert "would overwrite" in babylm(*command, mine, status=2).err
    assert "a month's work" in mine.read_text()


def test_an_output_of_ours_may_be_made_again_but_an_export_may_have_been_edited(
    babylm, run, corpus
):
    for _ in range(2):
        babylm("evaluate", "pairs", "--limit=1", "--stage=0", "--out", "rows.csv")
    babylm("data", "export", corpus, "speech.csv")
    babylm("data", "export", corpus, "speech.csv", status=2)
    with open("speech.csv", encoding="utf-8-sig", newline="") as table:  # as the manual says
        assert next(csv.DictReader(table))["transcript"]


def test_a_table_that_a_study_uses_is_not_replaced(babylm, corpus, tmp_path):
    rows = [{"sentence": "the wug is here ."}]
    for lessons in ([{"sentence": "a first draft ."}], rows):
        path = lab.save_table(lessons, "s/lessons.csv")
    flags = ["--seeds", 1, "--stage", 1, "--condition", "a", "--task", "perplexity"]
    babylm("study", "s/early", *tiny_flags(corpus, {"data.add": path}), *flags)
    before = contents("s")
    lab.save_table(rows, path)
    with pytest.raises(lab.UserError, match="was made with"):
        lab.save_table([{"sentence": "an edit ."}], path)
    with pytest.raises(lab.UserError, match="would overwrite"):
        lab.save_table(rows, write(tmp_path / "notes.csv", "my,notes\n"))
    assert contents("s") == before
