import math

import numpy as np
import pytest
from helpers import SENTENCES, stems_tokenizer, tiny_model

import babylm as package
from babylm.evaluation.fill import next_words
from babylm.evaluation.learner import Scorer
from babylm.evaluation.texts import score_texts
from babylm.messages import UserError


@pytest.fixture(scope="module")
def model(gpt):
    return package.load(gpt, device="cpu")


@pytest.mark.parametrize("text", ["", "the", "i see these", "the dog is big ."])
def test_a_next_words_probability_is_that_of_its_surprisal(model, text):
    for row in model.next_words(text, top=6):
        whole = text if row["word"] == "</s>" else f"{text} {row['word']}"
        words = model.score(whole, as_typed=True)[0]["words"]
        assert words[len(text.split())]["word"] == row["word"]
        nats = words[len(text.split())]["surprisal"]
        assert row["probability"] == pytest.approx(math.exp(-nats), rel=1e-4)


def test_the_search_finds_the_likeliest_of_all_the_words_that_were_heard(model):
    words = list(model.heard_words())
    scored = model.score([f"i see these {word}" for word in words], as_typed=True)
    by_nats = np.argsort([row["words"][3]["surprisal"] for row in scored])
    found = [row["word"] for row in model.next_words("I see these", top=4)]
    assert found == [words[n] for n in by_nats[:4]]


def test_a_word_of_two_tokens_is_found_whole():
    tokenizer = stems_tokenizer(SENTENCES)
    trained = tiny_model(tokenizer, {"next_token.share": 1, "model.init_std": 0.01})
    [[dog, s]] = tokenizer.encode(["dogs"])
    trained.model.word_head.bias.data[[dog, s]] = 12.0  # Any token is `dog` or `s`, by halves.
    first, second = next_words(trained, "the", top=2)
    assert (first["word"], second["word"]) == ("dog", "dogs")
    assert [first["probability"], second["probability"]] == pytest.approx([0.5, 0.25], abs=0.02)
    [row] = score_texts(Scorer(trained, "causal"), ["the dogs"])
    assert second["probability"] == pytest.approx(math.exp(-row["words"][1]["surprisal"]), rel=1e-4)


def test_fill_takes_a_next_token_model_if_the_mask_comes_last(babylm, gpt, model):
    fill = ["evaluate", "fill", "--run-dir", gpt, "--json", "--set"]
    rows = babylm(*fill, "text=i see these <mask> ").json()
    assert [{key: row[key] for key in ("word", "probability")} for row in rows] == model.next_words(
        "i see these"
    )
    for text in ("the <mask> is big .", "the <mask> <mask>", "the dog <mask> ."):
        assert "Put it last" in babylm(*fill, f"text={text}", status=2).err


def test_what_cannot_be_continued_is_refused(model, run):
    with pytest.raises(UserError, match="needs next-token training"):
        package.load(run).next_words("the")
    with pytest.raises(UserError, match="Shorten it"):
        model.next_words("dog " * 126)
    with pytest.raises(UserError, match="top is 0"):
        model.next_words("the", top=0)
