"""Doses and factors, shared stages, and results that are never lost."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, assert_same_run, before_each_step, tiny_flags, write

pytest.importorskip("scipy")

import babylm as lab
from babylm import source
from babylm.lab.studies.answer import answer_rows, main_sentence
from babylm.lab.studies.compare import compare, effects
from babylm.runs.checkpoint import Checkpoint
from babylm.tables import read_csv
from babylm.training import registry
from babylm.training.objectives import MaskedWords
from babylm.training.optimizer import Optimizer

FACTORS = {"dose": [0, 100, 10], "kind": ["a", "b"]}
LEVELS = {f"{d}{k}": {"dose": d, "kind": k} for d in FACTORS["dose"] for k in FACTORS["kind"]}
CLAIMS = ("is higher", "is lower", "rises", "falls", "depends on")


def simulated(rng, seeds, chance_of):
    """Six conditions, each tested on five parts of 20 items."""
    rows = []
    for seed in range(seeds):
        luck = rng.normal(0, 0.03)
        for name, own in LEVELS.items():
            parts = rng.binomial(20, chance_of(own) + luck, 5) / 20
            for subset, value in [*enumerate(parts), ("all", parts.mean())]:
                row = {"condition": name, "seed": seed, "task": "t", "metric": "accuracy"}
                rows.append(row | {"stage": 1, "subset": str(subset), "value": float(value)})
    return rows


def answer(rows, seeds):
    return main_sentence(answer_rows(compare(rows, list(LEVELS)), effects(rows, FACTORS, LEVELS)))


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [2, 3, 5, 10])
def test_with_no_effect_about_one_study_in_twenty_claims_anything(seeds):
    rng = np.random.default_rng(seeds)
    answers = [answer(simulated(rng, seeds, lambda own: 0.7), seeds) for _ in range(200)]
    assert np.mean([any(claim in said for claim in CLAIMS) for said in answers]) <= 0.075


def test_a_planted_trend_and_interaction_are_found():
    def chance_of(own):
        return 0.5 + {0: 0, 10: 0.3, 100: 0.35}[own["dose"]] * (own["kind"] == "b")

    answers = [answer(simulated(np.random.default_rng(n), 8, chance_of), 8) for n in range(10)]
    for claim in ("rises with dose", "dose depends on kind"):
        assert sum(claim in said for said in answers) >= 9


def test_effects_equal_least_squares_and_a_t_test():
    from scipy import stats

    rows = [
        r for r in simulated(np.random.default_rng(0), 4, lambda o: 0.6) if r["subset"] == "all"
    ]
    table = np.reshape([row["value"] for row in rows], (4, 3, 2))  # seeds, doses, kinds
    slopes = [np.polyfit([0, 2, 1], seed.mean(axis=1), 1)[0] for seed in table]
    crossed = (table[:, -1, 1] - table[:, 0, 1]) - (table[:, -1, 0] - table[:, 0, 0])
    trend, interaction = effects(rows, FACTORS, LEVELS)
    assert (trend["effect"], interaction["effect"]) == ("trend:dose", "interaction:dose:kind")
    for row, values in ((trend, slopes), (interaction, crossed)):
        test = stats.ttest_1samp(values, 0)
        expected = [np.mean(values), *test.confidence_interval(), test.pvalue]
        assert [row[key] for key in ("estimate", "low", "high", "p")] == pytest.approx(expected)


@pytest.fixture
def doses(corpus, tmp_path):
    added = write(tmp_path / "wugs.txt", "the wugs are big .\nthe dog is big .\n")
    changes = {"data.add": added, "training.average_steps": 3, "training.restart": False}
    return tiny_flags(corpus, changes | {"training.snapshots": "4,13"})


@pytest.fixture
def study(babylm, corpus):
    flags = [*tiny_flags(corpus), "--task", "pairs", "--limit", 3, "--seeds", 1, "--stage", 1]
    conditions = ["--condition", "a"], ["--condition", "b", "training.learning_rate=0.001"]
    babylm("study", "s", *flags, *conditions[0], *conditions[1])
    return flags, conditions


@pytest.mark.slow
def test_shared_stages_are_trained_once_and_change_nothing(babylm, doses, monkeypatch):
    flags = ["--seeds", 1, "--vary", "data.add_count", 0, 5, 20, "--task", "pairs", "--limit", 2]
    babylm("study", "s", *doses, *flags, "--dry-run")
    steps = []
    with monkeypatch.context() as patch:
        before_each_step(patch, lambda model, stage, step: steps.append(step))
        for cell in range(3):
            babylm("study", "s", "--cell", cell)
    assert len(steps) == 30 + 10 + 10
    babylm("train", *doses, "--set", "data.add_count=20", "--run-dir", "alone")
    assert_same_run("alone", "s/add_count-20/seed-0")
    for name in ("stage-2.pt", "snapshots/step-13.pt"):
        alone, shared = (Checkpoint.load(Path(f, name)) for f in ("alone", "s/add_count-20/seed-0"))
        assert (alone.config, alone.step, alone.metrics) == (
            shared.config,
            shared.step,
            shared.metrics,
        )
        assert all(alone.weights[key].equal(shared.weights[key]) for key in alone.weights)
    babylm("study", "side by side", *doses, *flags, "--jobs", 2)
    assert_same_run("alone", "side by side/add_count-20/seed-0")


@pytest.mark.slow
def test_a_two_factor_studys_files_and_sentences_agree(babylm, doses):
    pytest.importorskip("matplotlib")
    flags = ["--vary", "data.add_count", 0, 1, 30, "--vary", "model.kind", "transformer", "lstm"]
    flags += ["--seeds", 2, "--task", "balanced", "--limit", 2, "--task-set", "balanced.per=word"]
    printed = babylm("study", "s", *doses, *flags, report=True)
    assert "no better than" in printed.err and "confounded" not in printed.err
    said = " ".join(printed.out.split())
    overall = [
        r
        for r in read_csv(Path("s/results.csv"))
        if (r["subset"], r["metric"]) == ("all", "accuracy")
    ]
    assert len(overall) == 12 and overall[0]["options"] == "per=word"
    by_point = {
        (f"model.kind={r['model.kind']}", r["data.add_count"], f"seed {r['seed']}"): r
        for r in overall
    }
    for point in read_csv(Path("s/report-figures/balanced-curve.csv")):
        if point["name"] != "mean":
            row = by_point.pop((point["series"], point["x"], point["name"]))
            assert float(point["y"]) == pytest.approx(100 * float(row["value"]))
    assert not by_point
    compared = [r for r in read_csv(Path("s/comparison.csv")) if r["metric"] == "accuracy"]
    means = {row["condition"]: float(row["mean"]) for row in compared if row["subset"] == "all"}
    for point in read_csv(Path("s/report-figures/balanced-seeds.csv")):
        if point["name"] == "mean":
            assert float(point["y"]) == pytest.approx(100 * means[point["x"]])
            assert f"{point['x']} 3 2 {means[point['x']]:.1%}" in said
    gaps = {(r["condition"], r["subset"]): r["difference"] for r in compared}
    for point in read_csv(Path("s/report-figures/balanced-differences.csv")):
        assert float(point["x"]) == pytest.approx(100 * float(gaps[point["series"], point["y"]]))
    for row in read_csv(Path("s/effects.csv")):
        if (row["subset"], row["metric"]) == ("all", "effect"):
            assert f"{float(row['estimate']):+.2f}" in said
    items = [i for i in read_csv(Path("s/items.csv")) if i["condition"] == overall[-1]["condition"]]
    right = [float(item["correct"]) for item in items if item["seed"] == "1"]
    assert np.mean(right) == pytest.approx(float(overall[-1]["value"]))
    assert len({item["item_id"] for item in items}) == 24 and items[0]["item_condition"] == "a_good"


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["checkpoints", "code", "move"])
def test_results_are_never_made_smaller(babylm, study, monkeypatch, loss):
    before = {name: Path("s", name).read_bytes() for name in ("comparison.csv", "items.csv")}
    rows, folder = read_csv(Path("s/results.csv")), "s"
    if loss == "checkpoints":
        for path in Path("s").rglob("*.pt"):
            path.unlink()
    elif loss == "code":
        monkeypatch.setitem(source.AT_IMPORT, "evaluation/pairs.py", b"edited = True")
    else:
        folder = shutil.move("s", "elsewhere")
    babylm("study", folder, "--gather")
    assert {name: Path(folder, name).read_bytes() for name in before} == before
    after = read_csv(Path(folder, "results.csv"))
    assert [row | {"value": float(row["value"] or 0)} for row in after] == [
        row | {"value": float(row["value"] or 0)} for row in rows
    ]


@pytest.mark.slow
def test_the_command_is_obeyed_or_refused(babylm, study):
    flags, (a, b) = study
    assert babylm("study", "s", *flags, *b, *a, "--json").json()[0]["condition"] == "b"
    fewer = [flag for n, flag in enumerate(flags) if n not in (6, 7)]
    assert "model.layers was 2" in babylm("study", "s", *fewer, *a, *b, status=2).err
    wild = ["--condition", "c", "training.learning_rate=1e9"]
    assert "c/seed-0 is missing" in babylm("study", "s", *wild, status=2).err
    said = babylm("study", "s", "--condition", "c", "training.log_every=7").err
    assert "a and c have the same weights" in said
    babylm("study", "s", "--drop", "c")
    assert {row["condition"] for row in read_csv(Path("s/results.csv"))} == {"a", "b"}
    assert Path("s/c/seed-0/stage-1.pt").exists()


@pytest.mark.slow
def test_no_cell_is_added_beside_cells_that_todays_code_does_not_reproduce(
    babylm, study, monkeypatch
):
    step = Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self, factor: step(self, factor / 2))
    for more in (["--task", "perplexity"], ["--seeds", 2], ["--condition", "c", "model.layers=1"]):
        said = babylm("study", "s", *more, status=2).err
        assert "does not reproduce its first steps" in said and "--retrain" in said
    babylm("study", "s", "--retrain", "--seeds", 2, "--dry-run")
    assert len(list(Path("s/set-aside").iterdir())) == 2
    babylm("study", "s", "--cell", 0)
    monkeypatch.setattr(Optimizer, "step", step)
    assert "does not reproduce" in babylm("study", "s", "--cell", 2, status=2).err


@pytest.mark.slow
def test_unlike_things_get_no_test(babylm, corpus):
    flags = [*tiny_flags(corpus), "--seeds", 2, "--task", "perplexity", "--stage", 1, "--json"]
    flags += ["--condition", "a", "--condition", "b", "data.vocab_size=270"]
    printed = babylm("study", "s", *flags, "--condition", "c", "data.age_edges=0,2,3")
    assert {r["difference"] for r in printed.json() if r["metric"] == "perplexity"} == {None}
    assert "their tokenizers differ" in printed.err and "end at different ages" in printed.err


def test_across_tokenizers_the_answer_is_in_nats_a_word(babylm, corpus):
    flags = [*tiny_flags(corpus, {"next_token.share": 1}), "--seeds", 2, "--stage", 1]
    flags += ["--task", "perplexity", "--condition", "a", "--condition", "b", "data.vocab_size=270"]
    assert "On perplexity nats_per_word" in babylm("study", "s", *flags).out


def test_mistakes_are_named_before_anything_runs(babylm, corpus, monkeypatch):
    given = {
        "corpus": corpus,
        "settings": TINY,
        "conditions": {"a": {}},
        "seeds": 1,
        "tasks": "pairs",
    }
    wrong = {"seeds": "two", "tasks": 3, "settings": [1], "vary": {"model.layers": 2}, "stage": 1.5}
    for key, value in wrong.items():
        with pytest.raises(lab.UserError, match=f"{key} must be"):
            lab.study("s", **given | {key: value})
    with pytest.raises(lab.UserError, match="cannot name"):
        lab.study("s", **given | {"conditions": {"aux": {}}})

    class Mine(MaskedWords):
        pass

    monkeypatch.setitem(registry.OPTIONAL, "mine", Mine)
    with pytest.raises(lab.UserError, match="would not know it"):
        lab.study("s", **given | {"conditions": {"a": {"training.objectives": "mine"}}}, jobs=2)
    assert not Path("s").exists()
    write(Path("s/study.json"), json.dumps({"format_version": 4, "seeds": "3"}))
    assert "seeds must be a whole number" in babylm("study", "s", status=2).err


@pytest.mark.slow
def test_a_replaced_init_from_file_is_not_pooled(babylm, corpus, run):
    flags = [*tiny_flags(corpus)[:4], "--task", "pairs", "--limit", 2, "--stage", 0]
    babylm("study", "s", *flags, "--seeds", 1, "--condition", "a", f"init_from={run}/stage-1.pt")
    shutil.copy(run / "stage-2.pt", run / "stage-1.pt")
    assert "init_from file changed" in babylm("study", "s", "--seeds", 2, status=2).err


@pytest.mark.skipif(sys.platform == "win32", reason="the script is for bash")
def test_the_job_that_gathers_gets_no_array(babylm, corpus, tmp_path):
    flags = [*tiny_flags(corpus), "--task", "pairs", "--seeds", 1, "--condition", "a", "--dry-run"]
    babylm("study", "s", *flags)
    write(tmp_path / "bin/sbatch", f'#!/bin/sh\necho "$@" >> "{tmp_path}/calls"; echo 7\n').chmod(
        0o755
    )
    path = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    command = ["bash", "s/slurm.sh", "--array=0", "-a", "1", "--time=5"]
    command += ["--gres=gpu:1", "--gpus", "1", "--gpus-per-node=1", "-G1"]
    subprocess.run(command, env=os.environ | path, check=True, capture_output=True)
    cells, gather = (tmp_path / "calls").read_text().splitlines()
    assert "--array=0" in cells and "afterany:7 --time=5 --wrap" in gather


@pytest.mark.slow
def test_later_commands_neither_empty_nor_mislabel_what_was_found(babylm, study, corpus, tmp_path):
    tables = {name: Path("s", name).read_bytes() for name in ("comparison.csv", "items.csv")}
    flags, (a, b) = study
    babylm("study", "s", *flags, *a, *b, "--stage", 2, "--gather", status=2)
    assert tables == {name: Path("s", name).read_bytes() for name in tables}
    mine = write(tmp_path / "mine.csv", "sentence_good,sentence_bad\nthe dog .,dog the .\n")
    babylm("study", "s", *flags, *a, *b, "--task", f"pairs={mine}", "--gather", status=2)
    assert {row["data"] for row in read_csv(Path("s/results.csv"))} == {"synthetic"}
    for command in (["data", "export", corpus], ["data", "heard", "s/a/seed-0"]):
        assert "would overwrite" in babylm(*command, "s/results.csv", status=2).err
    assert "Move it" in babylm("study", "s", "--task", "contrasts=s/items.csv", status=2).err
    for path in Path("s").rglob("*.pt"):
        path.unlink()
    changed = babylm("study", "s", "--condition", "b", "model.layers=1", "--gather", status=2)
    assert "differs from the one of that name" in changed.err
