import json
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import real, values_of, write

import babylm as lab
from babylm.lab.designs.balanced import TEMPLATES
from babylm.lab.designs.prediction import parse_prediction
from babylm.tables import read_csv

GAPS = {
    "what_gap": "what did you see | today | ?",
    "that_gap": "did you see | today | ?",
    "what_it": "what did you see | it | ?",
    "that_it": "did you see | it | ?",
}
INTERACTION = "what_gap[2] - that_gap[2] < what_it[2] - that_it[2]"


def rows_of(sentences, item=1, **columns):
    return [{"item": item, "condition": c, "sentence": s, **columns} for c, s in sentences.items()]


class Letters:
    """A nat a letter, and 5 more for `it` after `what`."""

    def surprisal(self, texts):
        return [len(t.replace(" ", "")) + 5 * ("what" in t and " it" in t) for t in texts]


@pytest.mark.parametrize(
    ("text", "margin", "holds"),
    [
        ("a[1] < no-gap", 9, True),
        ("a[1] > no-gap", -9, False),
        ("no-gap - (a - a[1]) < -a[1] + 2.5", -6.5, False),
        ("a > 2 and (a[1] + a[1] < a)", 1, True),
        ("[(1;%a%) + 2 = (*;%a%)] & [(1;%a%) < 5]", 2.0005, True),
        ("a < 1 or a < 5", 2, True),
        ("[a < 1 & a < 9] | a > 7", 2, False),
        ("a < 3", 0, False),
    ],
)
def test_a_prediction_is_arithmetic(text, margin, holds):
    values = {("a", 1): 1, ("a", None): 3, ("a", "*"): 3, ("no-gap", None): 10}
    prediction = parse_prediction(text, ["a", "no-gap"])
    assert prediction.effect(values) == pytest.approx(margin)
    assert prediction.holds(values) == holds


@pytest.mark.parametrize(
    ("text", "problem", "place"),
    [
        ("good < bda", "Did you mean bad?", 7),
        ("good <= bad", "cannot be read", 5),
        ("good < (bad", "closing bracket", 11),
        ("good - bad", "compares nothing", 10),
        ("good < bad < 3", "cannot be read", 11),
        ("good < 1 or bad < 1 and bad < 2", "brackets", 24),
        ("good * 2 < bad", "cannot be read", 5),
        ("__import__('os') < 1", "no condition", 0),
    ],
)
def test_a_mistake_in_a_prediction_is_pointed_to(text, problem, place):
    with pytest.raises(lab.UserError) as caught:
        parse_prediction(text, ["good", "bad"])
    assert problem in str(caught.value) and str(caught.value).endswith("\n  " + " " * place + "^")


def test_a_number_is_never_taken_for_a_condition_of_that_name():
    with pytest.raises(lab.UserError, match="a number or a condition"):
        parse_prediction("1[2] - 0[2] > 0", ["0", "1"])
    found = parse_prediction("1[2] - 0[2] > 0.0", ["0", "1"])
    assert found.holds({("1", 2): 3, ("0", 2): 2})


def test_a_models_ngram_takes_a_test_as_the_baseline_does(gpt):
    model = lab.load(gpt)
    rows = rows_of({"a": "the dog is | big", "b": "the dog is | the"}, predict="a < b")
    as_learner = values_of(lab.evaluate(model.baseline(), "contrasts", rows))
    assert as_learner == values_of(lab.evaluate(model, "contrasts", rows, baseline="trigram"))


def test_an_interaction_by_hand():
    found = values_of(lab.evaluate(Letters(), "contrasts", rows_of(GAPS), predict=INTERACTION))
    assert [found["all", metric] for metric in ("accuracy", "effect", "ties")] == [1, 5, 0]
    tie = "what_gap[2] < that_gap[2]"
    found = values_of(lab.evaluate(Letters(), "contrasts", rows_of(GAPS), predict=tie))
    assert (found["all", "accuracy"], found["all", "ties"]) == (0, 1)


def test_conditions_compete_in_all_or_per_word():
    rows = rows_of({"short": "abcde", "long": "ab cd ef"}) + rows_of({"short": "a", "long": "b"}, 2)
    for options, share in (({}, 0.75), ({"per": "word"}, 0.25)):
        found = values_of(lab.evaluate(Letters(), "contrasts", rows, **options))
        assert (found["chosen:short", "share"], found["chosen:long", "share"]) == (share, 1 - share)


