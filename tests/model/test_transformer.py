import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, MODERN, batch_of, small_tokenizer, stirred, tiny_model
from torch import nn

from babylm.config import Config, ModelConfig
from babylm.data.sequences import enclose
from babylm.model import transformer
from babylm.model.batch import make_batch
from babylm.model.transformer import Attention, Model, manual_attention
from babylm.runs.trained import Trained

TEXTS = ["hi", "the dog is big .", "look " * 50, "we see these cats ."]


@pytest.fixture
def tokenizer():
    return small_tokenizer()


def inputs():
    torch.manual_seed(0)
    sentence = torch.tensor([[0, 0, 0, 1, 1], [2, 2, 2, 2, -1]])
    qkv = [torch.randn(2, 3, 5, 4, dtype=torch.float64, requires_grad=True) for _ in range(3)]
    return qkv, sentence[:, :, None] == sentence[:, None, :]


def test_attention_by_hand_equals_the_formula():
    (q, k, v), mask = inputs()
    output, weights = manual_attention(q, k, v, mask)
    scores = torch.stack([(q[0, 1, 3] @ k[0, 1, j] / math.sqrt(4)).exp() for j in (3, 4)])
    torch.testing.assert_close(output[0, 1, 3], scores / scores.sum() @ v[0, 1, 3:])
    assert weights[0, 1, 3, :3].tolist() == [0, 0, 0]


def test_attention_by_hand_equals_sdpa_in_outputs_and_gradients():
    qkv, mask = inputs()
    by_hand, fused = (
        manual_attention(*qkv, mask)[0],
        F.scaled_dot_product_attention(*qkv, mask[:, None]),
    )
    torch.testing.assert_close(by_hand, fused)
    direction = torch.randn_like(fused)
    gradients = [torch.autograd.grad(output, qkv, direction) for output in (by_hand, fused)]
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("setting", ["manual", "sdpa"])
def test_attention_weights_are_dropped_in_training_only(setting):
    layer, x = (
        Attention(ModelConfig(width=8, heads=2, dropout=0.5, attention=setting)),
        torch.randn(1, 32, 8),
    )
    batch = make_batch(np.arange(9), np.array([9]), np.arange(9), torch.device("cpu"))
    for training in (False, True):
        first, second = (layer.train(training)(x, batch) for _ in range(2))
        assert torch.equal(first, second) != training


@pytest.mark.parametrize("attention", ["manual", "sdpa"])
@pytest.mark.parametrize("changes", [{}, MODERN])
def test_a_sentence_is_the_same_packed_as_alone(tokenizer, changes, attention):
    model = tiny_model(tokenizer, changes | {"model.attention": attention}).model
    alone = torch.cat([model(batch_of(tokenizer, [text])) for text in TEXTS])
    packed = model(batch_of(tokenizer, TEXTS))
    torch.testing.assert_close(packed, alone, atol=2e-5, rtol=0)


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_a_block_equals_pytorchs_own(tokenizer, norm):
    ours = tiny_model(tokenizer, {"model.norm": norm}).model.encoder.blocks[0]
    for parameter in ours.parameters():
        nn.init.normal_(parameter, std=0.3)
    theirs = nn.TransformerEncoderLayer(16, 2, 32, 0, "gelu", norm_first=norm == "pre")
    names = {
        "attention.qkv.": "self_attn.in_proj_",
        "attention.output.": "self_attn.out_proj.",
        "feed_forward.up.": "linear1.",
        "feed_forward.down.": "linear2.",
        "attention_norm.": "norm1.",
        "feed_forward_norm.": "norm2.",
    }
    weights = ours.state_dict()
    theirs.load_state_dict(
        {new + end: weights[old + end] for old, new in names.items() for end in ("weight", "bias")}
    )
    x, batch = torch.randn(1, 32, 16), batch_of(tokenizer, ["the dog is big ."])
    torch.testing.assert_close(ours(x, batch)[0, :7], theirs(x[0, :7]))


def test_keeping_a_few_tokens_equals_computing_all(tokenizer):
    model, ids, lengths = tiny_model(tokenizer).model, np.arange(10, 19), np.array([4, 5])
    every, few = (make_batch(ids, lengths, keep, CPU) for keep in (np.arange(9), np.array([6, 1])))
    torch.testing.assert_close(model(few), model(every)[[6, 1]])


