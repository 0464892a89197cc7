"""The CUDA path, held to the CPU's results."""

import numpy as np
import pytest
import torch
from helpers import MODERN, batch_of, stepper, tiny_config, tiny_flags, tiny_model, untrained
from torch.nn.attention import SDPBackend, sdpa_kernel

from babylm.evaluation.learner import Scorer
from babylm.evaluation.scoring import QUESTIONS
from babylm.hardware import Hardware
from babylm.model import transformer
from babylm.runs.checkpoint import Checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
TEXTS = ["hi", "the dog is big .", "look " * 50]
CUDA = torch.device("cuda")


@pytest.mark.parametrize("changes", [{}, MODERN])
def test_the_memory_efficient_kernel_gives_the_cpus_gradients(tokenizer, changes, monkeypatch):
    """No other kernel is allowed, and the formula may not stand in for it."""
    monkeypatch.setattr(
        transformer, "safe_kernels", lambda: sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION)
    )
    monkeypatch.setattr(
        transformer, "uses_sdpa", lambda formula, sdpa, config, device: device.type == "cuda"
    )
    gradients = []
    for device, attention in ((torch.device("cpu"), "manual"), (CUDA, "sdpa")):
        model = tiny_model(tokenizer, changes | {"model.attention": attention}).model.to(device)
        model(batch_of(tokenizer, TEXTS, device)).square().mean().backward()
        gradients.append([parameter.grad.cpu() for parameter in model.parameters()])
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("scoring", QUESTIONS)
def test_scores_equal_the_cpus(tokenizer, scoring):
    trained = tiny_model(tokenizer, {"next_token.share": 0.5})
    on_cpu = np.array(Scorer(trained, scoring).surprisal(TEXTS))
    trained.model.to(CUDA)
    np.testing.assert_allclose(
        np.array(Scorer(trained, scoring).surprisal(TEXTS)), on_cpu, atol=1e-3
    )


@pytest.mark.parametrize(
    ("precision", "changes"),
    [
        ("float16", {}),
        ("bfloat16", {}),
        ("bfloat16", MODERN | {"training.optimizer": "muon", "training.negatives": 9}),
        pytest.param(
            "float16",
            MODERN | {"training.optimizer": "muon", "training.negatives": 9},
            marks=pytest.mark.xfail(strict=True, reason="Muon must ask whether there was overflow"),
        ),
    ],
)
def test_a_step_never_makes_the_host_wait(corpus, precision, changes):
    config = tiny_config({"data.corpus": corpus, "word_order.enabled": True} | changes)
    trained, text = untrained(config, CUDA)
    take = stepper(trained.model, config, text.stages[0], text.tokenizer, Hardware(CUDA, precision))
    take(0)
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = take(1)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert losses.isfinite().all()


def test_a_float16_run_saves_its_scaler_and_resumes_on_a_cpu(babylm, corpus, tmp_path):
    flags = tiny_flags(corpus, {"training.precision": "float16"})
    babylm("train", *flags, "--run-dir", "r", "--device", "cuda", "--max-steps", 5)
    assert Checkpoint.load(tmp_path / "r/last.pt").optimizer["scaler"]["scale"] > 1
    babylm("train", "--resume", "--run-dir", "r", "--set", "training.precision=float32")
    assert Checkpoint.load(tmp_path / "r/last.pt").stage == 3


LAPTOP = {
    "muon": {"training.optimizer": "muon"},
    "sampled softmax": {"training.negatives": 9},
    "stage average": {"training.average_steps": 4},
    "lstm": {"model.kind": "lstm"},
    "stems": {"data.tokenizer": "stems", "next_token.share": 1},
}


@pytest.mark.parametrize("name", LAPTOP)
def test_training_gives_the_cpus_losses_and_tested_model(babylm, corpus, tmp_path, name):
    flags = tiny_flags(corpus, {"model.dropout": 0} | LAPTOP[name], usual=MODERN)
    found = []
    for device in ("cpu", "cuda"):
        babylm("train", *flags, "--run-dir", device, "--device", device, "--stage", 1)
        metrics = Checkpoint.load(tmp_path / device / "last.pt").metrics
        losses = [row["loss"] for row in metrics if "loss" in row]
        found.append([*losses, *metrics[-1]["perplexity"].values()])
    np.testing.assert_allclose(*found, rtol=5e-3)


def test_an_edited_formula_is_what_runs(tokenizer, monkeypatch):
    trained = tiny_model(tokenizer)
    before = np.array(Scorer(trained, "pll").surprisal(TEXTS))
    formula = transformer.manual_attention
    monkeypatch.setattr(transformer, "manual_attention", lambda q, *rest: formula(3 * q, *rest))
    on_cpu = np.array(Scorer(trained, "pll").surprisal(TEXTS))
    trained.model.to(CUDA)
    np.testing.assert_allclose(np.array(Scorer(trained, "pll").surprisal(TEXTS)), on_cpu, atol=1e-3)
    assert abs(on_cpu - before).max() > 0.1
