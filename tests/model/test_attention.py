import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from babylm.config import ModelConfig
from babylm.model.batch import make_batch
from babylm.model.sdpa import kernel_is_sound, uses_sdpa
from babylm.model.transformer import Attention, Rotary, manual_attention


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


def test_rotary_turns_queries_and_keys_by_the_formula():
    qkv = torch.randn(1, 12)
    turned = Rotary(ModelConfig(width=4, heads=1))(qkv, torch.tensor([7]))
    angles = [7, 7 / 100, 7, 7 / 100, 0, 0]  # two pairs each of query, key and value
    for (x, y), pair, a in zip(qkv.view(6, 2).tolist(), turned.view(6, 2), angles, strict=True):
        expected = [x * math.cos(a) - y * math.sin(a), x * math.sin(a) + y * math.cos(a)]
        assert pair.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("device", "setting", "rate", "fused"),
    [
        ("cpu", "auto", 0.0, False),
        ("cuda", "auto", 0.1, True),
        ("cuda", "manual", 0.0, False),
        ("cpu", "sdpa", 0.0, True),
        ("mps", "sdpa", 0.1, False),
    ],
)
def test_which_kernel_is_used(device, setting, rate, fused, monkeypatch):
    monkeypatch.setattr("babylm.model.sdpa.kernel_is_sound", lambda *given: True)
    config = ModelConfig(width=8, heads=2, dropout=rate, attention=setting)
    assert uses_sdpa(manual_attention, config, torch.device(device)) == fused


EDITED_FORMULAS = {
    "a wide window": lambda q, k, v, mask, rate: manual_attention(q, k, v, mask.triu(-100), rate),
    "a cap": lambda q, k, v, mask, rate: manual_attention(q.clamp(-9, 9), k, v, mask, rate),
    "a gradient": lambda q, k, v, mask, rate: manual_attention(q, k.detach(), v, mask, rate),
    "no dropout": lambda q, k, v, mask, rate: manual_attention(q, k, v, mask),
    "an error": lambda q, k, v, mask, rate: 1 / 0,
}


@pytest.mark.parametrize("name", EDITED_FORMULAS)
def test_cuda_gives_up_sdpa_once_the_formula_is_edited(name, capsys):
    assert not uses_sdpa(EDITED_FORMULAS[name], ModelConfig(), torch.device("cuda"))
    assert "uses your formula" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["manual", "sdpa"])
def test_attention_weights_are_dropped_in_training_only(setting):
    layer, x = (
        Attention(ModelConfig(width=8, heads=2, dropout=0.5, attention=setting)),
        torch.randn(9, 8),
    )
    batch = make_batch(np.arange(9), np.array([9]), np.arange(9), torch.device("cpu"))
    for training in (False, True):
        first, second = (layer.train(training)(x, batch, None, None) for _ in range(2))
        assert torch.equal(first, second) != training


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_kernel_is_checked_in_the_precision_that_it_will_get(monkeypatch, dtype):
    fused, cpu = torch.nn.functional.scaled_dot_product_attention, torch.device("cpu")
    assert kernel_is_sound.__wrapped__(32, cpu, dtype)

    def faulty(q, k, v, *more, **options):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        q.register_hook(lambda gradient: gradient * (torch.nan if q.dtype == dtype else 1))
        return fused(q, k, v, *more, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", faulty)
    assert not kernel_is_sound.__wrapped__(32, cpu, dtype)