@pytest.mark.parametrize("changes", [{}, MODERN])
def test_word_order_matters(tokenizer, changes):
    model = tiny_model(tokenizer, changes).model
    first, second = (model(batch_of(tokenizer, [t]))[0] for t in ("dog cat", "cat dog"))
    assert (first - second).abs().max() > 0.01


@pytest.mark.parametrize("attention", ["manual", "sdpa"])
def test_dropout_is_on_in_training_only(tokenizer, attention):
    model = tiny_model(tokenizer, {"model.attention": attention}).model
    batch = batch_of(tokenizer, TEXTS)
    assert torch.equal(model(batch), model(batch))
    assert not torch.equal(model.train()(batch), model(batch))


def test_babybertas_size(tokenizer):
    model = Trained(Model(Config(), tokenizer), tokenizer, Config()).model
    missing_tokens = (8192 - tokenizer.size) * (256 + 1)
    total = sum(parameter.numel() for parameter in model.parameters()) + missing_tokens
    assert total == pytest.approx(8.5e6, rel=0.01)
    assert model.encoder.blocks[0].attention.qkv.weight.std().item() == pytest.approx(
        0.02, rel=0.02
    )


def textbook(model, ids, causal, head_layer):
    """The whole pre-norm rotary model for one sentence, in float64, from its weights alone."""
    w = {name: tensor.double() for name, tensor in model.state_dict().items()}
    table = w["encoder.tokens.weight"] + w["encoder.tokens.shared.weight"][
        model.encoder.tokens.shared.rows
    ].sum(1)

    def norm(x, name=None):
        x = (x - x.mean(-1, keepdim=True)) / (x.var(-1, correction=0, keepdim=True) + 1e-5).sqrt()
        return x * w[f"{name}.weight"] + w[f"{name}.bias"] if name else x

    def linear(x, name):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def turned(x):  # by a block-diagonal matrix of 2 x 2 rotations at each position
        def matrix(a):
            return torch.tensor([[math.cos(a), -math.sin(a)], [math.sin(a), math.cos(a)]])

        turns = [[matrix(p / 10_000 ** (i / 4)) for i in range(4)] for p in range(len(x))]
        return torch.stack(
            [torch.block_diag(*t).double() @ row for t, row in zip(turns, x, strict=True)]
        )

    x, zero = norm(table[ids], "encoder.norm"), torch.zeros(1, 16)
    for block in ("encoder.blocks.0", "encoder.blocks.1"):
        h = norm(x, f"{block}.attention_norm")
        x = x + torch.cat([zero, h[:-1]]) * w[f"{block}.neighbours.before"]
        x = x + torch.cat([h[1:], zero]) * w[f"{block}.neighbours.after"] * (not causal)
        q, k, v = linear(norm(x, f"{block}.attention_norm"), f"{block}.attention.qkv").split(16, 1)
        heads = []
        for head in (slice(8), slice(8, 16)):
            scores = (turned(q[:, head]) @ turned(k[:, head]).T / math.sqrt(8)).exp()
            scores = scores.tril() if causal else scores
            heads.append(scores / scores.sum(1, keepdim=True) @ v[:, head])
        x = x + linear(torch.cat(heads, 1), f"{block}.attention.output")
        gate, value = linear(
            norm(x, f"{block}.feed_forward_norm"), f"{block}.feed_forward.up"
        ).split(32, 1)
        x = x + linear(gate / (1 + (-gate).exp()) * value, f"{block}.feed_forward.down")  # SwiGLU
    x = norm(x)
    if head_layer:
        x = linear(x, "word_head.dense")
        x = x * (1 + (x / math.sqrt(2)).erf()) / 2  # GELU
    return norm(x, "word_head.norm") @ table.T + w["word_head.bias"]


@pytest.mark.parametrize("causal, head_layer", [(False, True), (True, True), (False, False)])
def test_the_modern_model_with_its_word_head_equals_the_textbooks(tokenizer, causal, head_layer):
    changes = MODERN | {"model.neighbours": True, "model.head_layer": head_layer}
    model = stirred(tiny_model(tokenizer, changes).model)
    ids, lengths = np.arange(40, 51), np.array([4, 7])
    batch = make_batch(ids, lengths, np.arange(11), CPU, causal)
    expected = torch.cat([textbook(model, x, causal, head_layer) for x in (ids[:4], ids[4:])])
    torch.testing.assert_close(model(batch).double(), expected, atol=1e-4, rtol=0)


