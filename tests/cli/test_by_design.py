"""Faults that the design leaves no room for."""

import shutil
import signal
from pathlib import Path

import pytest
from helpers import TINY, assert_same_run, contents, effective, settings, tiny_flags, write

import babylm as package
from babylm.data.corpus import FORMATS
from babylm.data.transcript import Transcript
from babylm.evaluation import pairs, scoring
from babylm.model import transformer
from babylm.runs.folder import Run
from babylm.runs.results import read_csv, read_rows

PAIRS = ["evaluate", "pairs", "--limit", 5, "--json"]


def negate_attention(patch):
    formula = transformer.manual_attention
    patch.setattr(transformer, "manual_attention", lambda q, *rest: formula(-q, *rest))


def lab_flags(corpus, changes=None):
    small = {key: value for key, value in TINY.items() if key.startswith("model.")}
    small |= {"training.batch_tokens": 100, "training.quick_pairs": 0, "data.vocab_size": 25}
    return [
        "--recipe",
        "lab",
        "--corpus",
        corpus,
        *settings(effective("lab", small, changes or {})),
    ]


def test_an_edited_model_is_refused_and_the_rows_are_kept(babylm, run, monkeypatch):
    right = babylm(*PAIRS).json()
    before = contents(run)
    negate_attention(monkeypatch)
    for command in (PAIRS, [*PAIRS, "--again"], ["train", "--resume"], ["evaluate", "export"]):
        assert "--edited" in babylm(*command, status=2).err
    with pytest.raises(package.UserError, match="edited=True"):
        package.load()
    assert contents(run) == before

    marked = babylm(*PAIRS, "--edited", "--stage", 3).json()
    assert {row["edited"] for row in marked} == {"yes"}
    assert read_rows(run / "results", "pairs") == right + marked
    assert package.load(edited=True).evaluate("pairs", limit=5) == marked


def test_a_run_that_is_resumed_with_an_edit_stays_marked(babylm, corpus, monkeypatch):
    babylm("train", *tiny_flags(corpus), "--stage", 1)
    negate_attention(monkeypatch)
    babylm("train", "--resume", "--edited", "--stage", 2)
    assert {row["edited"] for row in babylm(*PAIRS, "--stage", 2).json()} == {"yes"}
    assert {path.name for path in Run.latest().path.glob("*.zip")} == {
        "code.zip",
        "code-edited-2.zip",
    }


@pytest.fixture
def study(babylm, corpus):
    pytest.importorskip("scipy")
    flags = [*tiny_flags(corpus), "--seeds", 1, "--condition", "a", "--task", "pairs"]
    babylm("study", "s", *flags, "--limit", 5, "--stage", 1)
    return flags


def test_a_study_of_an_edited_model_is_refused_and_the_rows_are_kept(babylm, study, monkeypatch):
    before = contents("s")
    negate_attention(monkeypatch)
    assert "--retrain" in babylm("study", "s", status=2).err
    assert contents("s") == before


def test_a_smaller_limit_loses_nothing_of_a_study(babylm, study):
    before = contents("s")
    assert "--limit is 5" in babylm("study", "s", "--limit", 2, status=2).err
    assert contents("s") == before
    babylm("study", "s", *study, "--limit", 2, "--stage", 1)  # A whole command may change it.
    assert "0 of 1 cells" in babylm("study", "s", *study, "--limit", 5, "--stage", 1).err
    assert Path("s/items.csv").read_bytes() == before[Path("s/items.csv")]
    assert len(read_csv(Path("s/items.csv"))) == 6 * 5


def test_a_reader_that_is_registered_under_an_old_name_is_the_one_that_reads(
    babylm, tmp_path, monkeypatch
):
    def shouting(file, settings, left_out):
        yield Transcript(file.name, [f"{line} !" for line in file.lines()], age=1)

    command = ["data", "inspect", write(tmp_path / "age_0.txt", "the dog"), "--text"]
    assert babylm(*command).out == "1\tthe dog\n"
    with monkeypatch.context() as patch:
        patch.setitem(FORMATS, "lines", (shouting, (".txt",)))
        assert babylm(*command).out == "1\tthe dog !\n"
    assert babylm(*command).out == "1\tthe dog\n"


