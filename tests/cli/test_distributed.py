"""Accumulation and two processes give one process's update."""

import socket

import pytest
import torch
from helpers import ROOT, launch, tiny_flags

from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run

# An odd batch, so the pieces differ in their numbers of sentences and of masked tokens.
EXACT = {"model.dropout": 0, "word_order.enabled": True, "training.batch_size": 7}
EXACT |= {"training.learning_rate": 1e-4, "training.clip": 1e6}


def assert_same_update(first, second):
    a, b = (Checkpoint.load(folder / "last.pt") for folder in (first, second))
    torch.testing.assert_close(a.weights, b.weights, atol=1e-5, rtol=0)
    # Adam hides the gradient's scale from the weights, so compare its averages as well.
    states = [checkpoint.optimizer["optimizers"][0]["state"] for checkpoint in (a, b)]
    torch.testing.assert_close(*states, atol=1e-6, rtol=1e-4)


@pytest.mark.parametrize("pieces", [3, 9])
@pytest.mark.slow
def test_accumulation(babylm, corpus, tmp_path, pieces):
    for name, count in (("whole", 1), ("pieces", pieces)):
        flags = tiny_flags(corpus, EXACT | {"training.accumulate": count})
        babylm("train", *flags, "--run-dir", name, "--max-steps", 4)
    assert_same_update(tmp_path / "whole", tmp_path / "pieces")


@pytest.mark.slow
def test_a_run_moves_from_one_process_to_two_and_back(babylm, corpus, tmp_path, monkeypatch):
    flags = [*tiny_flags(corpus, EXACT), "--resume", "--device", "cpu"]
    babylm("train", *flags, "--run-dir", "one", "--max-steps", 7)
    babylm("train", *flags, "--run-dir", "two", "--max-steps", 2)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": 2, "USE_LIBUV": 0}
    workers = []
    with monkeypatch.context() as patch:  # what torchrun does, without its own slow start
        for rank in (0, 1):
            for name, value in (place | {"RANK": rank}).items():
                patch.setenv(name, str(value))
            workers.append(launch(ROOT / "train.py", *flags, "--run-dir", "two", "--max-steps", 3))
    outputs = [worker.communicate(timeout=120)[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], outputs
    babylm("train", *flags, "--run-dir", "two", "--max-steps", 2)
    assert_same_update(tmp_path / "one", tmp_path / "two")
    run = Run(tmp_path / "two")
    assert [launched["processes"] for launched in run.meta()["launches"]] == [1, 2, 1]
    assert [row["step"] for row in run.metrics() if row["event"] == "train"] == [3, 6]