@pytest.mark.parametrize("causal", [False, True])
def test_a_region_is_the_sum_of_its_words(run, gpt, causal):
    model = lab.load(gpt if causal else run)
    rows = rows_of({"a": "The zigzag | | dogs are | big", "b": "the dog | is | big | ."})
    items = lab.evaluate(model, "contrasts", rows, predict="a[3] < b[2]", items=True)
    [scored] = model.score("the zigzag dogs are big .")
    words = [word["surprisal"] for word in scored["words"]]
    expected = [sum(words[:2]), 0, sum(words[2:4]), words[4]]
    assert [item["surprisal"] for item in items[:4]] == pytest.approx(expected, abs=1e-4)
    assert items[0]["sentence_surprisal"] == pytest.approx(scored["surprisal"], abs=1e-4)


@pytest.mark.parametrize(
    ("rows", "predict", "cause"),
    [
        (rows_of(GAPS) + rows_of(GAPS, "x")[:3], INTERACTION, "item x lacks the condition that_it"),
        (rows_of(GAPS) * 2, INTERACTION, "twice"),
        (rows_of(GAPS), "what_it[4] < 1", "has regions 1 to 3"),
        (rows_of(GAPS, predict=INTERACTION) + rows_of(GAPS, 2), None, "Item 2 of rows has no pred"),
    ],
)
def test_a_faulty_item_is_named(rows, predict, cause):
    with pytest.raises(lab.UserError, match=cause):
        lab.evaluate(Letters(), "contrasts", rows, predict=predict)


def test_a_file_keeps_its_columns_and_gets_its_flags(babylm, gpt, speech):
    heard = speech[0].utterances[0]
    rows = rows_of({"a": heard, "b": f"zigzag {heard}"}, predict="a < b", kind="old", n=1)
    rows += rows_of(
        {"a": "dog dog | dog .", "b": "cat cat | cat ."}, 2, predict="a<b", kind="=new", n=1
    )
    lab.save_table(rows, "mine.csv")
    flags = ["--data", "mine.csv", "--run-dir", gpt, "--stage", 3, "--set", "by=kind,n", "--json"]
    printed = babylm("evaluate", "contrasts", *flags)
    found = values_of(printed.json())
    assert found["all", "in_training"] == found["all", "unequal_tokens"] == 0.5
    assert {("kind:old", "accuracy"), ("n:1", "effect"), ("kind:old, n:1", "accuracy")} <= {*found}
    assert "50% of the items have a sentence that the model trained on" in printed.err
    assert re.search(
        r"never hears 1 of the test's \d+ words and marks, such as: zigzag\.", printed.err
    )
    [path] = (gpt / "results/contrasts").glob("*.csv")
    items = [(i["item"], i["region"], i["kind"], i["in_training"]) for i in read_csv(path)]
    assert items[0] == ("1", "1", "old", "1") and items[-1] == ("2", "2", "=new", "0")
    pairs = [{"sentence_good": heard, "sentence_bad": "dog ."}]
    [item] = lab.evaluate(lab.load(gpt), "pairs", pairs, items=True)
    assert (item["in_training"], item["unequal_tokens"]) == (1, 1)


def test_a_syntaxgym_suite(tmp_path):
    def condition(name, *texts):
        regions = [{"region_number": n, "content": text} for n, text in enumerate(texts, 1)]
        return {"condition_name": name, "regions": regions}

    item = {
        "item_number": 1,
        "conditions": [condition("a", "ab", "", "c"), condition("b", "a", "bb", "c")],
    }
    suite = {"predictions": [{"formula": "[(2;%b%) - (2;%a%)] > 1"}], "items": [item]}
    path = write(tmp_path / "suites/one.json", json.dumps(suite))
    found = values_of(lab.evaluate(Letters(), "contrasts", path.parent))
    assert (found["one", "accuracy"], found["all", "effect"]) == (
        1,
        pytest.approx(2 - np.log(2)),
    )  # 1 bit


def test_the_published_sets_are_read():
    found = lab.evaluate(Letters(), "contrasts", real("syntaxgym"))
    sizes = [row["n"] for row in found if row["metric"] == "accuracy" and row["subset"] != "all"]
    assert (len(sizes), sum(sizes)) == (34, 842)
    items = lab.evaluate(Letters(), "contrasts", real("yedetore-questions"), limit=1, items=True)
    assert items[4]["condition"] == "main_main" and items[4]["text"].startswith(
        "is some girl that has"
    )


