"""Checks that every task gets, a student's new one too, and numbers that were once wrong."""

import random
from contextlib import suppress

import numpy as np
import pytest
from helpers import tiny_flags, values_of, write

import babylm as lab
from babylm.evaluation.learner import default_scoring
from babylm.evaluation.tasks import TASKS, task_named
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks)
from babylm.lab.designs.balanced import TEMPLATES, WORDS, crossed
from babylm.recipes import RECIPES, get_recipe
from babylm.runs.trained import Trained

WITH_CHANCE = [name for name in TASKS if task_named(name).chance is not None]
ITEMS = lab.make_items(crossed(*TEMPLATES["subject_near"]), WORDS, 30)
PAIRS = [
    {
        "sentence_good": good["sentence"].replace("| ", ""),
        "sentence_bad": bad["sentence"].replace("| ", ""),
    }
    for good, bad in zip(ITEMS[::2], ITEMS[1::2], strict=True)
]
PREDICT = "a_good[2] < a_bad[2] and b_good[2] < b_bad[2]"
TAKES = {"zorro": PAIRS, "blimp": PAIRS, "pairs": PAIRS, "contrasts": ITEMS}


def take(learner, task, rows=None, name="test.csv", **options):
    data = lab.save_table(rows or TAKES[task], name) if task in TAKES else None
    options = ({"predict": PREDICT} if task == "contrasts" else {}) | options
    return values_of(lab.evaluate(learner, task, data, limit=None if data else 8, **options))


@pytest.mark.parametrize("task", WITH_CHANCE)
def test_a_learner_that_knows_nothing_scores_nothing(task, gpt):
    """The tests that take a file are given a balanced one."""
    if not (task in TAKES or task_named(task).balanced):
        pytest.skip("It does not claim to be balanced.")
    unigram, untrained = (
        take(who, task) for who in (lab.load(gpt).baseline("unigram"), lab.load(gpt, 0))
    )
    if task != "contrasts":  # There, both halves of an item must hold.
        assert unigram["all", "accuracy"] == task_named(task).chance
        assert untrained["all", "accuracy"] == pytest.approx(0.5, abs=0.1)
    assert unigram.get(("all", "effect"), 0) == pytest.approx(0, abs=1e-6)
    assert untrained.get(("all", "effect"), 0) == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize("task", WITH_CHANCE)
def test_the_order_of_the_rows_does_not_matter(task, gpt):
    model = lab.load(gpt)
    shuffled = random.Random(0).sample(TAKES[task], len(TAKES[task])) if task in TAKES else None
    with suppress(lab.UserError if task == "morphemes" else ()):  # It needs more held-out speech.
        assert take(model, task, shuffled, "a/test.csv") == pytest.approx(
            take(model, task), abs=1e-4, nan_ok=True
        )


def test_the_way_that_a_prediction_is_written_does_not_matter(gpt):
    model = lab.load(gpt)
    usual = take(model, "contrasts")
    renamed = [row | {"condition": "z" + row["condition"][::-1]} for row in ITEMS]
    for number, (rows, predict) in enumerate(
        [
            (ITEMS, "b_bad[2] > b_good[2] and a_bad[2] > a_good[2]"),
            (ITEMS, "[(2;%a_bad%) - (2;%a_good%) > 0] & [0 < b_bad[2] - b_good[2]]"),
            (renamed, "zdoog_a[2] < zdab_a[2] and zdoog_b[2] < zdab_b[2]"),
        ]
    ):
        found = take(model, "contrasts", rows, f"{number}/test.csv", predict=predict)
        assert found == pytest.approx(usual, abs=1e-4)


