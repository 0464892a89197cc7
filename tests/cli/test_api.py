import math
import random

import numpy as np
import pytest
import torch
from helpers import HEAD, SAMPLES, TINY, assert_same_run, values_of, write

import babylm as package


def test_a_notebook_gets_what_the_command_line_prints(run, babylm):
    model = package.load(run, stage=2, device="cpu")
    [printed] = babylm("evaluate", "score", "--stage", 2, "--set", "text=A dog.", "--json").json()
    assert model.score("A dog.")[0]["surprisal"] == printed["surprisal"]
    rows = babylm("evaluate", "pairs", "--stage", 2, "--limit", 4, "--json").json()
    assert model.evaluate("pairs", limit=4) == rows


def test_the_defaults_are_the_latest_run_and_its_last_stage(run):
    assert package.load().stage == 3
    assert package.load(run / "stage-1.pt").stage == 1
    with pytest.raises(package.UserError, match="it has 0, 1, 2, 3"):
        package.load(run, stage=5)


def test_train_does_what_the_command_does_and_leaves_the_random_state(unbroken, corpus, no_report):
    def states():
        return torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()

    before, changes = states(), TINY | HEAD | {"word_order.enabled": True}
    first = package.train(
        "age-ordered", corpus=corpus, run_dir="r", stage=1, settings=changes, device="cpu"
    )
    last = package.train(run_dir="r", resume=True, device="cpu")
    last.evaluate("glue", data=SAMPLES / "glue", tasks="sst2", epochs=1)
    assert (first.stage, last.stage, states()) == (1, 3, before)
    assert last.surprisal("a dog .") == package.load("r", device="cpu").surprisal(["a dog ."])
    assert_same_run("r", unbroken.path)


class Lengths:
    def __init__(self, convert=list):
        self.convert = convert

    def surprisal(self, texts):
        return self.convert([float(len(text)) for text in texts])


@pytest.mark.parametrize("convert", [list, iter, np.array, torch.tensor])
def test_any_learner_takes_a_test_of_pairs(convert, tmp_path):
    path = write(tmp_path / "a.csv", "sentence_good,sentence_bad\na,bb\na,b\nA,bbb\naaa,b\n")
    found = values_of(package.evaluate(Lengths(convert), "pairs", data=path))
    assert (found["all", "accuracy"], found["all", "ties"]) == (2.5 / 4, 1)


@pytest.mark.parametrize(
    ("learner", "task", "cause"),
    [
        (object(), "pairs", "needs a method surprisal"),
        (Lengths(sum), "pairs", "one number for each"),
        (Lengths(lambda values: values[1:]), "pairs", "gave 13 values for 14"),
        (Lengths(lambda values: [math.nan] * len(values)), "pairs", "not a finite"),
        (Lengths(), "attention", "needs one of babylm's models"),
    ],
)
def test_a_learners_mistake_is_named(learner, task, cause):
    with pytest.raises(package.UserError, match=cause):
        package.evaluate(learner, task, limit=1)