def test_items_are_distinct_counterbalanced_and_seeded():
    nouns = [{"one": f"n{n}", "many": f"n{n}s"} for n in range(10)]
    arguments = {"a": "{x[one]} | {y[many]}", "b": "{x[many]} | {y[one]}"}, {"x": nouns, "y": nouns}
    rows = lab.make_items(*arguments, count=30)
    assert (
        rows == lab.make_items(*arguments, count=30) != lab.make_items(*arguments, count=30, seed=1)
    )
    assert all(row["x"] != row["y"] for row in rows) and len({r["sentence"] for r in rows}) == 60
    assert rows[1]["sentence"] == f"{rows[0]['x']}s | {rows[0]['y']}"
    assert set(Counter(row["x"] for row in rows[::2]).values()) <= {2, 3, 4}
    assert len(lab.make_items(*arguments, count=90)) == 180
    with pytest.raises(lab.UserError, match="only 90 distinct items"):
        lab.make_items(*arguments, count=91)


@pytest.mark.parametrize("other", [{"many": "dogs", "one": "dog"}, "dogs"])
def test_a_word_is_one_value_in_any_of_its_forms(other):
    words = {"x": [{"one": "dog", "many": "dogs"}], "y": [other]}
    with pytest.raises(lab.UserError, match="only 0 distinct"):
        lab.make_items({"a": "{x[one]} {y}"}, words, 1)


@pytest.mark.parametrize("seed", range(5))
def test_words_are_used_about_equally_often_even_when_few_items_are_possible(seed):
    nouns = [f"n{n}" for n in range(10)]
    rows = lab.make_items({"a": "{x} {y}"}, {"x": nouns, "y": nouns}, count=45, seed=seed)
    for slot in "xy":
        assert set(Counter(row[slot] for row in rows).values()) <= {3, 4, 5, 6}


def test_long_lists_are_never_multiplied_out():
    words = {slot: [f"w{n}" for n in range(5000)] for slot in "abcdef"}
    assert len(lab.make_items({"only": "{a} {b} {c} {d} {e} {f}"}, words, count=50)) == 50


def test_a_preference_for_words_scores_exactly_chance_on_balanced():
    class Unigram:
        def surprisal(self, texts):
            return [sum(np.sqrt(sum(map(ord, word))) for word in text.split()) for text in texts]

    scores = [r["value"] for r in lab.evaluate(Unigram(), "balanced") if r["metric"] == "accuracy"]
    assert scores == [0.5] * (len(TEMPLATES) + 1)


@pytest.mark.slow
def test_the_figure_of_regions_is_its_items_means(babylm, run):
    pytest.importorskip("matplotlib")
    lab.save_table(rows_of(GAPS) + rows_of({k: "oh " + v for k, v in GAPS.items()}, 2), "gaps.csv")
    babylm("evaluate", "contrasts", "--data", "gaps.csv", "--set", f"predict={INTERACTION}")
    babylm("evaluate", "perplexity")
    babylm("evaluate", "report", report=True)
    items = read_csv(next(Path(run, "results/contrasts").glob("stage-3-*.csv")))
    points = read_csv(run / "report-figures/contrasts-regions.csv")
    for point in points:
        own = [
            i
            for i in items
            if (i["condition"], i["region"]) == (point["condition"], point["region"])
        ]
        assert float(point["surprisal"]) == pytest.approx(
            np.mean([float(i["surprisal"]) for i in own])
        )
    assert len(points) == 12
    assert (run / "report-figures/perplexity.svg").exists()  # It has no chart of its own.


def test_words_and_rows_of_the_wrong_kind_are_refused():
    for words in (
        {"one": "dog", "many": "dogs"},
        [("dog", "dogs")],
        "dog cat",
        None,
        [{"one": None}],
    ):
        with pytest.raises(lab.UserError, match="Give a"):
            lab.make_items({"a": "{x}"}, {"x": words}, 1)
    with pytest.raises(lab.UserError, match="only 0 distinct"):
        lab.make_items({"a": "{x} {y[one]}"}, {"x": ["dog"], "y": [{"one": "dog"}]}, 1)
    for rows in ([], [("a", "b")], [{"sentence_good": "a", "sentence_bad": float("nan")}]):
        with pytest.raises(lab.UserError, match="Each row must"):
            lab.evaluate(Letters(), "pairs", rows)
