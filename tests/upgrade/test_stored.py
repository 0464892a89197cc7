"""What earlier releases stored opens, draws and resumes. They made stored/: never make it again.

first-run, chat-run   ebaf2a7: run folder 1, reading rules 1
quick-run, study-1    a54fb56: reading rules 2, study folder 1
lab-run, study-2      e873dd3: reading rules 3, study folder 2
best-run, stems-run   a698c47: run folder 2
study-3, screening    a698c47: study folder 3, and a screening that lacks its last run
toy-study             a698c47: a study on the toy grammar, whose checkpoints were deleted

The expected losses are those that the release itself went on to give.
"""

import os
import shutil
from pathlib import Path

import pytest
from helpers import SAMPLES, contents

import babylm as package
from babylm.runs.folder import Run
from babylm.runs.results import read_rows
from babylm.tables import read_csv

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def stored(tmp_path):
    for corpus in STORED.glob("*-corpus"):
        shutil.copytree(corpus, tmp_path / "data-home" / corpus.name)
    return lambda name: Path(shutil.copytree(STORED / name, name))


def losses(folder):
    return [row["loss"] for row in Run(Path(folder)).metrics() if row["event"] == "train"]


def last_perplexities(folder):
    return list(filter(None, Run(folder).metrics()[-1]["perplexity"].values()))


def test_the_first_run_scores_without_its_corpus_and_resumes_with_it(babylm, stored):
    run = Run(stored("first-run"))
    log = [row for row in run.metrics() if row["event"] != "stop"]
    assert package.load(run.path).surprisal("The ball.") == pytest.approx([17.06316], abs=1e-4)
    babylm("train", "--resume", "--run-dir", run.path, "--corpus", SAMPLES / "lines")
    assert run.stages() == [0, 2, 3] and run.metrics()[: len(log)] == log
    assert run.metrics()[-1]["perplexity"]["3"] == pytest.approx(292.638, rel=1e-3)


def test_a_run_on_files_that_now_read_differently_resumes_in_mid_stage(babylm, stored):
    run = stored("chat-run")
    assert babylm("evaluate", "function-words", "--run-dir", run, "--json").json()[-1]["n"] == 1
    babylm("train", "--resume", "--run-dir", run)
    assert Run(run).metrics()[-1]["step"] == 51
    assert last_perplexities(run) == pytest.approx([307.23912, 265.92360], rel=1e-4)


def test_a_run_of_quick_keeps_the_steps_that_its_retired_settings_gave(babylm, stored):
    run = stored("quick-run")
    babylm("train", "--resume", "--run-dir", run)
    assert Run(run).metrics()[-1]["step"] == 85
    assert losses(run) == pytest.approx([5.12387, 4.03920, 3.81062, 3.47247, 4.09865], abs=2e-4)


def test_a_run_of_lab_gets_its_text_once_and_then_needs_no_corpus(babylm, stored):
    run = stored("lab-run")
    before = contents(run)
    assert package.load(run).heard_words()["dog"] > 0
    assert contents(run).items() - before.items() == {
        (run / "text.npz", (run / "text.npz").read_bytes())
    }
    shutil.rmtree("data-home")
    babylm("train", "--resume", "--run-dir", run)
    expected = [3.80795, 3.74779, 3.67604, 3.63863, 3.6112, 3.55886]
    assert losses(run) == pytest.approx(expected, abs=1e-4)
    assert last_perplexities(run) == pytest.approx([164.234, 1840.66, 139.309], rel=1e-4)
    assert (run / "stage-1.pt").read_bytes() == before[run / "stage-1.pt"]


FORMAT_2 = {  # two sentences' surprisals, and the losses and perplexities after a resume
    "best-run": (
        [33.83761, 65.86046],
        [6.30685, 5.79438, 5.43385, 5.05187, 4.85184, 4.83739],
        [61.37890, 92.91169],
    ),
    "stems-run": (
        [22.20728, 46.99133],
        [3.8561, 3.79064, 3.69595, 3.6434, 3.56298, 3.50788, 3.4103],
        [41.26595, 1624.12165],
    ),
}


