import numpy as np
import pytest
from helpers import CPU, plain_surprisal, small_tokenizer, tiny_model

from babylm.data.tokens import word_id
from babylm.evaluation.scoring import (
    QUESTIONS,
    credit,
    pair_accuracy,
    text_surprisals,
    token_surprisals,
)
from babylm.model.batch import make_batch

TEXTS = ["the zigzag dog .", "hi", "the zigzag dog .", "the zigzag cat .", "look " * 40]


@pytest.fixture
def tokenizer():
    return small_tokenizer()


@pytest.mark.parametrize("scoring", QUESTIONS)
def test_the_scorer_equals_one_pass_for_each_token(tokenizer, scoring):
    trained = tiny_model(tokenizer, {"next_token.share": 0.5})
    assert word_id(tokenizer, "zigzag") is None  # so pll-word differs from pll
    expected = [
        plain_surprisal(trained.model, tokenizer, tokenizer.encode([t])[0], scoring) for t in TEXTS
    ]
    assert text_surprisals(
        trained.model, tokenizer, tokenizer.encode(TEXTS), scoring
    ) == pytest.approx(expected, abs=2e-4)


def test_the_plain_scorer_on_one_word_of_two_tokens(tokenizer):
    model, s, mask, end = tiny_model(tokenizer).model, tokenizer.bos, tokenizer.mask, tokenizer.eos
    a, b = tokenizer.encode(["dogz"])[0]

    def cost(shown, place, token):
        batch = make_batch(
            np.array(shown), np.array([len(shown)]), np.array([place]), CPU, shown[-1] != end
        )
        return -model(batch).log_softmax(-1)[0, token].item()

    expected = {
        "holistic": sum(cost([s, a, b, end], *pair) for pair in enumerate([s, a, b, end])),
        "pll": cost([s, mask, b, end], 1, a) + cost([s, a, mask, end], 2, b),
        "pll-word": cost([s, mask, mask, end], 1, a) + cost([s, a, mask, end], 2, b),
        "causal": cost([s], 0, a) + cost([s, a], 1, b) + cost([s, a, b], 2, end),
    }
    found = {name: plain_surprisal(model, tokenizer, np.array([a, b]), name) for name in expected}
    assert found == pytest.approx(expected, abs=1e-4)


def test_scoring_turns_dropout_off_and_back_on(tokenizer):
    trained = tiny_model(tokenizer)
    expected = text_surprisals(trained.model, tokenizer, tokenizer.encode(TEXTS), "pll")
    trained.model.train()
    assert (
        text_surprisals(trained.model, tokenizer, tokenizer.encode(TEXTS), "pll").tolist()
        == expected.tolist()
    )
    assert trained.model.training


@pytest.mark.parametrize(
    ("scoring", "expected"),
    [
        ("holistic", ["<s>", "a", "cat", "</s>"]),
        ("pll", ["a", "cat"]),
        ("causal", ["a", "cat", "</s>"]),
    ],
)
def test_which_tokens_are_scored(tokenizer, scoring, expected):
    model = tiny_model(tokenizer).model
    [(places, nats)] = token_surprisals(model, tokenizer, tokenizer.encode(["a cat"]), scoring)
    assert [["<s>", "a", "cat", "</s>"][place] for place in places] == expected
    assert len(nats) == len(places)


def test_the_less_surprising_sentence_wins_and_a_tie_counts_half():
    assert credit(np.array([1.0, 3.0, 2.0]), np.array([2.0, 2.0, 2.0])).tolist() == [1, 0, 0.5]


def test_the_accuracy_of_a_model_that_only_likes_dogs(tokenizer):
    model = tiny_model(tokenizer).model
    model.encoder.tokens.weight.data.zero_()  # The logits are then the biases.
    model.word_head.bias.data[word_id(tokenizer, "dog")] = 5
    pairs = [("a dog", "a cat"), ("the dog", "the cow"), ("a cat", "a dog"), ("a cow", "a cat")]
    assert pair_accuracy(model, tokenizer, pairs, "pll") == (1 + 1 + 0 + 0.5) / 4
