import json
import shutil
import signal
from pathlib import Path

import pytest
import torch
from helpers import (
    SAMPLES,
    assert_same_run,
    before_each_step,
    contents,
    lab_flags,
    tiny_flags,
    write,
)

from babylm.evaluation import pairs
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import read_rows


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--corpus", "nowhere"], "Check the path"),
        (["--corpus", "latin.txt"], "latin.txt is not UTF-8"),
        (["--corpus", "empty.txt"], "no utterances"),
        (["--set", "training.pases=1"], "Did you mean training.passes?"),
        (["--recipe", "age-ordered"], "no network"),
        (["--recipe", "dmeo"], "Did you mean demo?"),
        (["--set", "training.accumulate=1000"], "a batch has only 64"),
        (["--set", "training.objectives=mine"], "does not define"),
        (["--set", "data.add_stage=2"], "would have no effect"),
        (["--stage", "x"], "whole number"),
        (["--stage", "7"], "from 0 to 6"),
        (["--run-dir", "runs/tiny"], "Add --resume"),
        (["--resume", "--run-dir", "runs/tyni"], "does not exist"),
        (["--init-from", "empty.txt"], "not a checkpoint"),
    ],
)
@pytest.mark.slow
def test_a_mistake_gets_a_short_message_and_touches_no_run(babylm, run, tmp_path, flags, cause):
    write(tmp_path / "latin.txt", "café".encode("latin-1"))
    write(tmp_path / "empty.txt", "")
    before = contents("runs")
    error = babylm("train", *flags, status=2).err.partition("Error: ")[2]
    assert cause in error and len(error.splitlines()) <= 2
    assert contents("runs") == before


def test_the_run_folder(unbroken):
    names = {path.name for path in unbroken.path.iterdir()}
    assert names >= {"config.json", "meta.json", "tokenizer.json", "metrics.jsonl", "stage-0.pt"}
    assert json.loads((unbroken.path / "config.json").read_text())["format_version"] == 3
    assert names >= {"text.npz", "code.zip"}
    assert "these" not in (unbroken.path / "meta.json").read_text()  # no transcript text


def test_a_dry_run_prints_the_plan_and_writes_nothing(babylm, corpus, tmp_path):
    printed = babylm("train", *tiny_flags(corpus), "--dry-run").out
    assert "masking.unchanged = 0.0" in printed
    assert printed.strip().splitlines()[-1].split()[-2:] == ["10", "2"]  # steps and warm-up
    assert not (tmp_path / "runs").exists()


def test_what_is_missing_is_said_at_the_start_and_training_goes_on(babylm):
    flags = tiny_flags(SAMPLES / "chat", {"training.quick_pairs": 5, "training.warmup": 1000})
    printed = babylm("train", *flags, "--resume").err.partition("Stage 0 is done")
    for said in (
        "Nothing to resume",
        "empty stages: 1, 4, 5, 6",
        "becomes 10%",
        "Could not load Zorro",
    ):
        assert said in printed[0]
    assert "Stage 3 is done" in printed[2]


def test_init_from_brings_weights_model_and_tokenizer(babylm, run, tmp_path):
    shutil.copy(run / "stage-2.pt", "alone.pt")
    flags = ["--corpus", SAMPLES / "chat", "--run-dir", "new", "--stage", 0]
    babylm("train", "--init-from", "alone.pt", *flags)
    source, new = (Checkpoint.load(tmp_path / name) for name in ("alone.pt", "new/stage-0.pt"))
    assert (new.config.model, new.tokenizer.json) == (source.config.model, source.tokenizer.json)
    assert all(torch.equal(source.weights[name], new.weights[name]) for name in new.weights)


def test_results_that_cannot_be_written_do_not_stop_training(babylm, corpus, tmp_path):
    write(tmp_path / "data-home/zorro/order.txt", "dog the .\nthe dog .\n")
    write(tmp_path / "r/results", "a file in the folder's place")
    flags = tiny_flags(corpus, {"training.quick_pairs": 1})
    assert "results are not saved" in babylm("train", *flags, "--run-dir", "r", "--stage", 1).err
    assert (tmp_path / "r/stage-1.pt").exists()


def test_a_full_gpu_is_told_about_accumulation(babylm, corpus, monkeypatch):
    def full(model, stage, step):
        raise torch.OutOfMemoryError

    before_each_step(monkeypatch, full)
    assert "training.accumulate=4" in babylm("train", *tiny_flags(corpus), status=2).err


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


def test_a_run_of_a_step_or_two_says_so(babylm, corpus):
    said = babylm("train", "--recipe=lab", "--corpus", corpus, "--dry-run").err
    assert (
        "is only 3 steps, on " in said
        and "--set training.batch_tokens=512 --set training.passes=10" in said
    )
