"""A later command on a saved study is obeyed or refused, and what is said of it stays true."""

import json
from pathlib import Path

import pytest
from helpers import TINY, settings

pytest.importorskip("scipy")

import babylm as lab
from babylm.model import transformer
from babylm.runs import code
from babylm.runs.results import read_csv
from babylm.studies.merge import merged
from babylm.studies.plan import Plan

DOSES = Plan(
    Path("s"),
    settings={"model.width": 16},
    vary={"data.add_count": [0, 40], "model.kind": ["transformer", "lstm"]},
    seeds=2,
    tasks=["pairs"],
)


def then(saved, drop=(), **asked):
    return merged(saved, Plan(saved.folder, **asked), drop)


def test_a_dose_that_is_added_later_goes_in_its_place():
    plan = then(merged(None, DOSES), vary={"data.add_count": [1]})
    assert plan.vary["data.add_count"] == [0, 1, 40] and len(plan.conditions) == 6
    with pytest.raises(lab.UserError, match="add_count is 0"):
        then(plan, vary={"data.add_count": [40, 0]})


def test_a_value_that_was_dropped_stays_dropped():
    plan = then(merged(None, DOSES), vary={"data.add_count": [1]})
    plan = then(plan, drop=[name for name in plan.conditions if name.startswith("add_count-1_")])
    assert len(then(plan, vary={"model.kind": ["transformer", "lstm"]}).conditions) == 4


def test_one_more_setting_does_not_erase_the_others():
    plan = then(merged(None, DOSES), vary=DOSES.vary, settings={"training.passes": 1})
    assert plan.settings == {"model.width": 16, "training.passes": 1}


@pytest.fixture
def start(babylm, corpus):
    def call(*flags, **keywords):
        common = ["--corpus", corpus, *settings(TINY | {"training.passes": 1}), "--seeds", 1]
        return babylm("study", "s", *common, "--limit", 3, *flags, **keywords)

    return call


def delete_checkpoints():
    for path in Path("s").rglob("*.pt"):
        path.unlink()


@pytest.mark.slow
def test_a_study_without_checkpoints_is_not_pooled_with_another_kind(babylm, start, monkeypatch):
    start("--condition", "a", "--task", "pairs")
    assert "Drop --gather" in babylm("study", "s", "--gather", "--limit", 2, status=2).err
    delete_checkpoints()
    for change in (["--scoring", "holistic"], ["--task-set", "pairs.as_typed=true"]):
        assert "cannot be scored again" in babylm("study", "s", *change, status=2).err
    assert "different code" not in babylm("study", "s", "--gather").out
    monkeypatch.setitem(code.SOURCES, "model/transformer.py", b"edited = True")
    assert "1 of the 2 cells" in babylm("study", "s", "--seeds", 2).out


@pytest.mark.slow
def test_the_method_is_about_the_stage_that_was_tested(babylm, start):
    pytest.importorskip("matplotlib")
    start("--condition", "a", "--task", "perplexity")
    babylm("study", "s", "--stage", 1)
    delete_checkpoints()
    babylm("study", "s", "--gather", report=True)
    page = Path("s/report.html").read_text("utf-8")
    log = map(json.loads, Path("s/a/seed-0/metrics.jsonl").read_text().splitlines())
    steps = max(row["step"] for row in log if row["stage"] == 1)
    assert "By stage 1, the training text" in page and f"for {steps} steps" in page


@pytest.mark.slow
def test_a_curve_has_every_value_when_only_some_are_numbers(start):
    pytest.importorskip("matplotlib")
    flags = ["--vary", "training.warmup", "0", "0.1,0.9", "--task", "perplexity", "--stage", 1]
    assert "No trend with training.warmup" in start(*flags, report=True).out
    points = read_csv(Path("s/report-figures/perplexity-perplexity-curve.csv"))
    assert len({point["x"] for point in points}) == 2


@pytest.mark.slow
def test_the_answers_difference_is_in_the_table_though_the_last_stages_differ(start):
    conditions = [
        "--condition",
        "a",
        "data.age_edges=0,1,2,3",
        "--condition",
        "b",
        "data.age_edges=0,2,3",
    ]
    rows = start(*conditions, "--task", "pairs", "--stage", "all", "--json").json()
    last = {"condition": "b", "stage": 2, "subset": "all", "metric": "accuracy"}
    [row] = (row for row in rows if last.items() <= row.items())
    [theirs] = (
        row for row in rows if (last | {"condition": "a", "stage": 3}).items() <= row.items()
    )
    assert row["difference"] == pytest.approx(row["mean"] - theirs["mean"])


def test_a_function_that_a_notebook_puts_into_the_model_is_part_of_its_code(monkeypatch):
    before = code.training_code()
    monkeypatch.setattr(transformer, "swiglu", lambda x: x.chunk(2, dim=-1)[0])
    patched = code.training_code()
    monkeypatch.setattr(transformer.FeedForward, "forward", lambda self, x: x)
    assert before != patched != code.training_code()
