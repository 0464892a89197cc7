"""A later command on a saved study is obeyed or refused, and what is said of it stays true."""

import json
from pathlib import Path

import pytest
from helpers import TINY, settings

pytest.importorskip("scipy")

import babylm as lab
from babylm import recipes
from babylm.lab.studies.plan import Plan, merged
from babylm.runs.folder import Run
from babylm.settings import override
from babylm.tables import read_csv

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


@pytest.mark.parametrize(
    "asked",
    [
        {"settings": {"training.passes": 1}},
        {"settings": {"model.width": 32}},
        {"recipe": "lab"},
        {"limit": 2},
        {"task_limits": {"pairs": 2}},
        {"task_options": {"pairs": {"as_typed": True}}},
        {"scoring": "pll"},
        {"stage": "all"},
        {"seeds": 1},
    ],
)
def test_any_difference_but_an_addition_is_refused(asked):
    with pytest.raises(lab.UserError, match="give the whole command again"):
        then(merged(None, DOSES), **asked)


def test_what_is_said_again_is_no_difference_and_a_new_task_has_its_own_limit():
    asked = {"settings": {"model.width": "16"}, "tasks": ["blimp"], "task_limits": {"blimp": 3}}
    plan = then(merged(None, DOSES), seeds=3, **asked)
    assert (plan.seeds, plan.tasks, plan.limit_of("blimp")) == (3, ["pairs", "blimp"], 3)


def test_a_whole_command_says_everything_anew():
    plan = then(merged(None, DOSES), vary=DOSES.vary, seeds=1, tasks=["zorro"], limit=2)
    assert (plan.settings, plan.seeds, plan.tasks, plan.limit) == ({}, 1, ["zorro"], 2)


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
def test_a_study_without_checkpoints_is_not_pooled_with_another_kind(babylm, start):
    whole = ["--condition", "a", "--task", "pairs"]
    start(*whole)
    delete_checkpoints()
    for change in (["--scoring", "holistic"], ["--task-set", "pairs.as_typed=true"]):
        assert "cannot be scored" in start(*whole, *change, status=2).err
    assert "1 of 2 cells" in babylm("study", "s", "--seeds", 2).err


@pytest.mark.slow
def test_a_study_goes_on_with_the_recipe_that_it_stored(babylm, start, monkeypatch):
    start("--condition", "a", "--task", "pairs", "--stage", 1)
    changed = override(recipes.demo(), {"masking.rate": 0.5})
    monkeypatch.setitem(recipes.RECIPES, "demo", lambda: changed)
    assert "has changed" in babylm("study", "s", "--seeds", 2).err
    assert Run(Path("s/a/seed-1")).config().masking.rate == 0.15
    babylm("study", "s", "--retrain")
    assert [Run(Path(f"s/a/seed-{n}")).config().masking.rate for n in (0, 1)] == [0.5, 0.5]


@pytest.mark.slow
def test_the_method_is_about_the_stage_that_was_tested(babylm, start):
    pytest.importorskip("matplotlib")
    start("--condition", "a", "--task", "perplexity")
    start("--condition", "a", "--task", "perplexity", "--stage", 1)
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
    assert "No trend with training.warmup" in start(*flags, report=True).err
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
