import numpy as np
import pytest
import torch
from helpers import CPU, tiny_config
from torch import nn

from babylm.config import ModelConfig
from babylm.data.sequences import enclose
from babylm.model.batch import make_batch
from babylm.model.lstm import Layer
from babylm.model.registry import build_model

LSTM = {"model.kind": "lstm"}


def test_a_layer_equals_torchs_bidirectional_lstm_on_each_utterance():
    torch.manual_seed(0)
    ours, theirs = (
        Layer(ModelConfig(width=6), both_ways=True).eval(),
        nn.LSTM(6, 6, bidirectional=True),
    )
    for direction, end in ((ours.forwards, "l0"), (ours.backwards, "l0_reverse")):
        for kind, layer in (("ih", direction.from_input), ("hh", direction.from_state)):
            theirs.get_parameter(f"weight_{kind}_{end}").data = layer.weight.clone()
            theirs.get_parameter(f"bias_{kind}_{end}").data = layer.bias.clone()
        theirs.get_parameter(f"bias_hh_{end}").data[6:12] += 1  # the forget gate
    lengths = [2, 30, 1, 5, 3]  # The first row is full, and the second has padding.
    batch = make_batch(np.arange(41), np.array(lengths), np.arange(41), CPU)
    x = torch.randn(2, 32, 6)
    found = [theirs(own)[0] for own in ours.norm(x)[batch.keep].split(lengths)]
    expected = x[batch.keep] + torch.cat(found).view(41, 2, 6).sum(dim=1)
    torch.testing.assert_close(ours(x, batch)[batch.keep], expected)


@pytest.mark.parametrize("causal", [False, True])
def test_it_sees_later_tokens_only_in_a_masked_batch(tokenizer, causal):
    model = build_model(tiny_config(LSTM | {"model.init_std": 0.3}), tokenizer).eval()
    logits = []
    for text in ("the dog is big", "the dog is small"):
        ids, lengths = enclose(tokenizer.encode([text]), tokenizer)
        logits.append(model(make_batch(ids, lengths, np.arange(3), CPU, causal)))
    assert torch.allclose(*logits, atol=1e-6) == causal
