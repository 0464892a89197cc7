import shutil

import pytest
from helpers import values_of, write

from babylm.tables import read_csv


@pytest.mark.slow
def test_json_rows_follow_the_contract(babylm, run):
    rows = babylm("evaluate", "pairs", "--limit", 2, "--json").json()
    assert list(rows[0])[:6] == ["stage", "task", "subset", "metric", "value", "n"]
    overall = [row for row in rows if (row["subset"], row["metric"]) == ("all", "accuracy")]
    assert [(r["stage"], r["n"], r["limit"]) for r in overall] == [(n, 14, 2) for n in range(4)]


def test_several_runs_go_into_one_file(babylm, run, tmp_path):
    shutil.copytree(run, "other")
    flags = ["--run-dir", run, "other", "--stage", 1, "--limit", 1, "--out", "a.csv"]
    assert "stage 1" in babylm("evaluate", "pairs", *flags).out
    assert {row["run"] for row in read_csv(tmp_path / "a.csv")} == {str(run), "other"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["zoro"], "Did you mean zorro?"),
        (["pairs", "--stage", 9], "has no stage 9"),
        (["pairs", "--run-dir", "."], "not a run folder"),
        (["glue", "--set", "task=rte"], "Did you mean tasks?"),
        (["fill", "--set", "text=the dog"], "has no <mask>"),
        (["score", "--set", "text=caf\udce9"], "not UTF-8"),
        (["pairs", "--scoring", "causal"], "needs next-token training"),
        (["generate"], "needs next-token training"),
        (["attention", "--baseline", "trigram"], "Drop --baseline"),
        (["pairs", "--baseline", "bigram", "--scoring", "pll"], "Drop --scoring"),
        (["score"], "There is no text"),
    ],
)
def test_a_mistake_names_its_cause(babylm, run, arguments, cause):
    assert cause in babylm("evaluate", *arguments, status=2).err


def test_a_stage_file_works_alone(babylm, run):
    command = ["evaluate", "pairs", "--limit", 2, "--json"]
    alone = babylm(*command, "--model", shutil.copy(run / "stage-2.pt", "shared.pt"))
    whole = babylm(*command, "--stage", 2).json()  # This also counts what its text had.
    assert len(alone.json()) > 9 and values_of(alone.json()).items() <= values_of(whole).items()


def test_two_files_of_one_name_keep_their_own_results(babylm, run, tmp_path):
    for folder in "ab":
        pairs = write(tmp_path / folder / "pairs.txt", "dog the .\nthe dog .\n")
        babylm("evaluate", "pairs", "--stage", 1, "--data", pairs)
    names = {row["data"] for row in read_csv(run / "results/pairs.csv")}
    assert names == {"a/pairs.txt", "b/pairs.txt"}
