import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from helpers import SAMPLES, TINY, assert_same_run, contents, launch, tiny_flags

from babylm.lab.studies import workers
from babylm.lab.studies.plan import Plan

pytest.importorskip("scipy")

import babylm as package
from babylm.lab.studies import cell
from babylm.runs.checkpoint import Checkpoint
from babylm.tables import read_csv

COLUMNS = "condition task subset metric stage seeds mean sd difference low high p p_holm"
TWO = ["--condition", "age", "--condition", "shuffled", "data.order=shuffled"]


@pytest.fixture
def small(corpus):
    return [*tiny_flags(corpus), "--task", "pairs", "--limit", 4]


def overall(rows):
    return {r["condition"]: r for r in rows if (r["subset"], r["metric"]) == ("all", "accuracy")}


@pytest.mark.slow
def test_a_removed_construction_is_found_and_no_other(no_report, capsys):
    """The demo's first four years as one stage, without reflexives, against the control."""
    short = {"data.age_edges": "0,4", "training.passes": 5, "training.validation_limit": 10}
    conditions = {"control": {"data.remove_matched": "self"}, "removed": {"data.remove": "self"}}
    rows = package.study(
        "s", settings=short, conditions=conditions, seeds=3, tasks="pairs", limit=60, device="cpu"
    )
    found = {(r["condition"], r["subset"][:5]): r for r in rows if r["metric"] == "accuracy"}

    def differs(row):  # If every seed loses exactly as much, there is no spread, and so no p.
        return row["difference"] != 0 if row["p_holm"] is None else row["p_holm"] < 0.05

    assert [n for n in range(1, 7) if differs(found["removed", f"age_{n}"])] == [4]
    assert 0.4 < found["removed", "age_4"]["mean"] < 0.6 < 0.9 < found["control", "age_4"]["mean"]
    assert all(found[name, f"age_{n}"]["mean"] > 0.9 for name in conditions for n in (1, 2, 3))
    assert "On pairs accuracy, removed is lower than control, by -" in capsys.readouterr().out


@pytest.mark.slow
def test_the_same_settings_differ_by_exactly_nothing(babylm, small):
    printed = babylm(
        "study",
        "s",
        *small,
        "--seeds",
        2,
        "--condition",
        "a",
        "--condition",
        "b",
        "--json",
        report=True,
    )
    assert list(printed.json()[0]) == COLUMNS.split() == list(read_csv(Path("s/comparison.csv"))[0])
    assert {
        (r["difference"], r["p"]) for r in printed.json() if r["condition"] == "b" and r["seeds"]
    } == {(0, None)}
    assert "the difference is exactly 0" in printed.err
    if "Report:" in printed.err:  # matplotlib is there
        assert "the difference is exactly 0" in Path("s/report.html").read_text(encoding="utf-8")
        seeds = [
            p["name"]
            for p in read_csv(Path("s/report-figures/pairs-seeds.csv"))
            if p["series"] == "b"
        ]
        assert seeds == ["seed 0", "seed 1"]


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (["--condition", "last", "model.layer=1"], "In the condition last: There is no setting"),
        (["--condition", "last", "data.remove=zzz"], "No utterance"),
        (["--condition", "last", "next_token.share=1", "--scoring", "pll"], "needs a masked model"),
        (["--condition", "data.order=age"], "cannot name a condition"),
        (["--condition", "last", "seed=3"], "sets each cell's seed"),
        (["--task", "pairs=nowhere.csv"], "is not a file"),
        (["--task", f"acquisition={SAMPLES / 'pairs.csv'}"], "needs a header row"),
        (["--task", "fill"], "no score to compare"),
        (["--stage", 5], "no stage 5"),
        (["--set", "data.add_stage=1"], "would have no effect"),
    ],
)
def test_a_mistake_anywhere_is_refused_before_anything_is_written(babylm, small, more, cause):
    assert cause in babylm("study", "s", *small, "--seeds", 1, *TWO, *more, status=2).err
    assert not Path("s").exists()


