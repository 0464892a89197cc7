import numpy as np
import pytest
import torch
from helpers import CPU, plain_surprisal, tiny_model

from babylm.evaluation.scoring import SCORINGS, text_surprisals
from babylm.messages import UserError
from babylm.model.batch import make_batch

TEXTS = ["the zigzag dog .", "hi", "the zigzag dog .", "the zigzag cat .", "look " * 40]


@pytest.mark.parametrize("scoring", [*SCORINGS, "causal"])
def test_the_scorer_equals_one_pass_for_each_token(tokenizer, scoring):
    trained = tiny_model(tokenizer, {"next_token.share": 0.5})
    assert tokenizer.word_id("zigzag") is None  # so pll-word differs from pll
    expected = [
        plain_surprisal(trained.model, tokenizer, tokenizer.encode([t])[0], scoring) for t in TEXTS
    ]
    assert text_surprisals(trained, TEXTS, scoring) == pytest.approx(expected, abs=2e-4)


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


def test_scores_that_are_nan_are_not_taken_for_too_long(tokenizer):
    trained = tiny_model(tokenizer)
    trained.model.word_head.bias.data[7] = torch.nan
    with pytest.raises(UserError, match="not finite"):
        text_surprisals(trained, TEXTS, "pll")


def test_scoring_turns_dropout_off_and_back_on(tokenizer):
    trained = tiny_model(tokenizer)
    expected = text_surprisals(trained, TEXTS, "pll")
    trained.model.train()
    assert text_surprisals(trained, TEXTS, "pll").tolist() == expected.tolist()
    assert trained.model.training


def test_a_text_over_the_limit_is_not_cut(tokenizer):
    scores = text_surprisals(tiny_model(tokenizer), ["dog " * 126, "dog " * 127], "holistic")
    assert np.isnan(scores).tolist() == [False, True]
