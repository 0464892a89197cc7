"""Kill a run 30 times at random moments. Does it end as an unbroken one does?"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import torch

from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run

SETTINGS = """model.dropout=0.1 word_order.enabled=true training.passes=1 training.log_every=5
    training.batch_size=32 training.quick_pairs=0 training.validation_limit=50
    training.save_every=0"""


def start(folder: Path) -> subprocess.Popen:
    command = [sys.executable, "-m", "babylm", "train", "--recipe", "demo", "--resume"]
    command += ["--device=cpu", f"--run-dir={folder}", *(f"--set={s}" for s in SETTINGS.split())]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for_a_save(trainer: subprocess.Popen, folder: Path) -> None:
    since = time.time()
    while trainer.poll() is None:
        time.sleep(0.005)
        with suppress(FileNotFoundError):
            if (folder / "last.pt").stat().st_mtime > since:
                return


with tempfile.TemporaryDirectory() as home:
    whole, broken = Path(home, "whole"), Path(home, "broken")
    rng, inside_a_save = random.Random(0), 0
    for kill in range(30):
        trainer = start(broken)
        for _ in range(rng.randint(1, 30)):  # counted in steps, to suit a machine of any speed
            wait_for_a_save(trainer, broken)
        time.sleep(rng.uniform(0, 0.1))
        while kill % 3 == 0 and trainer.poll() is None and not any(broken.glob(".*.pt.*.tmp")):
            pass  # a save is brief, so every third kill waits for one
        assert trainer.poll() is None, "the trainer failed, or finished before its last kill"
        trainer.kill()
        trainer.wait()
        inside_a_save += any(broken.glob(".*.tmp"))
    assert start(broken).wait() == start(whole).wait() == 0
    a, b = (Checkpoint.load(folder / "last.pt") for folder in (whole, broken))
    assert all(torch.equal(a.weights[name], b.weights[name]) for name in a.weights)
    assert Run(whole).metrics() == Run(broken).metrics()
    steps = [launch["step"] for launch in Run(broken).meta()["launches"]]
    assert steps[-1] > a.step / 3, "the kills reached too little of the run"
print(f"30 kills, {inside_a_save} inside a save, up to step {steps[-1]} of {a.step}.")
print("The weights and the logged losses equal the unbroken run's.")
