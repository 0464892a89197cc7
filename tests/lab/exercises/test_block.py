import numpy as np
import torch
from helpers import CPU, stirred

from babylm.config import ModelConfig
from babylm.model.batch import make_batch
from babylm.model.transformer import Block

BATCH = make_batch(np.arange(5), np.array([5]), np.arange(5), CPU, min_width=5)
X = torch.randn(1, 5, 8, generator=torch.Generator().manual_seed(0))


def block_of(**changes):
    return stirred(Block(ModelConfig(width=8, heads=2, feed_forward=16, **changes))).eval()


def torchs_layer(block):
    pre = block.config.norm == "pre"
    layer = torch.nn.TransformerEncoderLayer(8, 2, 16, 0, "gelu", norm_first=pre, batch_first=True)
    layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias = block.attention.qkv.parameters()
    layer.self_attn.out_proj = block.attention.output
    layer.linear1, layer.linear2 = block.feed_forward.up, block.feed_forward.down
    layer.norm1, layer.norm2 = block.attention_norm, block.feed_forward_norm
    return layer


def test_it_equals_torchs_own_layer():
    for norm, formula in (("post", "norm(x + layer(x))"), ("pre", "x + layer(norm(x))")):
        block = block_of(norm=norm)
        same = torch.allclose(block(X, BATCH), torchs_layer(block)(X), atol=1e-5)
        assert same, f"With norm={norm}, expected {formula}, for attention and then feed-forward."


def test_neighbours_are_added_first():
    block = block_of(neighbours=True)
    expected = torchs_layer(block)(X + block.neighbours(block.attention_norm(X), BATCH))
    same = torch.allclose(block(X, BATCH), expected, atol=1e-5)
    assert same, "Expected x + neighbours(attention_norm(x), batch) before anything else."


def test_both_layers_outputs_go_through_dropout():
    for norm in ("post", "pre"):
        block = block_of(norm=norm, dropout=1 - 1e-9).train()  # It drops everything.
        expected = X if norm == "pre" else block.feed_forward_norm(block.attention_norm(X))
        same = (block(X, BATCH) - expected).abs().median() < 1e-5
        assert same, "Expected self.drop on each layer's output, and not on the x it is added to."
