import math

import numpy as np
import pytest
from helpers import plain_surprisal, tiny_model

from babylm.data.stages import Split, Stage
from babylm.evaluation.validation import held_out_losses, validation_sample


def perplexity(model, tokenizer, stage, limit, causal=False):
    return held_out_losses(model, tokenizer, *validation_sample(stage, limit), causal).perplexity()


def stage_of(tokenizer, texts):
    split = Split(*[tokenizer.encode(texts)] * 2)
    return Stage(1, split, split, split)


def test_masked_perplexity_is_the_geometric_mean_of_one_over_p(tokenizer):
    model = tiny_model(tokenizer).model
    model.encoder.tokens.weight.data.zero_()  # so that the logits are the biases
    model.word_head.bias.data.fill_(-99)
    for word, p in (("dog", 1 / 2), ("cat", 1 / 8), ("cow", 3 / 8)):
        model.word_head.bias.data[tokenizer.word_id(word)] = math.log(p)
    assert perplexity(model, tokenizer, stage_of(tokenizer, ["dog", "cat"]), 9) == pytest.approx(4)


def test_causal_perplexity_is_per_token_with_each_end(tokenizer):
    model, texts = tiny_model(tokenizer).model, ["the dog is big .", "dog"] * 300  # several batches
    nats = [
        plain_surprisal(model, tokenizer, tokenizer.encode([t])[0], "causal") for t in texts[:2]
    ]
    found = perplexity(model, tokenizer, stage_of(tokenizer, texts), 600, causal=True)
    assert found == pytest.approx(np.exp(sum(nats) / (6 + 2)), rel=1e-4)
