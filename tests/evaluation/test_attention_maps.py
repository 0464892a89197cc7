import numpy as np
from helpers import tiny_model

from babylm.evaluation.inspection import attention_weights


def test_without_queries_attention_is_even(tokenizer):
    trained = tiny_model(tokenizer)
    trained.model.encoder.blocks[1].attention.qkv.weight.data[:8] = 0  # the first head's queries
    tokens, weights = attention_weights(trained, "The dog.")
    assert tokens == ["<s>", "the", "dog", ".", "</s>"]
    np.testing.assert_allclose(weights.sum(axis=-1), np.ones((2, 2, 5)), atol=1e-6)
    np.testing.assert_allclose(weights[1, 0], 0.2, atol=1e-6)
    assert weights[1, 1].std() > 0.01
