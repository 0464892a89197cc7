"""Each quick form equals its plain one, in values and in gradients."""

from contextlib import nullcontext

import pytest
import torch
import torch.nn.functional as F
from helpers import MODERN, batch_of, stirred, tiny_model

from babylm.data.sequences import IGNORE
from babylm.legacy import onednn
from babylm.legacy.kernels import CrossEntropy, QuickOnCpu


def loss_and_gradients(model, batch, targets):
    loss = F.cross_entropy(model(batch), targets, reduction="sum")
    return loss, torch.autograd.grad(loss, list(model.parameters()))


@pytest.mark.parametrize("private_op", [True, False])
def test_a_whole_model_on_the_quick_forms(tokenizer, monkeypatch, private_op):
    model = stirred(tiny_model(tokenizer, MODERN).model)
    batch, found = batch_of(tokenizer, ["the dog is big ."] * 9), []
    if not private_op:
        monkeypatch.setattr(torch.ops, "mkldnn", object())
    for context in (nullcontext, QuickOnCpu):
        with context():
            found.append(loss_and_gradients(model, batch, batch.ids.roll(1)))
    assert found[0][0].grad_fn.name() != found[1][0].grad_fn.name()
    torch.testing.assert_close(*found, atol=2e-4, rtol=1e-4)


@pytest.mark.skipif(not onednn.available(), reason="this processor has no AVX-512")
@pytest.mark.parametrize("outputs", [8, 400])
def test_onednns_linear_layer(outputs, monkeypatch):
    monkeypatch.setattr(onednn, "_processor", lambda: {"avx_vnni": True})
    torch.manual_seed(0)
    inputs = [
        torch.randn(shape, requires_grad=True) for shape in ((301, 40), (outputs, 40), (outputs,))
    ]
    quick, plain = onednn.linear(*inputs), F.linear(*inputs)
    assert quick.grad_fn.name() == "_LinearBackward"
    direction = torch.randn_like(plain)
    both = [(y, *torch.autograd.grad(y, inputs, direction)) for y in (quick, plain)]
    torch.testing.assert_close(*both, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("processor", "scores", "trains"),
    [
        ({"cpu_name": "AMD EPYC 9B45", "avx_vnni": True}, True, True),
        ({"cpu_name": "AMD EPYC 9654", "avx_vnni": False}, True, False),
        ({"cpu_name": "Intel Xeon Platinum 8480", "avx_vnni": True}, False, False),
        ({}, True, False),
    ],
)
def test_onednn_is_left_out_where_the_default_is_quicker(processor, scores, trains, monkeypatch):
    used = []
    monkeypatch.setattr(onednn, "available", lambda: True)
    monkeypatch.setattr(onednn, "_processor", lambda: processor)
    monkeypatch.setattr(onednn._Linear, "apply", lambda *_: used.append(torch.is_grad_enabled()))
    for training in (False, True):
        with torch.set_grad_enabled(training):
            onednn.linear(torch.ones(64, 4), torch.ones(4, 4))
    assert (False in used, True in used) == (scores, trains)


def test_the_quick_cross_entropy():
    torch.manual_seed(0)
    logits = (5 * torch.randn(6, 50)).requires_grad_()
    targets = torch.tensor([3, logits[1].argmax(), IGNORE, 49, 3, IGNORE])
    quick, plain = (
        CrossEntropy.apply(logits, targets),
        F.cross_entropy(logits, targets, reduction="sum"),
    )
    torch.testing.assert_close(quick, plain)
    torch.testing.assert_close(*(torch.autograd.grad(0.3 * x, logits) for x in (quick, plain)))


@pytest.mark.parametrize("lead", [0, 6, 9, 13, 18])  # at 13, the loss is about 0.003
def test_in_bfloat16_it_is_within_a_percent_however_small_the_loss(lead):
    logits = torch.randn(32, 1000, generator=torch.Generator().manual_seed(0))
    logits[:, 7] += lead
    low, targets = logits.bfloat16().requires_grad_(), torch.full((32,), 7)
    exact = low.detach().double().requires_grad_()
    quick, plain = (
        CrossEntropy.apply(low, targets),
        F.cross_entropy(exact, targets, reduction="sum"),
    )
    (quick + plain).backward()
    assert quick.item() == pytest.approx(plain.item(), rel=0.01)
    torch.testing.assert_close(low.grad.double(), exact.grad, rtol=0.01, atol=0)
