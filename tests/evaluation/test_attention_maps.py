import numpy as np
from helpers import tiny_model

from babylm.evaluation.attention import attention_weights


def test_without_queries_attention_is_even(tokenizer):
    trained = tiny_model(tokenizer)
    trained.model.encoder.blocks[1].attention.qkv.weight.data[:8] = 0  # the first head's queries
    tokens, weights = attention_weights(trained, "The dog.")
    assert tokens == ["<s>", "the", "dog", ".", "</s>"]
    np.testing.assert_allclose(weights.sum(axis=-1), np.ones((2, 2, 5)), atol=1e-6)
    np.testing.assert_allclose(weights[1, 0], 0.2, atol=1e-6)
    assert weights[1, 1].std() > 0.01


def test_any_layer_or_head_on_request(babylm, run):
    babylm("evaluate", "attention", "--stage", 3, "--set", "layer=2")
    with np.load(next((run / "results/attention").iterdir())) as saved:
        np.testing.assert_allclose(saved["shown"], saved["weights"][1].mean(axis=0))
    assert "from 1 to 2" in babylm("evaluate", "attention", "--set", "head=3", status=2).err