def test_learned_positions_are_added_before_the_first_norm(tokenizer):
    encoder, batch = tiny_model(tokenizer).model.encoder, batch_of(tokenizer, ["a dog", "hi"])
    ids, places = batch.ids[batch.keep], [0, 1, 2, 3, 0, 1, 2]
    expected = encoder.norm(encoder.tokens.weight[ids] + encoder.positions.weight[places])
    torch.testing.assert_close(encoder.embed(batch, encoder.tokens())[batch.keep], expected)


@pytest.mark.parametrize("path", ["manual", "sdpa"])
@pytest.mark.parametrize("changes", [{}, MODERN | {"model.neighbours": True}])
def test_in_a_causal_batch_no_output_depends_on_a_later_token(tokenizer, changes, path):
    setting = {"model.attention": path}
    model, rng = stirred(tiny_model(tokenizer, changes | setting).model), np.random.default_rng(0)
    lengths = np.array([3, 40, 9, 1, 12, 5])  # Several of them share a row.
    ids, sentence = rng.integers(5, 300, lengths.sum()), np.repeat(np.arange(6), lengths)

    def outputs(ids):
        batch = make_batch(ids, lengths, np.arange(len(ids)), CPU, causal=True)
        return model(batch)

    for place in rng.permutation(len(ids))[:12]:
        other = ids.copy()
        other[place] += 1
        moved = (outputs(other) - outputs(ids)).abs().amax(dim=1) > 1e-6
        may = (sentence == sentence[place]) & (np.arange(len(ids)) >= place)
        assert moved[place] and not moved[~may].any()


def test_a_new_layer_leaves_the_other_weights_as_they_started(tokenizer, monkeypatch):
    plain, make = tiny_model(tokenizer).model.state_dict(), transformer.Attention.__init__

    def with_a_gate(self, config):
        make(self, config)
        self.gate = torch.nn.Linear(config.width, config.width)

    monkeypatch.setattr(transformer.Attention, "__init__", with_a_gate)
    gated = tiny_model(tokenizer).model.state_dict()
    assert len(gated) == len(plain) + 4 and all(gated[name].equal(plain[name]) for name in plain)
    first, second = (gated[f"encoder.blocks.{n}.attention.gate.weight"] for n in (0, 1))
    assert not first.equal(second)


def test_the_order_head_reads_each_start_token_after_its_own_block(tokenizer):
    model = tiny_model(tokenizer, {"word_order.enabled": True, "word_order.layer": 1}).model
    ids, lengths = enclose(tokenizer.encode(["a dog", "hi"]), tokenizer)
    batch = make_batch(ids, lengths, np.array([0, 4]), CPU)
    x = model.encoder.blocks[0](model.encoder.embed(batch, model.encoder.tokens()), batch)
    torch.testing.assert_close(model.order_logits(batch), model.order_head(x[0, [0, 4]]))


def test_the_starting_weights_depend_on_the_seed(tokenizer):
    first, again, other = (tiny_model(tokenizer, {"seed": seed}).model for seed in (0, 0, 1))
    assert first.encoder.tokens().equal(again.encoder.tokens())
    assert not first.encoder.tokens().equal(other.encoder.tokens())
    assert not first.encoder.blocks[0].attention.qkv.bias.any()


@pytest.mark.parametrize("norm", ["post", "pre"])
def test_dropout_follows_the_embeddings_and_each_layer_of_a_block(tokenizer, norm):
    changes = {"model.norm": norm, "model.dropout": 1 - 1e-9}  # It drops nearly everything.
    encoder, batch = (
        stirred(tiny_model(tokenizer, changes).model).encoder.train(),
        batch_of(tokenizer, ["hi"]),
    )
    assert encoder.embed(batch, encoder.tokens()).abs().median() == 0
    block, x = encoder.blocks[0], torch.randn(1, 32, 16)
    expected = x if norm == "pre" else block.feed_forward_norm(block.attention_norm(x))
    assert (block(x, batch) - expected).abs().median() < 1e-5


def test_the_output_layer_trains_the_embeddings_of_tokens_that_are_not_in_the_batch(tokenizer):
    model = tiny_model(tokenizer).model
    model(batch_of(tokenizer, ["the dog"])).logsumexp(dim=1).sum().backward()
    assert model.encoder.tokens.weight.grad[tokenizer.encode(["cat"])[0]].abs().sum() > 0
