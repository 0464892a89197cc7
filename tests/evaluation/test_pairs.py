import json
import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import CASES, SAMPLES, real, tiny_flags, tiny_model, values_of, write

from babylm.evaluation.pairs import built_in_suite, evaluate_suite
from babylm.evaluation.readers.pairs import Pair, read_suite
from babylm.evaluation.request import Request
from babylm.messages import UserError
from babylm.runs.results import read_csv

RIGHT, WRONG = Pair("the dog", "the cat"), Pair("the cat", "the dog")


@pytest.fixture
def evaluate(tokenizer):
    """With a model whose logits are the same for every input, and favour one word."""

    def call(suite, task="pairs", likes="dog", changes=None, **options):
        trained = tiny_model(tokenizer, changes)
        trained.model.encoder.tokens.weight.data.zero_()
        trained.model.word_head.bias.data[tokenizer.word_id(likes)] = 3
        [result] = evaluate_suite(task, suite, replace(Request.of(trained), **options))
        return {(row["subset"], row["metric"]): row["value"] for row in result.rows}, result

    return call


def test_the_three_formats_agree_and_zorros_bad_line_is_first():
    suites = [read_suite(SAMPLES / f"pairs.{kind}")["pairs"] for kind in ("txt", "jsonl", "csv")]
    assert suites[0] == suites[1] == [replace(pair, extra={}) for pair in suites[2]]
    assert suites[0][0].good == "The dogs are happy."


def test_an_odd_zorro_file_is_refused_by_name(tmp_path):
    with pytest.raises(UserError, match=r"odd\.txt has an odd number of lines"):
        read_suite(write(tmp_path / "odd.txt", "a\nb\nc\n"))


def test_constant_logits_score_half_with_the_ties_counted(evaluate):
    values, _ = evaluate(built_in_suite(), likes=".", limit=10)
    assert (values["all", "accuracy"], values["all", "ties"]) == (0.5, 60)


def test_all_is_the_mean_over_paradigms(evaluate):
    values, _ = evaluate({"large": [RIGHT] * 9, "small": [WRONG]})
    assert [values[name, "accuracy"] for name in ("large", "small", "all")] == [1, 0, 0.5]


def test_identical_and_overlong_pairs_are_flagged(evaluate):
    values, result = evaluate({"a": [RIGHT, Pair("A dog.", "a dog ."), Pair("dog " * 200, "a")]})
    assert [item["flag"] for item in result.items] == ["", "identical", "too_long"]
    assert [values["all", m] for m in ("accuracy", "identical", "too_long")] == [0.75, 1, 1]


def test_blimps_categories_and_a_partial_suite(evaluate):
    terms = {"a": ("s-selection", RIGHT), "b": ("argument_structure", WRONG)}
    terms["c"] = "quantifiers", RIGHT
    suite = {n: [replace(p, extra={"linguistics_term": term})] for n, (term, p) in terms.items()}
    values, result = evaluate(suite, "blimp")
    assert values["category:argument_structure", "accuracy"] == 0.5
    assert values["category:quantifiers", "accuracy"] == 1
    assert [(r["value"], r["n"]) for r in result.rows if r["metric"] == "paradigms"] == [(3, 67)]


def test_coverage_is_the_share_of_words_that_are_one_token(evaluate):
    assert evaluate({"a": [Pair("the dog .", "the zigzag .")]})[0]["all", "coverage"] == 2 / 3


@pytest.mark.parametrize(
    ("task", "unchanged", "scoring"),
    [("zorro", 0, "holistic"), ("zorro", 0.1, "pll"), ("blimp", 0, "pll")],
)
def test_the_default_scoring(evaluate, task, unchanged, scoring):
    _, result = evaluate({"a": [RIGHT]}, task, changes={"masking.unchanged": unchanged})
    assert result.method["scoring"] == scoring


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


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a.txt", "True\tright\nFalse\twrong\n", None),
        ("a.txt", "False\twrong\nTrue\tright\n", "good"),
        ("a.csv", "label,sentence\nTRUE,right\nFALSE,wrong\n", None),
        ("a.txt", '"right"\t"True"\nwrong\tFalse\n', None),
        ("a.txt", "True\tright\ta note\nFalse\twrong\n", None),
        ("a.txt", "right\n*wrong\n", None),
        ("a.csv", "right\nwrong\n", "good"),
        ("fit-clams-fr/a.csv", "right\nwrong\n", None),
    ],
)
def test_no_layout_is_scored_backwards(tmp_path, name, text, first):
    assert read_suite(write(tmp_path / name, text), first) == {"a": [Pair("right", "wrong")]}


def test_a_spoken_no_is_not_a_label(tmp_path):
    suite = read_suite(write(tmp_path / "a.txt", "no, he run\nno, he runs\n"))
    assert suite["a"] == [Pair("no, he runs", "no, he run")]


def test_labels_that_make_no_pairs_and_bare_lines_in_a_csv_are_refused(tmp_path):
    assert read_suite(CASES / "labelled-pairs.txt")["labelled-pairs"][1].good == "the cat is big ."
    with pytest.raises(UserError, match="not as pairs"):
        read_suite(write(tmp_path / "a.txt", "True\ta\nTrue\tb\n"))
    with pytest.raises(UserError, match="first=good"):
        read_suite(write(tmp_path / "a.csv", "a\nb\n"))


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
    assert "without a final mark" in babylm("evaluate", "score", "--set", "text=a dog").err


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
