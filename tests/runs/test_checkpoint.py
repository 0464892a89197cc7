import os
import shutil
from pathlib import Path

import pytest
import torch
from helpers import SAMPLES

from babylm.messages import UserError
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run


def test_every_checkpoint_loads_with_weights_only(unbroken):
    paths = list(unbroken.path.rglob("*.pt"))
    assert len(paths) == 7
    assert {torch.load(path, weights_only=True)["format_version"] for path in paths} == {1}


def test_loading_runs_no_code(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    torch.save({"format_version": 1, "config": MakesAFolder()}, "a.pt")
    with pytest.raises(UserError, match="not a checkpoint of ours"):
        Checkpoint.load(tmp_path / "a.pt")
    assert not (tmp_path / "made").exists()


def test_a_later_format_asks_for_an_update(tmp_path):
    torch.save({"format_version": 2}, "a.pt")
    with pytest.raises(UserError, match="Update babylm"):
        Checkpoint.load(tmp_path / "a.pt")


@pytest.mark.slow
def test_a_stored_run_of_format_version_1_opens_and_resumes(babylm, tmp_path):
    """Never make this folder again: it stands for the runs that users already have."""
    run = Run(shutil.copytree(Path(__file__).parent / "version-1", tmp_path / "old"))
    stored = [row for row in run.metrics() if row["event"] != "stop"]
    [row] = babylm("evaluate", "score", "--run-dir=old", "--set", "text=The ball.", "--json").json()
    assert row["surprisal"] == pytest.approx(17.06316, abs=1e-4)
    babylm("train", "--resume", "--run-dir", "old", "--corpus", SAMPLES / "lines")
    assert run.stages() == [0, 2, 3]
    assert run.metrics()[: len(stored)] == stored
    assert run.metrics()[-1]["perplexity"]["3"] == pytest.approx(292.638, rel=1e-3)
    babylm("evaluate", "report", "--run-dir", "old", report=True)
    page = (run.path / "report.html").read_text(encoding="utf-8")
    assert "Table of pairs" in page and "Unverified" in page
