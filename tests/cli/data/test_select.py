"""Choosing, searching, removing and exporting what the child hears."""

import csv
import shutil

import pytest
from helpers import CASES, SAMPLES, settings, tiny_config, write

from babylm.data.prepare import make_text


@pytest.fixture
def families(tmp_path):
    for name, source in (("Ann/one", "chat/age-one"), ("Bob/two", "chat/age-two")):
        write(
            tmp_path / f"c/{name}.cha",
            (SAMPLES / f"{source}.cha").read_text("utf-8") + "*MOT:\t[- fra] oui .\n",
        )
    return "c"


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"include": "Ann/*", "roles": "father"}, "2\tthrow it to me !\n"),
        ({"include": "Bob", "roles": "Target Child"}, "3\tyes .\n"),
        ({"language": "FRA"}, "2\toui .\n3\toui .\n"),
    ],
)
def test_by_transcript_role_and_language(babylm, families, changes, expected):
    assert babylm("data", "inspect", families, "--text", *settings(changes)).out == expected


@pytest.mark.parametrize(
    ("setting", "listed"),
    [
        ("include=Ann/*,Cat/*", "Ann/*, Bob/*"),
        ("roles=Mother,Aunt", "Father, Mother, Target_Child"),
        ("language=deu", "eng, fra"),
        ("exclude_roles=CHI", "Did you mean Target_Child?"),
    ],
)
def test_one_that_matches_nothing_lists_what_there_is(babylm, families, setting, listed):
    assert listed in babylm("data", "inspect", families, "--set", setting, status=2).err


def test_search(babylm, families):
    assert babylm("data", "search", families, r"\bball\b", "--json").json() == {
        "stages": [
            {"stage": 2, "utterances": 2, "per_million_words": 2e6 / 18},
            {"stage": 3, "utterances": 0, "per_million_words": 0},
        ],
        "first_age_months": 18,
        "examples": ["where is the ball ?", "the dog wants the ball too ."],
    }
    trained_on = babylm("data", "search", families, "ball", "--recipe", "demo", "--json").json()
    assert trained_on["examples"] == ["where is the ball ?"]  # the last line is held out
    assert "not a regular expression" in babylm("data", "search", families, "ball (", status=2).err


@pytest.mark.parametrize("source", ["synthetic", "mixed", CASES / "childes.train"])
@pytest.mark.slow
def test_an_export_reads_back_with_nothing_changed(babylm, families, tmp_path, source):
    shutil.copy(CASES / "thousands.csv", shutil.copytree(families, "mixed"))
    write(
        tmp_path / "mixed/t.csv",
        'age_months,transcript,text\n3,-x,=1+1\n3,-x,"\'- a, b"\n,y,ageless\n',
    )
    babylm("data", "export", source, "one.csv")
    babylm("data", "export", "one.csv", "two.csv")
    assert (tmp_path / "one.csv").read_bytes() == (tmp_path / "two.csv").read_bytes()
    first = make_text(tiny_config({"data.corpus": source}))
    second = make_text(tiny_config({"data.corpus": "one.csv"}), first.tokenizer)
    assert first.digest == second.digest
    assert first.about["corpus_digest"] == second.about["corpus_digest"]
    header, *rows = csv.reader((tmp_path / "one.csv").read_text("utf-8-sig").splitlines())
    assert header == ["transcript", "age_months", "role", "language", "text"]
    assert not any(cell.startswith(("=", "-")) for row in rows for cell in row)
    assert source == "synthetic" or "Target_Child" in [row[2] for row in rows]
