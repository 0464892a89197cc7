import math

import pytest
import torch
from helpers import tiny_model

from babylm.config import ModelConfig
from babylm.data.tokens import word_id
from babylm.model.variants import Rotary


def test_tokens_share_a_vector_for_each_ending_that_they_share(tokenizer):
    table = tiny_model(tokenizer, {"model.endings": 2}).model.encoder.tokens
    added = (table() - table.weight).detach()
    dogs, pigs, cats, dog = (added[word_id(tokenizer, w)] for w in ("dogs", "pigs", "cats", "dog"))
    torch.testing.assert_close(dogs, pigs)  # -s and -gs
    assert not torch.allclose(dogs, cats)
    assert not torch.allclose(dogs, dog)
    numbers = [set(table.shared.rows[word_id(tokenizer, w)].tolist()) for w in ("dogs", "cats")]
    assert len(numbers[0] & numbers[1]) == 1


def test_rotary_turns_queries_and_keys_by_the_formula():
    qkv = torch.randn(1, 1, 3, 1, 4)
    turned = Rotary(ModelConfig(width=4, heads=1))(qkv, torch.tensor([[7]]))
    angles = [7, 7 / 100, 7, 7 / 100, 0, 0]  # two pairs each of query, key and value
    for (x, y), pair, a in zip(qkv.view(6, 2).tolist(), turned.view(6, 2), angles, strict=True):
        expected = [x * math.cos(a) - y * math.sin(a), x * math.sin(a) + y * math.cos(a)]
        assert pair.tolist() == pytest.approx(expected, abs=1e-5)
