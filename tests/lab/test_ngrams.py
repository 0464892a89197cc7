import math
from collections import Counter

import numpy as np
import pytest
from helpers import values_of

import babylm as package
from babylm.lab.ngrams import NGram

HEARD = ["the dog is big .", "the cat is big .", "a dog .", "the dog is happy .", "dog"]


def kneser_ney(grams, gram, size):
    """The formula, from a list with an entry for each count."""
    if not gram:
        return 1 / size
    lower = kneser_ney([g[1:] for g in set(grams)], gram[1:], size)
    after = Counter(g[-1] for g in grams if g[:-1] == gram[:-1])
    total = after.total()
    return (max(after[gram[-1]] - 0.75, 0) + 0.75 * len(after) * lower) / total if total else lower


@pytest.mark.parametrize("order", [1, 2, 3])
def test_surprisals_equal_the_formula(tokenizer, order):
    def grams_of(text):
        ids = [*[tokenizer.bos] * (order - 1), *tokenizer.encode([text])[0].tolist(), tokenizer.eos]
        return list(zip(*(ids[n:] for n in range(order)), strict=False))

    texts, grams = (
        ["the dog is big .", "a cat is zigzag", ""],
        [g for t in HEARD for g in grams_of(t)],
    )
    expected = [
        -sum(math.log(kneser_ney(grams, g, tokenizer.size)) for g in grams_of(t)) for t in texts
    ]
    assert NGram(order, tokenizer.encode(HEARD), tokenizer).surprisal(texts) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("order", [1, 2, 3])
@pytest.mark.parametrize("heard", [HEARD, []])
def test_each_distribution_sums_to_1(tokenizer, order, heard):
    model = NGram(order, tokenizer.encode(heard), tokenizer)
    for before in ("", "the", "the dog", "a cat is", "zigzag"):
        assert model.distribution(tokenizer.encode([before])[0]).sum() == pytest.approx(1)
    ids = [*tokenizer.encode(["the dog is"])[0], tokenizer.eos]
    chain = [model.distribution(ids[:n])[token] for n, token in enumerate(ids)]
    assert model.surprisal(["the dog is"]) == pytest.approx([-np.log(chain).sum()])


def test_a_baseline_knows_only_what_the_run_had_heard(babylm, run):
    rows = babylm("evaluate", "pairs", "--baseline", "trigram", "--limit", 40, "--json").json()
    assert {row["baseline"] for row in rows} == {"trigram"}
    by_stage = [values_of(r for r in rows if r["stage"] == n) for n in (1, 2)]
    verbs = [found["age_2-subject_verb", "accuracy"] for found in by_stage]
    assert (
        by_stage[0]["age_1-demonstrative", "accuracy"] > 0.8 and verbs[0] == 0.5 < 0.65 < verbs[1]
    )
    own = package.evaluate(package.load(run, 2).baseline("trigram"), "pairs", limit=40)
    assert values_of(own)["all", "accuracy"] == by_stage[1]["all", "accuracy"]
