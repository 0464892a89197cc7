import math
from pathlib import Path

import pytest
from helpers import CPU, plain_surprisal, tiny_flags, values_of, write

import babylm as lab
from babylm.data import masking
from babylm.data.sequences import enclose
from babylm.runs.folder import Run


def test_new_utterances_are_measured_apart(babylm, tmp_path):
    path = write(tmp_path / "age_0.txt", "the dog .\n" * 39 + "a zebra ran .\n")
    babylm(
        "train", *tiny_flags(path, {"training.passes": 9, "next_token.share": 1}), "--run-dir", "r"
    )
    logged = Run(tmp_path / "r").metrics()[-1]
    assert logged["share_new"] == {"1": 0.25}
    assert logged["perplexity_new"]["1"] > 3 * logged["perplexity"]["1"]
    found = values_of(
        babylm("evaluate", "perplexity", "--run-dir", "r", "--stage", 1, "--json").json()
    )
    assert found["all", "share_new"] == 0.25 and found["short", "perplexity_new"] is None
    flags = ["--run-dir", "r", "--stage", 0, "--baseline", "bigram", "--json"]
    size = Run(tmp_path / "r").newest_checkpoint().tokenizer.size  # it has heard nothing yet
    assert babylm("evaluate", "perplexity", *flags).json()[0]["value"] == pytest.approx(size)


def test_with_masks_only_every_hidden_word_is_a_mask(babylm, tmp_path):
    path = write(tmp_path / "age_0.txt", "dog\n" * 2000)
    babylm("train", *tiny_flags(path, {"training.passes": 1}), "--run-dir", "r")
    trained = Run(tmp_path / "r").load(0, CPU)
    dog = trained.tokenizer.encode(["dog"])[0]
    assert len(dog) == 1
    expected = math.exp(plain_surprisal(trained.model, trained.tokenizer, dog, "pll"))
    command = ["evaluate", "perplexity", "--run-dir", "r", "--stage", 0, "--json"]
    usual, masks = (babylm(*command, *more).json()[0] for more in ([], ["--set=masks_only=true"]))
    assert masks["value"] == pytest.approx(expected, rel=1e-5)
    assert usual["value"] != pytest.approx(expected, rel=1e-4)


def test_a_masking_rule_changes_training_and_not_the_yardstick(babylm, corpus, monkeypatch):
    def first_tokens(sequences, tokenizer, settings, rng):
        ids, lengths = enclose(sequences, tokenizer)
        return masking.hide(ids, lengths, lengths.cumsum() - lengths + 1, tokenizer, settings, rng)

    def perplexities(name, rule):
        babylm(
            "train", *tiny_flags(corpus, {"masking.rule": rule}), "--run-dir", name, "--stage", 1
        )
        return [row["perplexity"] for row in Run(Path(name)).metrics() if "perplexity" in row]

    usual = perplexities("usual", "tokens")
    monkeypatch.setitem(masking.MASKING_RULES, "first", first_tokens)
    for rule in ("first", "words"):
        untrained, trained = perplexities(rule, rule)
        assert untrained == usual[0] and trained != usual[1]


def test_nats_per_word_of_new_utterances(babylm, tmp_path):
    path = write(tmp_path / "age_0.txt", "the dog ran .\n" * 19 + "a cat sat .\n")
    babylm("train", *tiny_flags(path, {"next_token.share": 1}))
    found = values_of(lab.load().evaluate("perplexity"))
    old, new = lab.load().surprisal(["the dog ran .", "a cat sat ."])
    assert found["all", "nats_per_word"] == pytest.approx((old + new) / 6, abs=1e-4)
    assert found["all", "nats_per_word_new"] == pytest.approx(new / 3, abs=1e-4)