@pytest.mark.parametrize("theirs", [scoring.holistic, lambda *given: scoring.holistic(*given)])
def test_a_scoring_that_is_replaced_is_computed(babylm, run, monkeypatch, theirs):
    babylm(*PAIRS, "--stage", 3)
    [items] = (run / "results/pairs").iterdir()
    ours = items.read_bytes()
    with monkeypatch.context() as patch:
        patch.setitem(scoring.QUESTIONS, "pll", theirs)
        assert "reused" not in babylm(*PAIRS, "--stage", 3).err and items.read_bytes() != ours
    assert "reused" not in babylm(*PAIRS, "--stage", 3).err and items.read_bytes() == ours


@pytest.mark.parametrize("fate", ["a rare word changes", "it is gone"])
def test_a_run_goes_on_with_the_text_that_it_began_with(babylm, corpus, tmp_path, fate):
    text = corpus.read_text() + "24,last,we see the aardvark .\n" * 30
    own = write(tmp_path / "speech.csv", text.replace("24,last,we", "24,last,oh we", 29))
    flags = lab_flags(own, {"data.vocab_size": 12})
    babylm("train", *flags, "--run-dir", "whole")
    babylm("train", *flags, "--run-dir", "r", "--stage", 2)
    write(own, own.read_text().replace("aardvark", "antelope"))
    other = shutil.copy(own, "other.csv")
    if fate == "it is gone":
        own.unlink()
    babylm("train", "--resume", "--run-dir", "r")
    assert_same_run("r", "whole")
    assert package.load("r").heard_words() == package.load("whole").heard_words()
    rows = babylm(*PAIRS, "--run-dir", "r", "--baseline", "trigram").json()
    assert "in_training" in {row["metric"] for row in rows}
    refused = babylm("train", "--resume", "--run-dir", "r", "--corpus", other, status=2)
    assert "differs from the one that the run trained on" in refused.err


def test_a_lost_text_is_read_again_from_the_corpus(babylm, run):
    before = (run / "text.npz").read_bytes()
    write(run / "text.npz", before[:1000])
    babylm("evaluate", "perplexity", "--stage", 1)
    assert len((run / "text.npz").read_bytes()) == len(before)


def test_a_resume_may_log_and_accumulate_otherwise(babylm, corpus):
    flags = tiny_flags(corpus, {"model.dropout": 0, "training.log_every": 100})
    babylm("train", *flags, "--run-dir", "whole", "--stage", 1)
    babylm("train", *flags, "--run-dir", "r", "--max-steps", 7)
    changes = settings({"training.log_every": 50, "training.accumulate": 2})
    babylm("train", "--resume", "--run-dir", "r", "--stage", 1, *changes)
    whole, resumed = (
        [row["loss"] for row in Run(Path(name)).metrics() if "loss" in row]
        for name in ("whole", "r")
    )
    assert resumed == pytest.approx(whole, rel=1e-4)


def test_the_batch_size_of_labs_order_head_gets_no_warning(babylm, corpus):
    def order_loss(size):
        changes = {"word_order.enabled": True, "word_order.layer": 1, "training.batch_size": size}
        printed = babylm("train", *lab_flags(corpus, changes), "--run-dir", size, "--stage", 1)
        assert "effect" not in printed.err
        return Run(Path(str(size))).metrics()[1]["losses"]["order"]

    assert order_loss(8) != order_loss(9)


def test_a_run_scores_only_its_quick_pairs_and_stops_in_the_middle_of_them(
    babylm, corpus, tmp_path, monkeypatch
):
    write(tmp_path / "data-home/zorro/one.txt", "a dogs .\na dog .\n" * 5)
    flags = lab_flags(corpus, {"training.quick_pairs": 2})
    babylm("train", *flags, "--run-dir", "whole")
    assert {row["limit"] for row in read_rows(Path("whole/results"), "zorro")} == {2}

    def terminated(learner, *rest):
        if getattr(learner, "scoring", None) and learner.trained.stage == 3:
            signal.raise_signal(signal.SIGTERM)
            pytest.fail("The score went on.")
        return score(learner, *rest)

    score = pairs.score_suite
    with monkeypatch.context() as patch:
        patch.setattr(pairs, "score_suite", terminated)
        babylm("train", *flags, "--run-dir", "r", status=128 + signal.SIGTERM)
    assert Run(Path("r")).newest_checkpoint().step == Run(Path("whole")).newest_checkpoint().step
    babylm("train", "--resume", "--run-dir", "r")
    assert_same_run("r", "whole")
