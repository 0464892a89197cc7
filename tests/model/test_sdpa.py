import pytest
import torch

from babylm.config import ModelConfig
from babylm.model.sdpa import kernel_is_sound, uses_sdpa
from babylm.model.transformer import manual_attention, sdpa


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
    assert uses_sdpa(manual_attention, sdpa, config, torch.device(device)) == fused


EDITED_FORMULAS = {
    "a wide window": lambda q, k, v, mask, rate: manual_attention(q, k, v, mask.triu(-100), rate),
    "a cap": lambda q, k, v, mask, rate: manual_attention(q.clamp(-9, 9), k, v, mask, rate),
    "a gradient": lambda q, k, v, mask, rate: manual_attention(q, k.detach(), v, mask, rate),
    "no dropout": lambda q, k, v, mask, rate: manual_attention(q, k, v, mask),
    "an error": lambda q, k, v, mask, rate: 1 / 0,
}


@pytest.mark.parametrize("name", EDITED_FORMULAS)
def test_cuda_gives_up_sdpa_once_the_formula_is_edited(name, capsys):
    assert not uses_sdpa(EDITED_FORMULAS[name], sdpa, ModelConfig(), torch.device("cuda"))
    assert "uses your formula" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_the_kernel_is_checked_in_the_precision_that_it_will_get(monkeypatch, dtype):
    fused, cpu = torch.nn.functional.scaled_dot_product_attention, torch.device("cpu")
    assert kernel_is_sound.__wrapped__(sdpa, 32, cpu, dtype)

    def faulty(q, k, v, *more, **options):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
        q.register_hook(lambda gradient: gradient * (torch.nan if q.dtype == dtype else 1))
        return fused(q, k, v, *more, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", faulty)
    assert not kernel_is_sound.__wrapped__(sdpa, 32, cpu, dtype)
