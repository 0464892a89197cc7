import numpy as np
import pytest
import torch
from helpers import CPU, tiny_config
from torch import nn

from babylm.data.sequences import enclose
from babylm.model.batch import make_batch
from babylm.model.lstm import Recurrence
from babylm.model.registry import build_model

LSTM = {"model.kind": "lstm"}


@pytest.mark.parametrize("backwards", [False, True])
def test_the_recurrence_equals_torchs_lstm(backwards):
    torch.manual_seed(0)
    ours, theirs, lengths = Recurrence(6, backwards), nn.LSTM(6, 6), [2, 5, 1, 5, 3]
    theirs.weight_ih_l0.data, theirs.bias_ih_l0.data = ours.from_input.parameters()
    theirs.weight_hh_l0.data, theirs.bias_hh_l0.data = (
        p.clone() for p in ours.from_state.parameters()
    )
    theirs.bias_hh_l0.data[6:12] += 1  # the forget gate
    x = torch.randn(sum(lengths), 6)
    turn = (lambda t: t.flip(0)) if backwards else (lambda t: t)
    expected = torch.cat([turn(theirs(turn(sentence))[0]) for sentence in x.split(lengths)])
    torch.testing.assert_close(ours(x, np.array(lengths)), expected)


@pytest.mark.parametrize("causal", [False, True])
def test_it_sees_later_tokens_only_in_a_masked_batch(tokenizer, causal):
    model = build_model(tiny_config(LSTM | {"model.init_std": 0.3}), tokenizer).eval()
    logits = []
    for text in ("the dog is big", "the dog is small"):
        ids, lengths = enclose(tokenizer.encode([text]), tokenizer)
        logits.append(model(make_batch(ids, lengths, np.arange(3), CPU, causal)))
    assert torch.allclose(*logits, atol=1e-6) == causal
