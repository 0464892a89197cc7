"""Properties that every task in the registry must have, a student's new one too."""

import random
from contextlib import suppress

import numpy as np
import pytest
from helpers import tiny_flags, values_of, write

import babylm as lab
from babylm.evaluation.tasks import TASKS, task_named
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks)
from babylm.lab.designs.balanced import TEMPLATES, WORDS, crossed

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


@pytest.mark.parametrize("task", TASKS)
def test_nothing_is_announced_for_a_model_that_has_not_learned(task, babylm, corpus):
    """No share of an effect, and no step of acquisition, whatever its random weights do."""
    entry = task_named(task)
    if not (task in TAKES or entry.takes_rows or entry.balanced):
        pytest.skip("It gives scores, and no conclusion.")
    changes = {"next_token.share": 1, "training.learning_rate": 1e-9, "training.snapshots": "1"}
    babylm("train", *tiny_flags(corpus, changes), "--stage", 1)
    for model in (lab.load(stage=0), lab.load(stage=1)):
        found = take(model, task, snapshots=entry.chance is not None)
        announced = ("restored", "acquired_at", "acquired")
        assert not any(value for (_, metric), value in found.items() if metric in announced)
        assert all(abs(found[key]) < 0.1 for key in found if key[1].startswith("effect"))


@pytest.mark.parametrize(
    ("predict", "chance"),
    [
        ("a_good < a_bad", 1 / 2),
        (PREDICT, 1 / 4),
        (PREDICT.replace("and", "or"), 3 / 4),
        ("a_good < a_bad and a_good < b_bad", 1 / 3),
    ],
)
def test_chance_is_that_of_the_prediction(gpt, predict, chance):
    assert take(lab.load(gpt), "contrasts", predict=predict)["all", "chance"] == pytest.approx(
        chance
    )


def test_a_removed_word_has_no_effect_before_training(babylm, corpus):
    def effect(name, changes):
        flags = tiny_flags(corpus, {"data.tokenizer": "stems", "next_token.share": 1} | changes)
        babylm("train", *flags, "--run-dir", name, "--stage", 0)
        return take(lab.load(name), "contrasts", predict="b_good[2] < b_bad[2]")["all", "effect"]

    assert effect("removed", {"data.remove": r"\bare\b"}) == effect("whole", {})
