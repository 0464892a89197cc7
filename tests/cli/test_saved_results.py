"""A result is tied to its weights and its data, is reused, and is never lost."""

import sys

import pytest
import torch
from helpers import ROOT, SAMPLES, launch, tiny_flags, write

from babylm.evaluation import pairs
from babylm.evaluation.tasks import TASKS
from babylm.report.groups import current_results
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Result, read_rows

PAIRS = ["evaluate", "pairs", "--limit", 2, "--json"]
GLUE = ["evaluate", "glue", "--data", SAMPLES / "glue", "--set", "tasks=sst2", "--json"]


def edit_weights(path, change):
    checkpoint = Checkpoint.load(path)
    change(checkpoint.weights["word_head.bias"])
    checkpoint.save(path)


def test_a_finished_result_is_reused_and_says_so(babylm, run, monkeypatch):
    first = babylm(*PAIRS)
    assert "reused" not in first.err + babylm(*PAIRS, "--again").err
    monkeypatch.setattr(pairs, "score_suite", lambda *arguments: pytest.fail("computed again"))
    again = babylm(*PAIRS)
    assert "reused (stage 0, 1, 2, 3)" in again.err and again.out == first.out


def test_a_deleted_file_is_made_again(babylm, run):
    babylm(*PAIRS)
    (run / "results/pairs.csv").unlink()
    assert "reused" not in babylm(*PAIRS).err and read_rows(run / "results", "pairs")


@pytest.mark.parametrize("command", [PAIRS, GLUE])
def test_a_result_from_other_weights_is_neither_served_nor_drawn(babylm, run, command):
    before = babylm(*command).json()
    edit_weights(run / "stage-3.pt", lambda bias: bias.add_(1))
    assert 3 not in {row["stage"] for row in current_results(Run(run)).get(command[1], [])}
    assert babylm(*command).json()[-1]["weights"] != before[-1]["weights"]
    edit_weights(run / "stage-3.pt", lambda bias: bias.fill_(torch.nan))
    assert "not finite" in babylm(*command, status=2).err


def test_a_new_model_in_an_emptied_folder_does_not_inherit_results(babylm, run, corpus):
    babylm(*PAIRS)
    for path in run.glob("*.*"):
        path.unlink()
    assert (
        "from another model"
        in babylm("train", *tiny_flags(corpus), "--run-dir", run, "--stage", 0).err
    )
    assert not current_results(Run(run)) and (run / "results-earlier-1/pairs.csv").exists()


def test_files_of_one_name_stay_apart_and_an_edit_replaces(babylm, run, tmp_path):
    for who, text in (("alice", "a\nb\n"), ("bob", "c\nd\n"), ("alice", "e\nf\n" * 2)):
        babylm(*PAIRS, "--stage", 1, "--data", write(tmp_path / who / "tests/p.txt", text))
    rows = [row for row in read_rows(run / "results", "pairs") if row["subset"] == "p"]
    assert [(row["data"], row["n"]) for row in rows] == [("bob/tests/p.txt", 1), ("tests/p.txt", 2)]


def test_an_evaluation_that_is_stopped_keeps_its_finished_stages(babylm, run, monkeypatch):
    score, calls = pairs.score_suite, iter([True, True, False])
    with monkeypatch.context() as patch:
        patch.setattr(
            pairs,
            "score_suite",
            lambda *arguments: score(*arguments) if next(calls) else sys.exit(),
        )
        with pytest.raises(SystemExit):
            babylm(*PAIRS)
    assert "reused (stage 0, 1)" in babylm(*PAIRS).err


def test_a_file_with_semicolons_keeps_its_rows_and_an_unreadable_one_its_bytes(babylm, run):
    path, count = run / "results/pairs.csv", len(babylm(*PAIRS, "--stage", 1).json())
    write(path, path.read_text().replace(",", ";").replace("0.", "0,").rstrip())
    babylm(*PAIRS, "--stage", 2)
    assert len(read_rows(path.parent, "pairs")) == 2 * count
    saved = write(path, path.read_text().encode("utf-16")).read_bytes()
    printed = babylm(*PAIRS, "--stage", 3, status=2)
    assert "left as it is" in printed.err and printed.json() and path.read_bytes() == saved


@pytest.mark.skipif(sys.platform != "linux", reason="it forks, to start eight processes quickly")
def test_eight_processes_lose_nothing_though_some_are_killed(tmp_path):
    script = """if True:
        import os, pathlib
        from babylm.runs.results import Result, save_rows
        for writer in range(8):
            if not os.fork():
                for stage in range(15):
                    if (writer % 4, stage) == (0, 9):  # with the lock held, and a file half written
                        os.fsync = lambda file: os.kill(os.getpid(), 9)
                    result = Result("t", stage, {"writer": writer})
                    result.add("all", "accuracy", 1.0, 1)
                    save_rows(pathlib.Path("results"), "t", result.rows)
                os._exit(0)
        print(sorted(os.wait()[1] for _ in range(8)))
    """
    assert launch("-c", script).communicate(timeout=100)[0].strip() == str([0] * 6 + [9] * 2)
    assert len(read_rows(tmp_path / "results", "t")) == 6 * 15 + 2 * 9


def test_the_work_goes_on_when_the_output_is_closed(run, tmp_path):
    texts = write(tmp_path / "texts.txt", "the dog .\n" * 3)
    process = launch(
        ROOT / "evaluate.py", "score", "--data", texts, "--out", "x.csv", "--device=cpu"
    )
    process.stdout.close()
    assert process.wait(100) == 0 and len((tmp_path / "x.csv").read_text().splitlines()) == 4


def test_a_deleted_file_of_items_is_made_again(babylm, run):
    babylm(*PAIRS, "--stage", 1)
    [items] = (run / "results/pairs").iterdir()
    items.unlink()
    assert "reused" not in babylm(*PAIRS, "--stage", 1).err and items.exists()


def test_another_limit_or_scoring_stands_beside_the_old_result(babylm, run):
    for flags in ([], ["--limit", 3], ["--scoring", "holistic"]):
        babylm(*PAIRS, "--stage", 1, *flags)
    methods = {(row["limit"], row["scoring"]) for row in read_rows(run / "results", "pairs")}
    assert methods == {(2, "pll"), (3, "pll"), (2, "holistic")}
    assert "reused" in babylm(*PAIRS, "--stage", 1).err


def test_a_task_of_ones_own_is_always_computed(babylm, run, monkeypatch, tmp_path):
    def counting(request):
        result = Result("counting", request.stages[0])
        result.add("all", "letters", len((tmp_path / "secret.txt").read_text()), 1)
        yield result

    monkeypatch.setitem(TASKS, "counting", counting)
    for text in ("ab", "abc"):
        write(tmp_path / "secret.txt", text)
        assert babylm("evaluate", "counting", "--stage", 1, "--json").json()[0]["value"] == len(
            text
        )
