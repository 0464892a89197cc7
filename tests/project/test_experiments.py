"""Each script of experiments/, at a tiny size."""

import re
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
import torch
from helpers import ROOT, SENTENCES, TINY, launch, settings, small_tokenizer, write

import babylm as package
from babylm import UserError
from babylm.config import Config, DataConfig
from babylm.data import stages
from babylm.lab.corpus_tools import export
from babylm.lab.findings import Scores
from babylm.runs.checkpoint import Checkpoint
from babylm.settings import flatten
from babylm.tables import read_csv

pytest.importorskip("scipy")
pytestmark = pytest.mark.slow
SMALL = {key: value for key, value in TINY.items() if key.startswith("model.")}
SMALL |= {"model.layers": 1, "training.validation_limit": 2, "training.snapshots": ""}
SMALL |= {"data.min_items": 1, "data.distinct": False, "training.precision": "float32"}


@pytest.fixture
def experiment(speech, tmp_path, monkeypatch, capsys):
    rows = [f"{t.age},{t.name},{text}" for t in speech[::2] for text in t.utterances[:150]]
    corpus = write(tmp_path / "speech.csv", "\n".join(["age_months,transcript,text", *rows]))

    def run(name, *more):
        flags = ["--corpus", corpus, "--seeds", 1, "--limit", 3, "--words", 0, *settings(SMALL)]
        monkeypatch.setattr(sys, "argv", [f"{name}.py", *map(str, [*flags, *more])])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # The script replaces it.
        runpy.run_path(str(ROOT / "experiments" / f"{name}.py"), run_name="__main__")
        printed, run.notices = capsys.readouterr()
        return printed

    return run


def test_questions(experiment, tmp_path, no_report):
    lines = [f"is the dog {word} ?" for word in ("big", "red", "sad", "wet", "old", "new")]
    write(tmp_path / "data-home/yedetore-questions/sets.txt", "\n".join(lines))
    printed = experiment("questions")
    assert "add_count-300_kind-lstm: " in printed and "were in training: 0%" in printed


def test_impossible(experiment):
    pytest.importorskip("matplotlib")
    printed = experiment("impossible", "--words", 2000)
    assert printed.count("From easiest to hardest") == 2
    assert Path(printed.split("Figure: ")[1].strip()).exists()


def test_filler_gap(experiment, tmp_path, no_report):
    question = "what is it ?,what/PRON/attr is/AUX/ROOT it/PRON/nsubj ?/PUNCT/punct"
    other = "is it big ?,is/AUX/ROOT it/PRON/nsubj big/ADJ/acomp ?/PUNCT/punct"
    rows = [
        f"{age},{age},{line}" for age in (3, 4, 15, 16) for line in [question, other, other] * 5
    ]
    table = "\n".join(["age_months,transcript,text,tags", *rows])
    corpus = write(tmp_path / "own.csv", table)
    export(DataConfig(str(corpus)), Path("studies/filler_gap/tagged.csv"))  # in place of spaCy
    assert "% at 2" in experiment("filler_gap", "--corpus", corpus)


def test_wug(experiment, no_report):
    printed = experiment("wug", "--set", "training.passes=2")
    assert printed.count("after 25 exposures") == printed.count("were in training: 0%") == 2
    assert experiment.notices.count("test.csv was read as") <= 2  # once for each study


def test_second_language(experiment, tmp_path, no_report):
    french = write(tmp_path / "french.txt", "le chat dort ici .\nil mange bien .\n" * 400)
    printed = experiment("second_language", "--second", french, "--words", 3000)
    assert "after 600 words" in printed and "corpus:french.txt, from-three: " in printed


def test_wug_keeps_a_stage_that_is_given(experiment, no_report):
    printed = experiment("wug", "--set", "data.add_stage=1", "--words", 500)
    assert "Taught in-stage-1" in printed and "Taught early" not in printed


def test_second_language_needs_speech_to_older_children(experiment, tmp_path):
    young = write(tmp_path / "age_1.txt", "the dog is big .\n" * 50)
    with pytest.raises(UserError, match="older children"):
        experiment("second_language", "--corpus", young)


def replay(name, monkeypatch, capsys, *more):
    """The rows of a paper's last table, by what each measures."""
    monkeypatch.setattr(sys, "argv", [f"{name}.py", "--size", "tiny", *map(str, more)])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    runpy.run_path(str(ROOT / "experiments" / f"{name}.py"), run_name="__main__")
    printed = capsys.readouterr()
    assert printed.err.startswith("Size tiny takes")
    assert "these numbers say nothing about the paper" in printed.out
    rows = [re.split(r"\s\s+", line) for line in printed.out.split("Agree?\n")[1].splitlines()]
    return {(row[0], row[1]): row[2:] for row in rows}


