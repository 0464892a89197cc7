import math

import numpy as np
import pytest
from helpers import plain_surprisal, tiny_model

from babylm.data.tokens import word_id
from babylm.evaluation.perplexity import held_out_losses


def perplexity(trained, texts, causal=False):
    encoded = trained.tokenizer.encode(texts)
    return held_out_losses(trained, encoded, np.random.default_rng(0), causal).perplexity()


def test_masked_perplexity_is_the_geometric_mean_of_one_over_p(tokenizer):
    trained = tiny_model(tokenizer)
    model = trained.model
    model.encoder.tokens.weight.data.zero_()  # so that the logits are the biases
    model.word_head.bias.data.fill_(-99)
    for word, p in (("dog", 1 / 2), ("cat", 1 / 8), ("cow", 3 / 8)):
        model.word_head.bias.data[word_id(tokenizer, word)] = math.log(p)
    assert perplexity(trained, ["dog", "cat"]) == pytest.approx(4)


def test_causal_perplexity_is_per_token_with_each_end(tokenizer):
    trained = tiny_model(tokenizer, {"next_token.share": 1})
    model, texts = trained.model, ["the dog is big .", "dog"] * 300
    nats = [
        plain_surprisal(model, tokenizer, tokenizer.encode([t])[0], "causal") for t in texts[:2]
    ]
    found = perplexity(trained, texts, causal=True)
    assert found == pytest.approx(np.exp(sum(nats) / (6 + 2)), rel=1e-4)
