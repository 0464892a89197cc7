"""A next-token model: what it can do, and what it says that it cannot."""

from collections import Counter

import numpy as np
import pytest
from helpers import SAMPLES, tiny_model

import babylm as package
from babylm.data.tokens import word_id
from babylm.messages import UserError


@pytest.mark.slow
def test_babble_turns_into_sentences(babylm, gpt):
    rows = babylm(
        "evaluate", "generate", "--run-dir", gpt, "--stage", "all", "--set", "count=20", "--json"
    ).json()
    assert [list(row) for row in rows] == [["stage", "text"]] * 80
    whole = Counter(r["stage"] for r in rows if r["text"].endswith(" .") and len(r["text"]) < 60)
    assert whole[0] == 0 and whole[3] > 14


def test_a_prompt_and_a_seed(gpt):
    model = package.load(gpt, device="cpu")
    texts = model.generate("Look the", count=5, seed=1)
    assert len(texts) == 5 and all(text.startswith("look the") for text in texts)
    assert texts == model.generate("look the", count=5, seed=1) != model.generate("look the", 5, 2)
    assert len(set(model.generate(count=3, temperature=0))) == 1


@pytest.mark.parametrize(("temperature", "share"), [(1, 0.75), (0.5, 0.9)])
def test_tokens_are_drawn_by_their_probability(tokenizer, temperature, share):
    model = package.LanguageModel(**vars(tiny_model(tokenizer, {"next_token.share": 1})))
    model.model.encoder.tokens.weight.data.zero_()
    bias = model.model.word_head.bias.data.fill_(-99)
    bias[tokenizer.eos], bias[word_id(tokenizer, "dog")], bias[tokenizer.mask] = np.log(3), 0, 9
    texts = model.generate(count=2000, temperature=temperature)
    assert texts.count("") / 2000 == pytest.approx(share, abs=0.025)
    assert set(" ".join(texts).split()) == {"dog"}


@pytest.mark.parametrize(
    "task",
    [
        ["function-words"],
        ["pairs", "--scoring=pll"],
    ],
)
def test_what_needs_masks_says_so(babylm, gpt, task):
    assert "needs a masked model" in babylm("evaluate", *task, "--run-dir", gpt, status=2).err


def test_the_other_tasks_read_it_from_left_to_right(babylm, gpt):
    model = package.load(gpt, device="cpu")
    assert model.evaluate("pairs", limit=2)[0]["scoring"] == "causal"
    assert [word["word"] for word in model.score("a dog .")[0]["words"]] == [
        "a",
        "dog",
        ".",
        "</s>",
    ]
    assert not np.triu(model.attention("the dog is big .")[1], 1).any()
    assert model.evaluate("word-order", lengths=5)[0]["scoring"] == "causal"
    assert model.evaluate("glue", data=SAMPLES / "glue", tasks="sst2", epochs=1)[0]["n"] == 2


@pytest.mark.parametrize(
    ("share", "random", "scoring"), [(0.4, 0, "pll"), (0.4, 0.1, "pll"), (0, 0, "holistic")]
)
def test_a_hybrid_that_only_fills_masks_is_not_scored_without_them(
    tokenizer, share, random, scoring
):
    trained = tiny_model(tokenizer, {"next_token.share": share, "masking.random": random})
    model = package.LanguageModel(**vars(trained))
    assert model.evaluate("zorro", data=SAMPLES / "pairs.csv")[0]["scoring"] == scoring
    if share and not random:
        with pytest.raises(UserError, match="answers with the next one"):
            model.score("a dog .", scoring="holistic")
