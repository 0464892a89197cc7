import pytest

import babylm as package


def test_a_notebook_gets_what_the_command_line_prints(run, babylm):
    model = package.load(run, stage=2, device="cpu")
    [printed] = babylm("evaluate", "score", "--stage", 2, "--set", "text=A dog.", "--json").json()
    assert model.score("A dog.")[0]["surprisal"] == printed["surprisal"]
    rows = babylm("evaluate", "pairs", "--stage", 2, "--limit", 4, "--json").json()
    assert model.evaluate("pairs", limit=4) == rows


def test_the_defaults_are_the_latest_run_and_its_last_stage(run):
    assert package.load().stage == 3
    assert package.load(run / "stage-1.pt").stage == 1
    with pytest.raises(package.UserError, match="it has 0, 1, 2, 3"):
        package.load(run, stage=5)