@pytest.mark.slow
def test_it_grows_reuses_what_is_done_and_refuses_a_change(babylm, small, corpus):
    babylm("study", "s", *small, "--seeds", 1, *TWO)
    babylm("train", *tiny_flags(corpus), "--run-dir", "alone")
    assert_same_run("alone", "s/age/seed-0")
    starts = [
        Checkpoint.load(Path(f"s/{name}/seed-0/stage-0.pt")).weights for name in ("age", "shuffled")
    ]
    torch.testing.assert_close(*starts, atol=0, rtol=0)
    before = contents("s/age/seed-0")
    printed = babylm("study", "s", "--seeds", 2, "--condition", "less", "data.train_tokens=700")
    assert "4 of 6 cells" in printed.err and "confounded" in printed.err
    assert contents("s/age/seed-0") == before
    assert {(r["condition"], r["seed"]) for r in read_csv(Path("s/results.csv"))} >= {("less", "1")}
    changed = babylm("study", "s", "--condition", "shuffled", "data.order=reversed", status=2)
    assert "data.order was shuffled and is now reversed" in changed.err


@pytest.mark.slow
def test_a_new_task_on_trained_cells_is_estimated_to_need_no_training(babylm, small, no_report):
    babylm("study", "s", *small, "--seeds", 1, "--condition", "age")
    printed = babylm("study", "s", "--task", "perplexity", "--dry-run")
    assert "1 of 1 cells are to do: about 0 s of training" in printed.err


def test_the_estimate_includes_glue(babylm, small, monkeypatch):
    monkeypatch.setattr("babylm.evaluation.glue.estimate_seconds", lambda *given: 3600)
    glue = ["--task", f"glue={SAMPLES / 'glue'}", "--task-set", "glue.tasks=sst2"]
    printed = babylm("study", "s", *small, "--seeds", 2, "--condition", "age", *glue, "--dry-run")
    assert "2.0 h with their tests" in printed.err


@pytest.mark.slow
def test_a_task_can_have_a_limit_of_its_own(babylm, small):
    def limits():
        return {(row["task"], row["limit"]) for row in read_csv(Path("s/results.csv"))}

    whole = [*small, "--seeds", 1, "--condition", "age"]
    babylm("study", "s", *whole, "--task", "perplexity", "--limit", "perplexity=7")
    assert limits() == {("pairs", "4"), ("perplexity", "7")}
    babylm(
        "study",
        "s",
        *whole,
        "--task",
        "perplexity",
        "--limit",
        "perplexity=7",
        "--limit",
        "pairs=3",
    )
    assert limits() == {("pairs", "3"), ("perplexity", "7")}
    assert "Did you mean pairs?" in babylm("study", "s", "--limit", "pair=3", status=2).err
    assert "from 1, not '0'" in babylm("study", "s", "--limit", "pairs=0", status=2).err
    with pytest.raises(package.UserError, match="The limit for blimp is 2"):
        package.study("s", tasks="blimp", task_limits={"blimp": 2.5})
    babylm("study", "s", *whole)
    assert limits() == {("pairs", "4")}


@pytest.mark.slow
def test_a_tasks_own_seed_and_unlike_stages_do_not_confuse_the_pairing(babylm, corpus):
    flags = [*tiny_flags(corpus), "--seeds", 2, "--task", "function-words", "--condition", "a"]
    flags += ["--condition", "b", "data.age_edges=0,2,3"]
    printed = babylm("study", "s", *flags, "--stage", "all", "--limit", 5)
    assert {row["seed"] for row in read_csv(Path("s/results.csv"))} == {"0", "1"}
    assert [line.split()[2:4] for line in printed.out.strip().splitlines()[1:3]] == [
        ["a", "3"],
        ["b", "2"],
    ]
    assert "the ages of its stages" in printed.err
    babylm("study", "s", *flags, "--dry-run")  # the whole command, now without a limit
    assert json.loads(Path("s/study.json").read_text())["limit"] is None


def test_a_failed_cell_is_named_and_the_others_go_on(babylm, small, monkeypatch):
    train = cell.train_cell
    with monkeypatch.context() as patch:
        patch.setattr(
            cell,
            "train_cell",
            lambda plan, own, device: 1 / 0 if own == ("shuffled", 0) else train(plan, own, device),
        )
        printed = babylm("study", "s", *small, "--seeds", 2, *TWO, "--json", status=2)
    assert "shuffled/seed-0 is missing: ZeroDivisionError" in printed.err
    assert [row["seeds"] for row in overall(printed.json()).values()] == [2, 1]
    assert overall(babylm("study", "s", "--json").json())["shuffled"]["seeds"] == 2


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_a_stopped_study_leaves_no_process_and_then_ends_the_same(babylm, small, number):
    flags = [*small, "--set", "training.passes=6", "--seeds", 1, *TWO, "--device=cpu"]
    study = launch("-m", "babylm", "study", "s", *flags, "--jobs", 2)
    while not list(Path().glob("s/*/seed-0/stage-1.pt")):
        assert study.poll() is None, study.stdout.read()
        time.sleep(0.02)
    workers = [
        pid
        for f in Path(f"/proc/{study.pid}/task").glob("*/children")
        for pid in f.read_text().split()
    ]
    study.send_signal(number)
    study.communicate(timeout=60)  # which waits for the workers too, since they share its output
    assert len(workers) == 2 and (
        number == signal.SIGKILL or not any(Path("/proc", w).exists() for w in workers)
    )
    assert (
        babylm("study", "s", *flags, "--json").json()
        == babylm("study", "whole", *flags, "--json").json()
    )
    assert_same_run("s/shuffled/seed-0", "whole/shuffled/seed-0")