@pytest.mark.parametrize("changes", [{"next_token.share": 1}, {"data.tokenizer": "stems"}])
def test_regions_and_words_add_up_to_the_sentence(babylm, corpus, changes):
    babylm("train", *tiny_flags(corpus, changes), "--stage", 1)
    model, text = lab.load(), "look , | the zigzags | aren't | here ."
    rows = [{"item": 1, "condition": "a", "sentence": text}]
    regions = model.evaluate("contrasts", rows, items=True, predict="a[1] < a[2]")
    [scored] = model.score(text.replace("| ", ""))
    words = {word["word"]: word["surprisal"] for word in scored["words"]}
    assert min(words.values()) > 0 and sum(words.values()) == pytest.approx(scored["surprisal"])
    assert regions[1]["surprisal"] == pytest.approx(words["the"] + words["zigzags"])
    total = sum(row["surprisal"] for row in regions) + words.get("</s>", 0)
    assert total == pytest.approx(regions[0]["sentence_surprisal"]) == scored["surprisal"]


def test_a_region_is_never_negative():
    class PaysForTheEnd:
        def surprisal(self, texts):
            return [len(text.split()) + 9 * (text[-1] != ".") for text in texts]

    with pytest.raises(lab.UserError, match="no cost for a text's end"):
        lab.evaluate(PaysForTheEnd(), "contrasts", ITEMS, predict=PREDICT)
    rows = lab.evaluate(PaysForTheEnd(), "balanced", limit=1, items=True)
    assert rows[0]["surprisal"] is None and rows[0]["sentence_surprisal"] > 0


@pytest.mark.parametrize("recipe", RECIPES)
def test_only_shahs_recipes_score_zorro_holistically(recipe):
    config = lab.settings.override(get_recipe(recipe), {"next_token.share": 0})
    expected = "holistic" if recipe in ("age-ordered", "age-agnostic") else "pll"
    assert default_scoring(Trained(None, None, config), "zorro") == expected


def test_yedetores_measure_leaves_out_the_first_word_and_the_end(gpt, tmp_path):
    lines = [
        f"{aux} the dog {rest} ?" for aux in ("is", "can") for rest in ("big", "very big", "go")
    ]
    write(tmp_path / "data-home/yedetore-questions/sets.txt", "\n".join(lines))
    model = lab.load(gpt)
    expected = [np.mean([w["surprisal"] for w in row["words"][1:-1]]) for row in model.score(lines)]
    for options in ({}, {"per": "word"}):
        items = model.evaluate("contrasts", "yedetore-questions", items=True, **options)
        assert [item["sentence_surprisal"] for item in items] == pytest.approx(expected, abs=1e-4)


def test_flagged_items_are_left_out_of_a_second_accuracy(babylm, corpus):
    babylm("train", *tiny_flags(corpus, {"data.tokenizer": "stems", "next_token.share": 1}))
    model = lab.load()
    heard = model.tokenizer.texts(lab.evaluation.request.Request.of(model).heard(model).text(1))[0]
    sides = [("the aardvark is here", "the xqz is here"), (heard, f"{heard} {heard}")]
    rows = [{"sentence_good": good, "sentence_bad": bad} for good, bad in sides]
    items = model.evaluate("pairs", rows, items=True)
    assert [(i["rare_words"], i["in_training"], i["correct"]) for i in items] == [
        (1, 0, 0),
        (0, 1, 1),
    ]
    found = values_of(model.evaluate("pairs", rows))
    assert found["all", "accuracy_without_rare_words"] == 1
    assert found["all", "accuracy_without_in_training"] == 0


def test_nats_per_word_of_new_utterances(babylm, tmp_path):
    path = write(tmp_path / "age_0.txt", "the dog ran .\n" * 19 + "a cat sat .\n")
    babylm("train", *tiny_flags(path, {"next_token.share": 1}))
    found = values_of(lab.load().evaluate("perplexity"))
    old, new = lab.load().surprisal(["the dog ran .", "a cat sat ."])
    assert found["all", "nats_per_word"] == pytest.approx((old + new) / 6, abs=1e-4)
    assert found["all", "nats_per_word_new"] == pytest.approx(new / 3, abs=1e-4)


def test_two_sentences_get_a_notice(gpt, capsys):
    for text, is_said in (("look at the dogs .", False), ("look at the dogs. They are big.", True)):
        lab.load(gpt).score(text)
        assert ("never heard two together" in capsys.readouterr().err) == is_said
