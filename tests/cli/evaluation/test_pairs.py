import json
import re

import numpy as np
import pytest
from helpers import CASES, SAMPLES, real, tiny_flags, values_of, write

import babylm as lab
from babylm.data.tokens import texts_of
from babylm.evaluation.learner import default_scoring
from babylm.evaluation.read_pairs import Pair, read_suite
from babylm.recipes import RECIPES, get_recipe
from babylm.runs.trained import Trained
from babylm.tables import read_csv

RIGHT, WRONG = Pair("the dog", "the cat"), Pair("the cat", "the dog")


def test_the_per_item_file_gives_the_summary_and_keeps_the_users_columns(babylm, run, tmp_path):
    write(tmp_path / "suite/a.csv", (SAMPLES / "pairs.csv").read_bytes())
    write(tmp_path / "suite/b.jsonl", json.dumps({"sentence_good": "a", "sentence_bad": "zz"}))
    rows = babylm("evaluate", "pairs", "--data", "suite", "--stage", 3, "--json").json()
    items = read_csv(next((run / "results/pairs").glob("stage-3-*.csv")))
    means = [np.mean([float(i["correct"]) for i in items if i["paradigm"] == p]) for p in "ab"]
    assert next(row for row in rows if row["subset"] == "all")["value"] == np.mean(means)
    assert [item["note"] for item in items] == ["verb", "noun", "modal", ""]


@pytest.mark.slow
def test_the_real_suites_are_whole():
    zorro, blimp = read_suite(real("zorro")), read_suite(real("blimp"))
    assert [len(pairs) for pairs in zorro.values()] == [2000] * 23
    assert [len(pairs) for pairs in blimp.values()] == [1000] * 67
    assert sum(pair.good == pair.bad for pairs in blimp.values() for pair in pairs) == 7


def test_sentences_end_as_the_training_text_did(babylm, run, tmp_path):
    bare = CASES / "no-final-mark.csv"
    marked = write(tmp_path / "m.csv", re.sub(r"( \w+)(,|\n)", r"\1.\2", bare.read_text()))

    def scores(*flags):
        rows = babylm("evaluate", "pairs", "--stage", 3, "--json", "--data", *flags).json()
        newest = max((run / "results/pairs").iterdir(), key=lambda path: path.stat().st_mtime_ns)
        return values_of(rows)["all", "final_marks_changed"], [
            i["surprisal_good"] for i in read_csv(newest)
        ]

    added, there, typed = scores(bare), scores(marked), scores(bare, "--set", "as_typed=true")
    assert (added[0], there[0], typed[0]) == (16, 0, 0)
    assert added[1] == there[1] != typed[1]
    assert "1 gained a final mark" in babylm("evaluate", "score", "--set", "text=a dog").err


def test_heard_words_and_a_column_of_ones_own(babylm, tmp_path):
    write(tmp_path / "c/age_0.txt", "the zigzag dog\nthe dog\nthe cat\nheld\n")
    write(tmp_path / "c/age_1.txt", "the cow\nthe zigzag\nheld\n")
    babylm("train", *tiny_flags("c", {"data.vocab_size": 265}), "--run-dir", "r")
    text = (
        "sentence_good,sentence_bad,Kind\nthe zigzag,zigzag the,x\nthe cow.,cow "
        "the.,y\nheld,the,y\n"
    )
    flags = [
        "--run-dir",
        "r",
        "--data",
        write(tmp_path / "p.csv", text),
        "--set",
        "by=kind",
        "--json",
    ]
    for stage, counts in ((0, [0, 0, 0]), (1, [1, 0, 0]), (2, [2, 1, 0])):
        found = values_of(babylm("evaluate", "pairs", *flags, "--stage", stage).json())
        items = read_csv(next(tmp_path.glob(f"r/results/pairs/stage-{stage}-*")))
        assert [int(item["rarest_word_count"]) for item in items] == counts
        right = [float(item["correct"]) for item in items]
        assert found["all", "heard"] == stage / 3
        assert found["all", "heard_accuracy"] == (np.mean(right[:stage]) if stage else None)
        assert found["kind:y", "accuracy"] == np.mean(right[1:])
    assert found["all", "final_marks_changed"] == 2  # this corpus has none


@pytest.mark.parametrize("recipe", RECIPES)
def test_only_shahs_recipes_score_zorro_holistically(recipe):
    config = lab.settings.override(get_recipe(recipe), {"next_token.share": 0})
    expected = "holistic" if recipe in ("age-ordered", "age-agnostic") else "pll"
    assert default_scoring(Trained(None, None, config), "zorro") == expected


def test_flagged_items_are_left_out_of_a_second_accuracy(babylm, corpus):
    babylm("train", *tiny_flags(corpus, {"data.tokenizer": "stems", "next_token.share": 1}))
    model = lab.load()
    heard = texts_of(
        model.tokenizer, lab.evaluation.request.Request.of(model).heard(model).text(1)
    )[0]
    sides = [("the aardvark is here", "the xqz is here"), (heard, f"{heard} {heard}")]
    rows = [{"sentence_good": good, "sentence_bad": bad} for good, bad in sides]
    items = model.evaluate("pairs", rows, items=True)
    assert [(i["in_training"], i["correct"]) for i in items] == [(0, 0), (1, 1)]
    found = values_of(model.evaluate("pairs", rows))
    assert found["all", "accuracy_without_in_training"] == 0