@pytest.mark.skipif(sys.platform == "win32", reason="the script is for bash")
@pytest.mark.slow
def test_the_slurm_scripts_cells_run_together_and_are_gathered(babylm, small):
    assert "shuffled" in babylm("study", "my study", *small, "--seeds", 1, *TWO, "--dry-run").out
    assert (
        "#SBATCH --array=0-1\n" in Path("my study/slurm.sh").read_text()
        and not Path("my study/age").exists()
    )
    assert "has not been run" in babylm("study", "my study", "--gather", status=2).err
    script = ["bash", Path("my study/slurm.sh").resolve()]
    cells = [
        subprocess.Popen(script, cwd="/", env=os.environ | {"SLURM_ARRAY_TASK_ID": n})
        for n in "011"
    ]
    assert [process.wait(100) for process in cells] == [0, 0, 0]
    assert list(overall(babylm("study", "my study", "--gather", "--json").json())) == [
        "age",
        "shuffled",
    ]


def test_a_removal_that_cannot_answer_the_question_is_pointed_out(babylm, small):
    flags = [*small, "--seeds", 1, "--dry-run", "--condition", "removed", "data.remove=ing"]
    said = babylm("study", "a", *flags, "--condition", "same", "data.remove_matched=ing").err
    assert "removed loses: 0 in stage 1, 0 in stage 2, " in said and "Warning" not in said
    flags += ["--stage", 2, "--condition", "other", "data.remove_matched=cookies"]
    said = babylm("study", "b", *flags).err
    assert "removed loses no utterance" in said and "other is the control for cookies" in said


def test_only_the_glue_tasks_that_are_asked_for_need_their_files(corpus):
    plan = {"corpus": corpus, "settings": TINY, "seeds": 1, "conditions": {"a": {}}}
    plan |= {"tasks": f"glue={SAMPLES / 'glue'}", "dry_run": True}
    with pytest.raises(package.UserError, match="CoLA"):
        package.study("all", "demo", **plan)
    package.study("one", "demo", **plan, task_options={"glue": {"tasks": "sst2"}})
    assert Path("one/study.json").exists()


def test_a_study_can_take_fresh_seeds_and_keeps_them(babylm, small):
    babylm("study", "s", *small, "--condition", "a", "--seeds", 1, "--first-seed", 64, "--stage", 1)
    babylm("study", "s", "--seeds", 2)
    assert {row["seed"] for row in read_csv(Path("s/results.csv"))} == {"64", "65"}
    assert package.load_cell("s", "a", 65).config.seed == 65
    assert "first seed is 64" in babylm("study", "s", "--first-seed", 0, status=2).err


def test_an_array_never_has_more_jobs_than_slurm_allows(tmp_path, monkeypatch):
    monkeypatch.setattr(workers.sys, "executable", "echo")
    script = workers.write_script(Plan(tmp_path, conditions={"a": {}, "b": {}, "c": {}}, seeds=700))
    assert "#SBATCH --array=0-999\n" in script.read_text()
    job = os.environ | {"SLURM_ARRAY_TASK_ID": "99"}
    said = subprocess.run(["bash", script], env=job, capture_output=True, text=True).stdout
    assert [line.split()[-1] for line in said.splitlines()] == ["99", "1099", "2099"]


@pytest.mark.skipif(not hasattr(os, "sysconf"), reason="Windows always gets one job")
def test_the_default_jobs_fit_the_cores_and_the_memory(monkeypatch):
    monkeypatch.setattr(workers.torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr("resource.getrusage", lambda who: SimpleNamespace(ru_maxrss=1000))
    assert workers.default_jobs("cpu") == 2
    monkeypatch.setattr(os, "sysconf", lambda name: 10)
    assert workers.default_jobs("cpu") == 1
