import math

import pytest
import torch
from helpers import assert_same_run, before_each_step, tiny_flags, write

from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run


@pytest.mark.slow
def test_the_demo_learns_a_construction_at_its_age_and_not_before(babylm):
    babylm("train", "--stage", 2, "--resume")
    rows = babylm("evaluate", "pairs", "--json").json()
    score = {(r["stage"], r["subset"][:5]): r["value"] for r in rows if r["metric"] == "accuracy"}
    for stage in range(3):
        for age in range(1, 7):
            value = score[stage, f"age_{age}"]
            assert value > 0.9 if age <= stage else 0.35 <= value <= 0.65, (stage, age)


def test_every_age_is_validated_after_every_stage(unbroken):
    rows = [row for row in Run(unbroken.path).metrics() if row["event"] == "validation"]
    assert [(row["stage"], row["step"]) for row in rows] == [(0, 0), (1, 10), (2, 20), (3, 30)]
    assert all(list(row["perplexity"]) == ["1", "2", "3"] for row in rows)
    size = Checkpoint.load(unbroken.path / "last.pt").tokenizer.size
    assert rows[0]["perplexity"]["1"] == pytest.approx(size, rel=0.1)  # a uniform guess
    assert rows[1]["perplexity"]["1"] < size / 2


@pytest.mark.parametrize(("restart", "steps", "rate"), [(True, 3, 1), (False, 13, 18 / 24)])
def test_what_carries_over_from_a_stage(babylm, corpus, tmp_path, restart, steps, rate):
    flags = tiny_flags(corpus, {"training.restart": restart})
    babylm("train", *flags, "--run-dir", "r", "--max-steps", 13)
    [adamw] = Checkpoint.load(tmp_path / "r/last.pt").optimizer["optimizers"]
    assert adamw["state"][0]["step"] == steps
    assert adamw["param_groups"][0]["lr"] == pytest.approx(0.01 * rate)


@pytest.mark.slow
def test_evaluating_on_the_way_changes_no_weight(babylm, corpus, tmp_path):
    write(tmp_path / "data-home/zorro/one.txt", "a dogs\na dog\n")
    for pairs in (0, 5):
        flags = tiny_flags(corpus, {"training.quick_pairs": pairs})
        printed = babylm("train", *flags, "--run-dir", pairs).out
    assert "zorro, holistic" in printed
    torch.testing.assert_close(
        *(Checkpoint.load(tmp_path / f"{n}/last.pt").weights for n in (0, 5)), atol=0, rtol=0
    )


def test_a_loss_that_is_not_finite_stops_and_keeps_a_good_checkpoint(babylm, unbroken, monkeypatch):
    def diverge(model, stage, step):
        if (stage.number, step) == (2, 4):
            next(model.parameters()).data.fill_(math.nan)

    with monkeypatch.context() as patch:
        before_each_step(patch, diverge)
        assert "not finite" in babylm("train", *unbroken.flags, "--run-dir", "r", status=2).err
    babylm("train", "--resume", "--run-dir", "r")
    assert_same_run("r", unbroken.path)
