"""Each script of experiments/, at a tiny size."""

import runpy
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TINY, settings, write

from babylm import UserError
from babylm.config import DataConfig
from babylm.lab.corpus.export import export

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
