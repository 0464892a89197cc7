"""A new entry in a registry goes through the parser, training, a study and the report."""

from pathlib import Path

import numpy as np
import pytest
from helpers import settings, tiny_flags, write

from babylm.data.corpus import FORMATS
from babylm.data.masking import MASKING_RULES
from babylm.data.stages import ORDERS, Order
from babylm.data.steps import STEPS
from babylm.data.swaps import CORRUPTIONS
from babylm.data.transforms import TRANSFORMS
from babylm.evaluation.request import BASELINES
from babylm.evaluation.scoring import QUESTIONS
from babylm.evaluation.tasks import TASKS
from babylm.lab.ngrams import ngram_for
from babylm.model.registry import MODELS
from babylm.recipes import RECIPES
from babylm.runs.results import Result
from babylm.training.objectives import MaskedWords
from babylm.training.registry import OPTIONAL

pytestmark = pytest.mark.slow


def long_first(utterances, tokenizer, rng):
    return Order(np.argsort(-utterances.text.lengths))


def one_score(request):
    for subject in request.subjects():
        result = Result("mine", subject.stage, subject.method)
        result.add("all", "nats", subject.learner.surprisal(["the dog ."])[0], 1)
        yield result


def without_the_last(utterances, context):
    return utterances.take(np.arange(len(utterances) - 1))


# The registry, a new entry for it, and the flags that choose that entry in training and in tests
ENTRIES = {
    "order": (ORDERS, long_first, ["--set", "data.order=mine"], []),
    "masking": (MASKING_RULES, MASKING_RULES["words"], ["--set", "masking.rule=mine"], []),
    "transform": (
        TRANSFORMS,
        lambda words, rng: sorted(words),
        ["--set", "data.transform=mine"],
        [],
    ),
    "corruption": (
        CORRUPTIONS,
        lambda text, rng, rate: f"dog {text}",
        settings(
            {"word_order.enabled": True, "word_order.layer": 1, "word_order.corruption": "mine"}
        ),
        [],
    ),
    "model": (MODELS, MODELS["transformer"], ["--set", "model.kind=mine"], []),
    "objective": (OPTIONAL, MaskedWords, ["--set", "training.objectives=mine"], []),
    "recipe": (RECIPES, RECIPES["age-ordered"], ["--recipe", "mine"], []),
    "format": (FORMATS, (FORMATS["table"][0], (".mine",)), ["--set", "data.format=mine"], []),
    "step": (STEPS, without_the_last, [], []),
    "scoring": (QUESTIONS, QUESTIONS["pll"], [], ["--scoring", "mine"]),
    "task": (TASKS, one_score, [], []),
    "baseline": (BASELINES, lambda heard, trained: ngram_for(4, heard, trained), [], []),
}


@pytest.mark.parametrize("kind", ENTRIES)
def test_a_new_entry_needs_no_other_edit(babylm, corpus, monkeypatch, kind):
    pytest.importorskip("scipy")
    pytest.importorskip("matplotlib")
    registry, entry, in_training, in_tests = ENTRIES[kind]
    calls = []

    def spy(*given):
        calls.append(given)
        return (entry[0] if kind == "format" else entry)(*given)

    monkeypatch.setitem(registry, "mine", (spy, entry[1]) if kind == "format" else spy)
    if kind == "format":
        corpus = write(Path("speech.mine"), corpus.read_text())
    flags = [*tiny_flags(corpus, {"training.passes": 1}), *in_training]
    task, tested = "mine" if kind == "task" else "pairs", ["--limit", 2, *in_tests]

    babylm("train", *flags, *["--order", "mine"] * (kind == "order"), "--run-dir", "r")
    babylm(
        "evaluate", task, "--run-dir", "r", *tested, *["--baseline", "mine"] * (kind == "baseline")
    )
    babylm("evaluate", "report", "--run-dir", "r", report=True)
    assert calls and f"Table of {task}" in Path("r/report.html").read_text(encoding="utf-8")

    calls.clear()
    study = ["--condition", "only", "--seeds", 1, "--task", task, *tested]
    babylm("study", "s", *flags, *study, report=True)
    assert "only" in Path("s/report.html").read_text(encoding="utf-8")
    assert calls or kind == "baseline"  # A study has no flag for a baseline.
