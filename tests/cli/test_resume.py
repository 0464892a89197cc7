"""However a run is stopped, it ends with an unbroken run's weights, bit for bit."""

import errno
import os
import shutil
import signal
import time
from pathlib import Path

import pytest
from helpers import (
    MODERN,
    ROOT,
    assert_same_run,
    before_each_step,
    contents,
    lab_flags,
    launch,
    settings,
    tiny_flags,
    write,
)

import babylm as package
from babylm.runs.folder import Run


@pytest.fixture
def stopped(babylm, unbroken, tmp_path):
    """In mid-stage 2, with an earlier save in the same stage."""
    babylm("train", *unbroken.flags, "--run-dir", "r", "--max-steps", 12)
    babylm("train", "--resume", "--run-dir", "r", "--max-steps", 4)
    return tmp_path / "r"


@pytest.mark.slow
def test_after_max_steps_a_stage_boundary_and_a_move(babylm, unbroken, stopped):
    assert Run(stopped).metrics()[-1]["step"] == 16
    shutil.move(stopped, "runs/moved")
    babylm("train", "--resume", "--stage", 2)
    assert "moved" in babylm("train", "--stage", 3, "--resume").err
    assert_same_run("runs/moved", unbroken.path)
    assert "already done" in babylm("train", "--stage", 3, "--resume").err


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.slow
def test_with_muon_and_one_schedule(babylm, corpus, precision):
    changes = {"training.optimizer": "muon", "training.restart": False}
    flags = tiny_flags(corpus, MODERN | changes | {"training.precision": precision})
    babylm("train", *flags, "--run-dir", "whole", "--stage", 2)
    for stop in (["--max-steps", 4], ["--stage", 1], ["--stage", 2]):
        babylm("train", *flags, "--run-dir", "r", "--resume", *stop)
    assert_same_run("r", "whole")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_after_a_signal(babylm, unbroken, monkeypatch, tmp_path, number):
    def interrupt(model, stage, step):
        if step == 4:
            signal.raise_signal(number)

    with monkeypatch.context() as patch:
        before_each_step(patch, interrupt)
        babylm("train", *unbroken.flags, "--run-dir", "r", status=128 + number)
    assert Run(tmp_path / "r").newest_checkpoint().step == 5
    babylm("train", "--resume", "--run-dir", "r")
    assert_same_run("r", unbroken.path)


@pytest.mark.slow
def test_a_second_trainer_is_refused_and_a_killed_one_leaves_no_lock(babylm, corpus, tmp_path):
    flags = tiny_flags(corpus, {"training.passes": 4, "training.save_every": 0})
    hang_inside_the_ninth_save = """if True:
        import os, pathlib, sys, time
        from babylm.runs.checkpoint import Checkpoint
        from babylm.cli.main import main
        save = Checkpoint.save
        def hanging_save(self, *arguments, **options):
            if self.step == 9:
                os.fsync = lambda file: (pathlib.Path("hung").touch(), time.sleep(100))
            save(self, *arguments, **options)
        Checkpoint.save = hanging_save
        main(sys.argv[1:])
    """
    trainer = launch(
        "-c", hang_inside_the_ninth_save, "train", *flags, "--run-dir=r", "--device=cpu"
    )
    try:
        while not (tmp_path / "hung").exists():
            assert trainer.poll() is None, trainer.stdout.read()
            time.sleep(0.05)
        assert "Another trainer" in babylm("train", "--resume", "--run-dir", "r", status=2).err
    finally:
        trainer.kill()
        trainer.communicate()
    babylm("train", "--resume", "--run-dir", "r", "--stage", 1)
    babylm("train", *flags, "--run-dir", "whole", "--stage", 1)
    assert_same_run("r", "whole")
    assert not list(tmp_path.glob("r/.*.tmp"))