def test_fungs_table_has_the_studys_differences(monkeypatch, capsys, no_report):
    rows = replay("fung", monkeypatch, capsys, *settings({"training.steps": 8, "model.width": 16}))
    results = read_csv(Path("studies/fung-tiny/results.csv"))

    def mean(model, metric):
        own = (r for r in results if r["condition"].startswith(model) and r["metric"] == metric)
        return 100 * fmean(
            float(r["value"]) for r in own if r["subset"] == "6 words" and r["stage"] != "0"
        )

    ours = rows["The head finds swaps better", "head minus baseline, 6 words"][3]
    lead = mean("order", "head_accuracy") - mean("baseline", "surprisal_accuracy")
    assert float(ours.split()[0]) == pytest.approx(lead, abs=0.051)
    assert rows["Quantifiers improve", "order minus baseline"][-1] == "not measured"


def test_shahs_own_numbers_bear_out_his_findings():
    script = runpy.run_path(str(ROOT / "experiments/shah.py"))
    his = read_csv(ROOT / "babylm/report/published_zorro.csv")
    rows = [
        {"condition": "ordered", "task": "zorro", "subset": row["paradigm"], "metric": "accuracy"}
        | {"stage": age, "seed": 0, "value": float(row[f"shah_age_{age}"]) / 100}
        for row in his
        for age in range(6)
    ]
    scores = Scores(rows)
    *findings, order = script["grammar"](scores, {"untrained": scores.untrained()}, "zorro")
    assert all(found.ours == pytest.approx([found.theirs]) for found in findings)
    assert findings[0].theirs == pytest.approx(75.38 - 61.82)
    assert all(found.between[0] < found.theirs < found.between[1] for found in [*findings, order])
    needs_no_learning = [found.claim for found in findings if found.agrees() == "uninformative"]
    assert needs_no_learning == ["Not mastered by 5"] * 3

    as_untrained = script["grammar"](scores.untrained(), {"untrained": scores.untrained()}, "zorro")
    assert not any(found.agrees().startswith("yes") for found in as_untrained)


@pytest.mark.parametrize(("best", "verdict"), [(0.54, "no: uninformative"), (0.6, "yes")])
def test_a_glue_task_counts_only_if_a_model_beats_the_majority_label(best, verdict, capsys):
    """With 900 rows, three standard errors are 5 points."""
    cells = [("ordered", 1, 0.5), ("ordered", 2, best), ("agnostic", 1, 0.5)]
    rows = [
        {"condition": name, "task": "glue", "subset": "sst2", "stage": stage, "seed": 0, "n": 900}
        | {"metric": metric, "value": value}
        for name, stage, accuracy in cells
        for metric, value in (("accuracy", accuracy), ("majority", 0.5))
    ]
    runpy.run_path(str(ROOT / "experiments/shah.py"))["glue"](Scores(rows))
    assert capsys.readouterr().out.endswith(f" {verdict}\n")


@pytest.mark.parametrize("name", ["shah", "fung"])
def test_a_papers_script_uses_only_the_public_interface(name):
    source = (ROOT / "experiments" / f"{name}.py").read_text("utf-8")
    imported = re.findall(r"^from (babylm\S*) import (.*)", source, re.M)
    used = re.findall(r"\bbabylm\.(\w+)", source)
    used += [name for _, names in imported for name in names.split(", ")]
    assert {module for module, _ in imported} == {"babylm"} and set(used) <= set(package.__all__)


@pytest.mark.slow
def test_the_minimal_trainer_ends_with_the_weights_of_train_py(babylm, capsys):
    minimal = runpy.run_path(str(ROOT / "experiments/minimal.py"))
    untrained, *_, last = map(int, re.findall(r"(\d+)% of the pairs", capsys.readouterr().out))
    assert untrained < 60 and last > 90

    usual, own = flatten(Config()), flatten(minimal["config"])
    changes = {key: value for key, value in own.items() if value != usual[key]}
    changes |= {"training.warmup": 0.1, "training.precision": "float32", "training.quick_pairs": 0}
    babylm("train", "--recipe", "age-ordered", *settings(changes), "--run-dir", "r")
    weights = Checkpoint.load(Path("r/last.pt")).weights
    torch.testing.assert_close(weights, minimal["model"].state_dict(), atol=0, rtol=0)


