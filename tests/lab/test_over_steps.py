from pathlib import Path

import pytest
from helpers import SAMPLES, assert_same_run, tiny_flags, values_of

import babylm as lab
from babylm.lab.over_steps import acquired_at
from babylm.runs.folder import Run
from babylm.tables import read_csv


@pytest.mark.parametrize(
    ("values", "step"),
    [
        ([0.5, 0.6, 0.75, 0.9], 20),
        ([0.5, 0.8, 0.6, 0.8, 0.9], 30),  # It must stay there.
        ([0.5, 0.56, 0.56, 0.56], None),  # To learn little is not to learn early.
        ([0.86, 0.5, 0.9, 1.0], None),  # The untrained model had it already.
        ([0.72, 0.74, 0.77], None),  # The gain could be luck.
    ],
)
def test_acquired_at(values, step):
    curve = [{"step": 10 * n, "value": value, "n": 100} for n, value in enumerate(values)]
    assert acquired_at(curve, 0.75) == step


def test_every_snapshot_is_tested_and_changes_nothing(babylm, corpus):
    babylm("train", *tiny_flags(corpus), "--run-dir=plain")
    babylm("train", *tiny_flags(corpus, {"training.snapshot_every": 7}), "--run-dir=r")
    assert_same_run("plain", "r")
    rows = babylm("evaluate", "pairs", "--run-dir=r", "--snapshots", "--limit=4", "--json").json()
    curve = {r["step"]: r for r in rows if (r["subset"], r["metric"]) == ("all", "accuracy")}
    assert list(curve) == [0, 4, 7, 10, 14, 20, 21, 28, 30]
    alone = values_of(lab.load("r/snapshots/step-14.pt").evaluate("pairs", limit=4))
    assert (curve[14]["value"], curve[14]["in_stage"]) == (alone["all", "accuracy"], 2)
    assert curve[10]["words"] == 2 * lab.load("r", 1).heard_words().total()
    assert sum(row["metric"] == "acquired_at" for row in rows) == 8
    again = babylm("evaluate", "pairs", "--run-dir=r", "--snapshots", "--limit=4")
    assert "reused" in again.err and "acquired at step" in again.out


@pytest.mark.slow
def test_a_study_counts_a_part_that_is_never_acquired(babylm):
    pytest.importorskip("matplotlib")
    flags = [
        "--set=data.age_edges=0,2",
        "--set=training.snapshot_every=80",
        "--set=training.passes=3",
    ]
    flags += ["--set=next_token.share=1", "--set=training.quick_pairs=0", "--seeds=2", "--limit=16"]
    flags += ["--condition", "all", "--condition", "without", "data.remove=this|these"]
    said = babylm("study", "s", *flags, "--task=pairs", "--snapshots", "--json", report=True)
    found = {
        (r["condition"], r["metric"]): r
        for r in said.json()
        if r["subset"] == "age_1-demonstrative"
    }
    assert (found["all", "acquired"]["mean"], found["without", "acquired"]["mean"]) == (1, 0)
    assert found["without", "acquired_at"]["mean"] is None and "never did" in said.err
    assert "words heard" in Path("s/report-figures/pairs-steps.csv").read_text("utf-8")
    assert any(row["step"] == "80" for row in read_csv(Path("s/results.csv")))


def test_a_test_of_one_part_is_drawn_once(babylm, run):
    pytest.importorskip("matplotlib")
    from babylm.report.groups import group_runs
    from babylm.report.learning import step_charts

    babylm("evaluate", "pairs", "--data", SAMPLES / "pairs.txt", "--snapshots")
    [chart] = step_charts(["pairs-steps"], group_runs([Run(run)]))
    assert [title for title, _ in chart.panels] == ["overall"]
