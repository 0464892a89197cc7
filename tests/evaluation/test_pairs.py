from dataclasses import replace

import pytest
from helpers import CASES, SAMPLES, tiny_model, write

from babylm.data import synthetic
from babylm.data.tokens import word_id
from babylm.evaluation.pairs import evaluate_suite
from babylm.evaluation.read_pairs import Pair, read_suite
from babylm.evaluation.request import Request
from babylm.messages import UserError

RIGHT, WRONG = Pair("the dog", "the cat"), Pair("the cat", "the dog")


@pytest.fixture
def evaluate(tokenizer):
    """With a model whose logits are the same for every input, and favour one word."""

    def call(suite, task="pairs", likes="dog", changes=None, **options):
        trained = tiny_model(tokenizer, changes)
        trained.model.encoder.tokens.weight.data.zero_()
        trained.model.word_head.bias.data[word_id(tokenizer, likes)] = 3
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
    toy = {name: [Pair(*pair) for pair in own] for name, own in synthetic.pairs().items()}
    values, _ = evaluate(toy, likes=".", limit=10)
    assert (values["all", "accuracy"], values["all", "ties"]) == (0.5, 70)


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


@pytest.mark.parametrize(
    ("name", "text", "first"),
    [
        ("a.txt", "True\tright\nFalse\twrong\n", None),
        ("a.txt", "False\twrong\nTrue\tright\n", "good"),
        ("a.csv", "label,sentence\nTRUE,right\nFALSE,wrong\n", None),
        ("a.txt", '"right"\t"True"\nwrong\tFalse\n', None),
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