@pytest.mark.parametrize("name", FORMAT_2)
def test_a_run_of_format_2_ends_as_the_release_would_have_ended_it(babylm, stored, name):
    run, (surprisals, expected, perplexities) = stored(name), FORMAT_2[name]
    found = package.load(run).surprisal(["the dog is big .", "look at these zebras ."])
    assert found == pytest.approx(surprisals, abs=1e-4)
    babylm("train", "--resume", "--run-dir", run, "--max-steps", 1)  # It is then in today's format.
    babylm("train", "--resume", "--run-dir", run)
    assert losses(run) == pytest.approx(expected, abs=1e-4)
    assert last_perplexities(run) == pytest.approx(perplexities, rel=1e-4)


@pytest.mark.parametrize("name", FORMAT_2)
def test_a_run_of_format_2_finds_its_text_again_in_its_corpus(babylm, stored, name):
    run = stored(name)
    (run / "text.npz").unlink()
    babylm("train", "--resume", "--run-dir", run)
    assert losses(run) == pytest.approx(FORMAT_2[name][1], abs=1e-4)


def test_a_stored_run_resumes_with_the_command_that_began_it(babylm, stored):
    babylm("train", "--recipe", "best", "--resume", "--run-dir", stored("best-run"))
    assert losses("best-run") == pytest.approx(FORMAT_2["best-run"][1], abs=1e-4)


def test_without_its_corpus_all_that_needs_no_text_works(babylm, stored):
    run = stored("lab-run")
    shutil.rmtree("data-home")
    assert babylm("evaluate", "pairs", "--run-dir", run, "--limit", 2, "--json").json()
    assert "rules-3-corpus" in babylm("train", "--resume", "--run-dir", run, status=2).err


@pytest.mark.parametrize(
    ("name", "task"),
    [
        ("chat-run", "function-words"),
        *((name, "pairs") for name in ("first-run", "lab-run", "best-run", "stems-run")),
    ],
)
def test_its_results_are_drawn(babylm, stored, name, task):
    pytest.importorskip("matplotlib")
    said = babylm("evaluate", "report", "--run-dir", stored(name), report=True).err
    page = Path(name, "report.html").read_text(encoding="utf-8")
    assert f"Table of {task}" in page and "left out" not in said
    names_no_weights = name in ("first-run", "chat-run")
    assert ("unverified" in page) == names_no_weights


@pytest.mark.slow
def test_a_study_of_format_1_opens_and_grows(babylm, stored):
    pytest.importorskip("scipy")
    folder = stored("study-1")
    before = read_csv(folder / "comparison.csv")
    babylm("study", folder, "--gather", report=True)
    assert [row["mean"] for row in read_csv(folder / "comparison.csv")] == [
        r["mean"] for r in before
    ]
    weights = (folder / "base/seed-0/stage-1.pt").read_bytes()
    babylm("study", folder, "--seeds", 3, "--condition", "deep", "model.layers=2")
    cells = {(row["condition"], row["seed"]) for row in read_csv(folder / "results.csv")}
    assert len(cells) == 9 and (folder / "base/seed-0/stage-1.pt").read_bytes() == weights
    old, new = (Run(folder / cell) for cell in ("base/seed-0", "deep/seed-2"))
    assert new.meta()["data_digest"] == old.meta()["data_digest"]  # It reads by the same rules.
    assert new.metrics()[-1]["step"] == old.metrics()[-1]["step"]


