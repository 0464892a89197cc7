"""The manual's figures were measured with the recipes as they stand, so these are pinned."""

import re

import pytest
from helpers import ROOT

import babylm

SMALL = {
    "data.corpus": "synthetic",
    "data.train_words": 20_000,
    "data.vocab_size": 100,
    "training.negatives": 8,
    "training.batch_tokens": 128,
    "training.precision": "float32",
    "training.quick_pairs": 0,
    "training.validation_limit": 5,
}
PINNED = {"lab": (30.768, 54.942), "lab-large": (33.745, 60.258)}


@pytest.mark.slow
@pytest.mark.parametrize("recipe", PINNED)
def test_the_first_stage_gives_the_same_surprisals(recipe):
    model = babylm.train(recipe, settings=SMALL, stage=1, device="cpu")
    surprisals = model.surprisal(["look at these dogs .", "look at this wugs ."])
    assert list(surprisals) == pytest.approx(PINNED[recipe], rel=2e-3)


@pytest.mark.slow
def test_the_changelogs_settings_give_the_earlier_lab_large():
    [line] = re.findall(r"\| `lab-large` is narrower.*", (ROOT / "CHANGELOG.md").read_text("utf-8"))
    earlier = dict(re.findall(r"--set ([\w.]+)=([\d.]+)", line))
    model = babylm.train("lab-large", settings=SMALL | earlier, stage=1, device="cpu")
    surprisals = model.surprisal(["look at these dogs .", "look at this wugs ."])
    assert list(surprisals) == pytest.approx((39.69, 66.577), rel=2e-3)
