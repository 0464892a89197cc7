import shutil
from pathlib import Path

import pytest
from helpers import SAMPLES, real, write

from babylm.evaluation import glue
from babylm.evaluation.glue import TASKS, read_glue
from babylm.runs.results import read_rows


def test_the_real_files_lose_no_row():
    counts = {"cola": 1043, "sst2": 872, "mrpc": 408, "qnli": 5463, "rte": 277, "wnli": 71}
    assert {name: len(read_glue(real("glue"), TASKS[name], "dev")) for name in counts} == counts
    assert len(read_glue(real("glue"), TASKS["mrpc"], "train")) == 3668


def test_finished_cells_are_kept(babylm, run, monkeypatch):
    command = ["evaluate", "glue", "--data", SAMPLES / "glue", "--set", "tasks=sst2", "--json"]
    first = babylm(*command)
    values = {row["metric"]: row["value"] for row in first.json() if row["subset"] == "sst2"}
    assert (values["majority"], values["constant"], values["train_rows"]) == (0.5, 1, 4)
    assert "1 of 1 cells are still to do: about" in first.err
    assert "the same label" in first.err
    said = babylm(*command, "--stage", "all").err
    assert "3 of 3 cells" in said and "reused (stage 3)" in said
    monkeypatch.setattr(glue, "finetune", lambda *arguments: pytest.fail("fine-tuned again"))
    assert babylm(*command).json() == first.json()


def test_a_score_on_edited_files_replaces_the_stale_one(babylm, run):
    folder = shutil.copytree(SAMPLES / "glue", "mine")
    command = ["evaluate", "glue", "--data", folder, "--set", "tasks=sst2"]
    babylm(*command)
    write(Path(folder, "SST-2/dev.tsv"), "sentence\tlabel\na\t1\nb\t1\nc\t1\n")
    babylm(*command)
    rows = [row for row in read_rows(run / "results", "glue") if row["metric"] == "majority"]
    found = [(row["subset"], row["value"], row.get("mean_of", "")) for row in rows]
    assert found == [("sst2", 1, ""), ("all", 1, "sst2")]