@pytest.mark.parametrize("damage", ["cut", "missing", "flipped", "both"])
@pytest.mark.slow
def test_a_damaged_checkpoint_costs_only_steps(babylm, unbroken, stopped, damage):
    saved = (stopped / "last.pt").read_bytes()
    write(stopped / "last.pt", saved[: len(saved) // 2])
    if damage == "missing":
        (stopped / "last.pt").unlink()
    elif damage == "flipped":
        write(stopped / "last.pt", saved[:50_000] + bytes(500) + saved[50_500:])
    elif damage == "both":
        for name in ("last-previous.pt", "metrics.jsonl", "config.json", "meta.json"):
            write(stopped / name, '{"sta')
    assert "Using the previous checkpoint" in babylm("train", "--resume", "--run-dir", "r").err
    assert_same_run(stopped, unbroken.path)


@pytest.mark.slow
def test_a_full_disk_costs_only_steps(babylm, unbroken, stopped, monkeypatch):
    def full(descriptor):
        if os.fstat(descriptor).st_size > 50_000:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        warned = babylm("train", "--resume", "--run-dir", "r", "--max-steps", 1, status=2)
        assert "The previous checkpoint stays" in warned.err and "Saved" not in warned.out
        assert "Make room" in babylm("train", "--resume", "--run-dir", "r", status=2).err
    babylm("train", "--resume", "--run-dir", "r")
    assert_same_run(stopped, unbroken.path)


def test_a_change_to_the_experiment_is_refused_by_name(babylm, corpus, stopped, tmp_path):
    edited = write(tmp_path / "speech.csv", corpus.read_text().replace("dog", "cat"))
    before = contents(stopped)
    for change, cause in [
        (["--set", "masking.rate=0.3"], "masking.rate was 0.15 and is now 0.3"),
        (["--seed", 1], "seed was 0"),
        (["--corpus", edited], "differs from the one that the run trained on"),
        (
            ["--tokenizer", ROOT / "tests/upgrade/stored/first-run/tokenizer.json"],
            "data.tokenizer was",
        ),
    ]:
        assert cause in babylm("train", "--resume", "--run-dir", "r", *change, status=2).err
    assert contents(stopped) == before


def test_the_corpus_and_the_precision_may_change(babylm, corpus, stopped):
    moved = shutil.copy(corpus, corpus.name)
    flags = ["--corpus", moved, "--set", "training.precision=bfloat16", "--max-steps", 1]
    assert "now uses cpu" in babylm("train", "--resume", "--run-dir", "r", *flags).err
    assert Run(stopped).meta()["launches"][-1]["precision"] == "bfloat16"


def test_the_newest_stage_file_is_restored(babylm, run):
    command = ["evaluate", "pairs", "--limit", 1, "--json"]
    before = babylm(*command).json()
    write(run / "stage-3.pt", "torn")
    assert "--resume` restores it" in babylm(*command, status=2).err
    babylm("train", "--resume")
    assert babylm(*command).json() == before


def test_with_every_checkpoint_gone_it_does_not_start_over(babylm, stopped):
    for path in stopped.glob("*.pt"):
        path.unlink()
    before = contents(stopped)
    assert (
        "all its .pt files are gone" in babylm("train", "--resume", "--run-dir", "r", status=2).err
    )
    assert contents(stopped) == before


@pytest.mark.slow
def test_with_averaged_weights_a_sampled_softmax_and_a_hybrid(babylm, corpus):
    changes = {"training.average_steps": 4, "training.negatives": 20, "next_token.share": 0.3}
    flags = tiny_flags(corpus, changes | {"training.restart": False, "training.decay": False})
    babylm("train", *flags, "--run-dir", "whole")
    for stop in (["--max-steps", 9], ["--stage", 1], ["--max-steps", 7], []):
        babylm("train", *flags, "--run-dir", "r", "--resume", *stop)
    assert_same_run("r", "whole")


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
    rows = babylm(
        "evaluate", "pairs", "--limit", 5, "--json", "--run-dir", "r", "--baseline", "trigram"
    ).json()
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