def test_every_curriculum_ends_on_the_same_tenth(monkeypatch):
    monkeypatch.setattr(stages, "ORDERS", orders := dict(stages.ORDERS))
    script = runpy.run_path(str(ROOT / "experiments/curricula.py"))
    tokenizer, rows = small_tokenizer(), np.arange(210)
    table = stages.Utterances(tokenizer.encode(SENTENCES * 30), rows, 1 + rows // 70, 0 * rows)
    found = {
        name: orders[f"{name}-then-tenth"](table, tokenizer, np.random.default_rng(0))
        for name in script["CURRICULA"]
    }
    for order in found.values():
        assert sorted(order.rows) == list(rows) and not order.shuffle
        assert list(order.rows[-21:]) == list(found["age"].rows[-21:])
    age, sequence = found["age"].rows[:-21], found["in-sequence"].rows[:-21]
    assert list(sequence) == sorted(age) != list(age) and list(age // 70) == sorted(age // 70)
    assert list(found["reversed"].rows[:-21] // 70) == sorted(age // 70, reverse=True)


def test_curricula(experiment, no_report, tmp_path):
    pytest.importorskip("matplotlib")
    before = dict(stages.ORDERS)
    write(tmp_path / "data-home/zorro/agreement_one.txt", "a dogs .\na dog .\n")
    try:
        printed = experiment("curricula", "--words", 1500)
    finally:
        for name in stages.ORDERS.keys() - before:
            del stages.ORDERS[name]
    assert printed.count("short-first") == 6 and printed.count("Zorro's agreement") == 2
    assert Path(printed.split("Figure: ")[1].strip()).exists()


def test_boundaries_and_words_are_scored_as_by_hand():
    script = runpy.run_path(str(ROOT / "experiments/find_words.py"))
    entropy = np.array([3, 1, 0, 2, 1, 4, 3, 0, 5])  # t h e d o g r a, and then the end
    utterance = script["Scored"](list("thedogra"), [0, 3, 6, 8], {"entropy": entropy})
    assert script["peaks"](entropy) == {3, 5} and script["above"](1.5, entropy) == {3, 5, 6}
    assert script["segment"]([utterance] * 2, "entropy", "peaks") == pytest.approx((50, 100 / 3))
    assert script["segment"]([utterance] * 2, "entropy", "threshold") == pytest.approx(
        (80, 400 / 7)
    )


def test_find_words(experiment, no_report):
    pytest.importorskip("matplotlib")
    printed = experiment("find_words", "--words", 6000, "--limit", 30, "--draw", "The dog is big.")
    rows = read_csv(Path("studies/find_words/segmentation.csv"))
    last = {
        r["learner"]: float(r["boundary_f"])
        for r in rows
        if r["rule"] == "peaks" and r["cue"] == "entropy"
    }
    assert last["5-gram"] > 60 and "untrained" in printed  # The toy grammar has few words.
    assert Path(printed.split("Figure: ")[1].strip()).exists()


@pytest.mark.skipif(not find_spec("transformers"), reason="It needs transformers.")
def test_compare_gives_an_export_the_scores_of_its_run(babylm, run, gpt, monkeypatch):
    """A masked model and a next-token one, which stand in for published models."""
    monkeypatch.setenv("HF_MODULES_CACHE", str(Path("modules").resolve()))
    pairs = "sentence_good,sentence_bad,kind\nthe dog is big .,the dog are big .,a\n"
    data = write(Path("mine/pairs.csv"), pairs)
    babylm("evaluate", "pairs", "--data", data, "--set", "by=kind", "--stage=3")
    babylm("evaluate", "balanced", "--limit=2", "--stage=3")
    babylm("evaluate", "export", "--out=masked")
    babylm("evaluate", "export", "--run-dir", gpt, "--out=causal")
    script = launch(ROOT / "experiments/compare.py", run, "masked", "causal", "--trust-remote-code")
    printed = script.communicate()[0]
    assert script.returncode == 0 and printed.count("and the run has") == 4, printed
    rows = [r for r in read_csv(run / "results/pairs.csv") if r["metric"] == "margin_nats"]
    margin = {row["baseline"]: float(row["value"]) for row in rows}
    assert margin["masked"] == pytest.approx(margin[""], abs=1e-4)
    good, bad = package.load(gpt).score(["the dog is big .", "the dog are big ."])
    without_the_end = [row["surprisal"] - row["words"][-1]["surprisal"] for row in (good, bad)]
    assert margin["causal"] == pytest.approx(without_the_end[1] - without_the_end[0], abs=0.02)
