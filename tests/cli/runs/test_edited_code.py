"""What becomes of a run, a study and their results when the code is changed."""

from pathlib import Path

import pytest
from helpers import contents, tiny_flags, write

import babylm as package
from babylm.data.corpus import FORMATS
from babylm.data.transcript import Transcript
from babylm.evaluation import scoring
from babylm.model import transformer
from babylm.runs.folder import Run
from babylm.runs.results import read_rows
from babylm.tables import read_csv

PAIRS = ["evaluate", "pairs", "--limit", 5, "--json"]


def negate_attention(patch):
    formula = transformer.manual_attention
    patch.setattr(transformer, "manual_attention", lambda q, *rest: formula(-q, *rest))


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
    assert len(read_csv(Path("s/items.csv"))) == 7 * 5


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
