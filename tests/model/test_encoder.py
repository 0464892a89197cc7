import numpy as np
import pytest
import torch
from babylm.model.heads import Model
from helpers import CPU, MODERN, batch_of, tiny_model
from torch import nn

from babylm.config import Config
from babylm.model.batch import make_batch
from babylm.runs.trained import Trained

TEXTS = ["hi", "the dog is big .", "look " * 50, "we see these cats ."]


@pytest.mark.parametrize("attention", ["manual", "sdpa"])
@pytest.mark.parametrize("changes", [{}, MODERN])
def test_a_sentence_is_the_same_packed_as_alone(tokenizer, changes, attention):
    model = tiny_model(tokenizer, changes | {"model.attention": attention}).model
    alone = torch.cat([model.word_logits(batch_of(tokenizer, [text])) for text in TEXTS])
    packed = model.word_logits(batch_of(tokenizer, TEXTS))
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
    x, batch = torch.randn(7, 16), batch_of(tokenizer, ["the dog is big ."])
    torch.testing.assert_close(ours(x, batch, None, None), theirs(x))


def test_keeping_a_few_tokens_equals_computing_all(tokenizer):
    model, ids, lengths = tiny_model(tokenizer).model, np.arange(10, 19), np.array([4, 5])
    every, few = (make_batch(ids, lengths, keep, CPU) for keep in (np.arange(9), np.array([6, 1])))
    torch.testing.assert_close(model.word_logits(few), model.word_logits(every)[[6, 1]])


@pytest.mark.parametrize("changes", [{}, MODERN])
def test_word_order_matters(tokenizer, changes):
    model = tiny_model(tokenizer, changes).model
    first, second = (model.encoder(batch_of(tokenizer, [t]))[0] for t in ("dog cat", "cat dog"))
    assert (first - second).abs().max() > 0.01


@pytest.mark.parametrize("attention", ["manual", "sdpa"])
def test_dropout_is_on_in_training_only(tokenizer, attention):
    model = tiny_model(tokenizer, {"model.attention": attention}).model
    batch = batch_of(tokenizer, TEXTS)
    assert torch.equal(model.encoder(batch), model.encoder(batch))
    assert not torch.equal(model.train().encoder(batch), model.encoder(batch))


def test_babybertas_size(tokenizer):
    model = Trained(Model(Config(), tokenizer), tokenizer, Config()).model
    missing_tokens = (8192 - tokenizer.size) * (256 + 1)
    total = sum(parameter.numel() for parameter in model.parameters()) + missing_tokens
    assert total == pytest.approx(8.5e6, rel=0.01)
    assert model.encoder.blocks[0].attention.qkv.weight.std().item() == pytest.approx(
        0.02, rel=0.02
    )
