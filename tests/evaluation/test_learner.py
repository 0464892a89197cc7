import pytest
import torch
from helpers import tiny_model

from babylm.evaluation.learner import Scorer
from babylm.messages import UserError


def test_scores_that_are_nan_are_not_taken_for_too_long(tokenizer):
    trained = tiny_model(tokenizer)
    trained.model.word_head.bias.data[7] = torch.nan
    with pytest.raises(UserError, match="not finite"):
        Scorer(trained, "pll").surprisal(["the dog ."])


def test_a_text_over_the_limit_is_not_cut(tokenizer):
    fits, too_long = Scorer(tiny_model(tokenizer), "holistic").surprisal(
        ["dog " * 126, "dog " * 127]
    )
    assert fits > 0 and too_long is None


def test_texts_that_begin_alike_have_exactly_the_same_surprisals_there(tokenizer):
    texts = tokenizer.encode(["the dog is " + "big " * n for n in range(1, 40)])
    found = Scorer(tiny_model(tokenizer, {"next_token.share": 1}), "causal").token_surprisals(texts)
    assert len({tuple(own.nats[:4]) for own in found}) == 1
