"""Each script of experiments/, at a tiny size."""

import re
import runpy
import sys
from pathlib import Path
from statistics import fmean

import pytest
import torch
from helpers import ROOT, TINY, settings, write

from babylm import UserError
from babylm.config import Config, DataConfig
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
        runpy.run_path(str(ROOT / "experiments" / f"{name}.py"))
        return capsys.readouterr().out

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
