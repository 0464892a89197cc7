from pathlib import Path

import pytest
from helpers import tiny_config, tiny_flags, untrained, values_of, write

from babylm.runs.folder import Run
from babylm.seeds import generator
from babylm.training import registry
from babylm.training.objectives import MaskedWords, WordOrder


def make(kind, corpus, changes=None):
    trained, text = untrained(tiny_config({"data.corpus": corpus} | (changes or {})))
    return kind(trained.config, text.stages[-1], trained.tokenizer), trained


@pytest.mark.usefixtures("no_trial_steps")
def test_the_order_objective_leaves_the_masked_batches_unchanged(babylm, corpus, monkeypatch):
    seen, examples = [], MaskedWords.examples

    def record(self, step, rng):
        batch = examples(self, step, rng)
        seen.append(batch.ids.tolist())
        return batch

    monkeypatch.setattr(MaskedWords, "examples", record)
    for enabled in (False, True):
        flags = tiny_flags(corpus, {"word_order.enabled": enabled})
        babylm("train", *flags, "--run-dir", enabled, "--max-steps", 6)
    assert seen[:6] == seen[6:]
    assert seen[0] != seen[1]


def test_hi_and_no_no_train_but_are_never_order_examples(babylm, tmp_path):
    corpus = write(tmp_path / "age_0.txt", "hi\nno no\nhi\n")
    changes = {"word_order.enabled": True, "training.batch_size": 1}
    assert len(make(WordOrder, corpus, changes)[0].examples(0, generator(0)).labels) == 0
    babylm("train", *tiny_flags(corpus, changes), "--run-dir", "r")
    losses = [row["loss"] for row in Run(tmp_path / "r").metrics() if "loss" in row]
    assert losses and all(0 < loss < 10 for loss in losses)


@pytest.mark.slow
def test_the_order_head_learns_and_calls_a_swap_an_error(babylm, corpus):
    changes = {"word_order.enabled": True, "word_order.batch_size": 64, "word_order.layer": 2}
    changes |= {"training.passes": 30, "model.dropout": 0, "model.init_std": 0.2, "model.width": 32}
    babylm("train", *tiny_flags(corpus, changes), "--stage", 1)
    flags = ["--stage", 1, "--set", "lengths=5", "--set", "method=head", "--json"]
    rows = babylm("evaluate", "word-order", *flags, "--data", first_age(corpus)).json()
    assert values_of(rows)["all", "head_accuracy"] > 0.85


def first_age(corpus):
    return write(Path("first.csv"), "".join(corpus.read_text().splitlines(True)[:101]))


class Twice(MaskedWords):
    pass


@pytest.mark.parametrize("table", ["OPTIONAL", "OBJECTIVES"])
def test_an_added_objective_is_recorded_and_needed_to_resume(babylm, corpus, monkeypatch, table):
    flags = tiny_flags(corpus, {"training.objectives": "twice"} if table == "OPTIONAL" else {})
    with monkeypatch.context() as patch:
        patch.setitem(getattr(registry, table), "twice", Twice)
        babylm("train", *flags, "--run-dir", "r", "--max-steps", 3)
    assert Run(Path("r")).config().training.objectives == ("twice",)
    assert list(Run(Path("r")).metrics()[1]["losses"]) == ["masked", "twice"]
    assert "'twice'" in babylm("train", "--resume", "--run-dir", "r", status=2).err


def test_an_objective_cannot_join_a_run_halfway(babylm, corpus, monkeypatch):
    babylm("train", *tiny_flags(corpus), "--max-steps", 3)
    monkeypatch.setitem(registry.OBJECTIVES, "twice", Twice)
    assert "were none" in babylm("train", "--resume", status=2).err