def test_a_study_of_format_2_ends_as_the_release_would_have_ended_it(babylm, stored):
    pytest.importorskip("scipy")
    folder = stored("study-2")
    rows = babylm("study", folder, "--json").json()
    expected = [3.76659, 3.73737, 3.68551, 3.63891, 3.54038, 3.48985, 3.44907]
    assert losses(folder / "add_count-6/seed-1") == pytest.approx(expected, abs=1e-4)
    means = [row["mean"] for row in rows if (row["subset"], row["metric"]) == ("all", "perplexity")]
    assert means == pytest.approx([65.34758, 65.41259], rel=1e-5)


def test_a_study_of_format_3_goes_on_and_is_drawn(babylm, stored):
    """Its condition `shah` has dropout, whose draws have changed, and `fast` has none."""
    pytest.importorskip("scipy")
    folder = stored("study-3")
    rows = babylm("study", folder, "--json", report=True).json()
    assert losses(folder / "fast/seed-1") == pytest.approx(
        [5.49422, 5.32649, 4.52275, 4.19621], abs=1e-4
    )
    assert losses(folder / "shah/seed-1") == pytest.approx(
        [5.60255, 5.42809, 5.25917, 5.03386], abs=0.03
    )
    means = [row["mean"] for row in rows if (row["subset"], row["metric"]) == ("all", "perplexity")]
    assert means == [pytest.approx(139.909, rel=0.02), pytest.approx(65.30605, rel=1e-4)]
    assert (folder / "report.html").exists()


@pytest.mark.parametrize("gone", ["*/*/*.pt", "add_count-6", "results.csv"])
def test_a_studys_rows_survive_what_was_deleted_to_save_room(babylm, stored, gone):
    pytest.importorskip("scipy")
    folder = stored("study-2")
    before = [row["value"] for row in read_rows(folder, "results")]
    for path in folder.glob(gone):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    babylm("study", folder, "--gather", status=2)  # Its second seed has yet to be run.
    assert [row["value"] for row in read_rows(folder, "results")] == before
    assert len(read_rows(folder / "add_count-6/seed-0/results", "pairs")) > 5


@pytest.mark.parametrize("writes", range(4))
def test_a_migration_that_is_killed_loses_nothing(babylm, stored, monkeypatch, writes):
    pytest.importorskip("scipy")
    folder, allowed = stored("study-2"), iter(range(writes))
    before = [row["value"] for row in read_rows(folder, "results")]
    with monkeypatch.context() as patch:
        patch.setattr(
            os, "fsync", lambda file: next(allowed, None) is not None or pytest.exit("killed")
        )
        with pytest.raises(pytest.exit.Exception):
            babylm("study", folder, "--gather")
    (folder / "results.csv").unlink()
    babylm("study", folder, "--gather", status=2)
    assert [row["value"] for row in read_rows(folder, "results")] == before


@pytest.mark.slow
def test_a_screening_is_set_aside_whole_and_trained_again(stored):
    pytest.importorskip("scipy")
    tiny = {"model.layers": 1, "model.width": 8, "model.heads": 2, "model.feed_forward": 8}
    tiny |= {"data.train_words": 100, "training.batch_tokens": 200, "training.precision": "float32"}
    given = {"corpus": "synthetic", "kinds": {}, "settings": tiny, "limit": 1}
    folder = stored("screening")
    before = sorted(contents(folder).values())
    assert package.screen(folder, tests={"t": {"task": "balanced"}}, **given)
    assert sorted(contents(folder / "set-aside").values()) == before


def test_a_study_on_the_toy_grammar_keeps_its_six_constructions(babylm, stored):
    pytest.importorskip("scipy")
    folder = stored("toy-study")
    rows = babylm("study", folder, "--seeds", 2, "--json").json()
    expected = [6.43164, 6.40606, 6.37552, 6.36398, 6.36176, 6.33474]
    assert losses(folder / "toy/seed-1") == pytest.approx(expected, abs=1e-4)
    parts = {row["subset"]: row["seeds"] for row in rows if row["subset"].startswith("age_")}
    assert list(parts.values()) == [2] * 6
