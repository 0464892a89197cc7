"""Brown's morphemes, and the children's own speech."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import tiny_flags, values_of, write

import babylm as package
from babylm.evaluation.read_pairs import Pair
from babylm.evaluation.request import Request, Subject
from babylm.lab.child_speech import error_pairs
from babylm.lab.morphemes import MORPHEMES, morphemes

SPOILED = {
    "progressive": ("she's running .", "she's run ."),
    "in": ("go in the kitchen .", "go on the kitchen ."),
    "on": ("sit on the floor .", "sit in the floor ."),
    "plural": ("two boxes .", "two box ."),
    "irregular_past": ("he went home .", "he go home ."),
    "possessive": ("that's mommy's cup .", "that's mommy cup's ."),
    "uncontractible_copula": ("where is it ?", "where are it ?"),
    "articles": ("get a ball .", "get ball a ."),
    "regular_past": ("she stopped it .", "she stop it ."),
    "regular_third_person": ("he cries .", "he cry ."),
    "irregular_third_person": ("she has one .", "she have one ."),
    "uncontractible_auxiliary": ("are you eating ?", "is you eating ?"),
    "contractible_copula": ("it's hot .", "it are hot ."),
    "contractible_auxiliary": ("they're going .", "they is going ."),
}


@pytest.mark.parametrize("name", MORPHEMES)
def test_each_morpheme_is_changed_or_moved_and_never_dropped(name):
    good, bad = SPOILED[name]
    assert MORPHEMES[name].spoiled(good) == bad
    assert MORPHEMES[name].spoiled("does he like these yours ?") is None


@pytest.mark.parametrize("direction", [1, -1])
def test_a_learner_that_knows_them_in_browns_order(babylm, tmp_path, monkeypatch, direction):
    names = ["irregular_past", "regular_past", "regular_third_person", "irregular_third_person"]
    held_out = [f"{SPOILED[name][0][:-1]}{word} ." for name in names for word in "wxyz"]
    words = {word for name in names for text in SPOILED[name] for word in text.split()} | {*"wxyz"}
    heard = [f"oh {word} ." for word in sorted(words)] * 12
    path = write(tmp_path / "age_0.txt", "\n".join(heard + held_out))
    babylm("train", *tiny_flags(path), "--stage", 0)

    class Planted:  # right on 4, 3, 2 and 1 of the four pairs
        def surprisal(self, texts):
            known = [n % 4 < 4 - n // 4 for n in range(16)][::direction]
            return [-known[held_out.index(t)] + 0.5 if t in held_out else 0 for t in texts]

    monkeypatch.setattr(Request, "subjects", lambda self: [Subject(Planted())])
    [result] = morphemes(replace(Request.of(package.load()), settings={"min_pairs": 4}))
    found = values_of(result.rows)
    assert [found[name, "accuracy"] for name in names] == [1, 0.75, 0.5, 0.25][::direction]
    assert found["brown_order", "spearman"] == pytest.approx(direction)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("he goed [: went] [*] .", [("overregularised", "he went .", "he goed .")]),
        ("that 0is [*] mine .", [("omission", "that is mine .", "that mine .")]),
        ("two foots [: feet] [* m:+s] !", [("inflection", "two feet !", "two foots !")]),
        ("he do [: does] [*] .", [("inflection", "he does .", "he do .")]),
        ("buttfly [: butterfly] [*] .", [("unclassified", "butterfly .", "buttfly .")]),
        (
            "dis [: this] [* p:n] falled [: fell] .",
            [
                ("pronunciation", "this fell .", "dis fell ."),
                ("overregularised", "this fell .", "this falled ."),
            ],
        ),
        ("I gonna [: going to] 0det go [* 0s] .", []),
        ("<he goed [: went] [*]> [//] he left .", []),
    ],
)
def test_a_marked_error_gives_a_pair(line, expected):
    assert list(error_pairs(line)) == [(kind, Pair(good, bad)) for kind, good, bad in expected]


def test_child_speech_on_planted_transcripts(babylm, tmp_path):
    said = {
        1: "*CHI:\tball .\n",
        2: "*CHI:\the went home .\n" * 3 + "*CHI:\the goed [: went] [*] home .\n",
    }
    for age, number in np.ndindex(2, 3):
        ids = f"@ID:\teng|x|CHI|{age + 1};0{number}.||||Target_Child|||\n"
        ids += "@ID:\teng|x|MOT|||||Mother|||\n"
        write(
            tmp_path / f"c/{age}{number}.cha",
            ids + "*MOT:\tyes he went home .\n" * 9 + said[age + 1],
        )
    babylm("train", *tiny_flags("c", {"next_token.share": 1, "training.passes": 9}))
    rows = babylm("evaluate", "child-speech", "--stage", 3, "--json").json()
    found, n = values_of(rows), {(r["subset"], r["metric"]): r["n"] for r in rows}
    assert [found[s, "mlu_words"] for s in ("age 1-2", "age 2-3", "adults:age 2-3")] == [1, 3, 4]
    [scored] = package.load().score("ball .")
    assert found["age 1-2", "surprisal_per_token"] == pytest.approx(
        scored["surprisal"] / scored["tokens"], rel=1e-4
    )
    assert n["age 2-3", "surprisal_per_token"] == 4  # one transcript of three is held out
    assert (found["errors", "accuracy"], found["errors:overregularised", "count"]) == (1, 3)
    assert (
        found["errors", "overregularisation_rate"] == 0.25 and found["irregular", "accuracy"] == 1
    )
    assert 3 < found["generated", "mlu_words"] < 5
