"""Choosing, searching, removing and exporting what the child hears."""

import csv
import re
import shutil

import numpy as np
import pytest
from helpers import CASES, SAMPLES, settings, tiny_config, write

from babylm.data.prepare import prepare
from babylm.data.removal import matched_control
from babylm.data.stages import make_stages
from babylm.messages import UserError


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
    first = prepare(tiny_config({"data.corpus": source}).data)
    second = prepare(tiny_config({"data.corpus": "one.csv"}).data, first.tokenizer)
    assert first.digest() == second.digest()
    header, *rows = csv.reader((tmp_path / "one.csv").read_text("utf-8-sig").splitlines())
    assert header == ["transcript", "age_months", "role", "language", "text"]
    assert not any(cell.startswith(("=", "-")) for row in rows for cell in row)
    assert source == "synthetic" or "Target_Child" in [row[2] for row in rows]


@pytest.mark.parametrize("more", [{}, {"data.distinct": True}, {"data.order": "shuffled"}])
def test_a_removal_and_its_control(corpus, more):
    made = []
    for key in (None, "data.remove", "data.remove_matched"):
        config = tiny_config({"data.corpus": corpus} | more | ({key: r"\bdogs?\b"} if key else {}))
        made.append((data := prepare(config.data), make_stages(data, config)))
    assert len({data.tokenizer.json for data, _ in made}) == 1

    def matching(stages):
        texts = (data.tokenizer.decode(ids) for s in stages for ids in s.train.sequences)
        return sum(bool(re.search(r"\bdogs?\b", text)) for text in texts)

    whole, removed, control = (text.stages for _, text in made)
    assert (
        matching(removed)
        == 0
        < matching(control)
        == matching(whole)
        == sum(made[2][1].about["removed"])
    )
    for a, b, c in zip(whole, removed, control, strict=True):
        assert b.schedule == c.schedule and len(b.train.sequences) == len(c.train.sequences)
        assert a.validation.sequences.starts.tolist() == c.validation.sequences.starts.tolist()


def test_the_control_takes_the_nearest_lengths():
    lengths, matches = np.array([3, 3, 9, 3, 5, 8, 1, 20]), np.arange(8) < 3
    assert lengths[matched_control(lengths, matches, np.random.default_rng(0))].tolist() in (
        [3, 5, 8],
        [3, 8, 1],
    )


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.remove": "Dog"}, "in lower case"),
        ({"data.remove_matched": "e"}, "Too few other utterances"),
        ({"data.remove": "dog", "data.remove_matched": "cat"}, "different patterns"),
    ],
)
def test_a_removal_that_cannot_be_done(corpus, changes, cause):
    config = tiny_config({"data.corpus": corpus} | changes)
    with pytest.raises(UserError, match=cause):
        make_stages(prepare(config.data), config)
