import copy

import pytest
import torch
from helpers import CPU, tiny_model

from babylm.config import TrainingConfig
from babylm.hardware import Hardware
from babylm.training.muon import Muon, orthogonalise
from babylm.training.optimizer import Optimizer


def test_steps_equal_adamws_formula_with_clipping_and_no_decay_of_biases():
    torch.manual_seed(0)
    layer, settings = torch.nn.Linear(3, 1), TrainingConfig(learning_rate=0.1, weight_decay=0.5)
    optimizer = Optimizer(layer, settings, Hardware(CPU))
    expected, m, v = torch.cat([layer.weight[0], layer.bias]).detach(), 0, 0
    for t, (factor, size) in enumerate([(0.5, 10), (1.0, 0.1), (0.25, 3)], 1):
        g = size * torch.randn(4)
        layer.weight.grad, layer.bias.grad = g[None, :3].clone(), g[3:].clone()
        optimizer.step(factor)
        g = g / max(1, g.norm())
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        update = m / (1 - 0.9**t) / ((v / (1 - 0.999**t)).sqrt() + 1e-8)
        expected = expected - 0.1 * factor * (update + torch.tensor([0.5, 0.5, 0.5, 0]) * expected)
    torch.testing.assert_close(torch.cat([layer.weight[0], layer.bias]), expected)


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    update = torch.randn(shape)
    u, _, vt = torch.linalg.svd(update, full_matrices=False)
    sizes = u.T @ orthogonalise(update) @ vt.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < sizes.diag().min() <= sizes.diag().max() < 1.2


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
def test_muon_equals_pytorchs():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(24, 8)) for _ in range(2))
    optimizers = [
        Muon([ours], 0.01, 0.5, torch.float32),
        torch.optim.Muon([theirs], 0.01, 0.5, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in torch.randn(3, 24, 8):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=5e-4, rtol=0)  # theirs is in bfloat16


@pytest.mark.parametrize(
    "spoiled", ["encoder.tokens.weight", "encoder.blocks.0.attention.qkv.weight"]
)
def test_in_float16_an_overflow_skips_every_optimizer(tokenizer, spoiled):
    model = tiny_model(tokenizer).model
    optimizer = Optimizer(model, TrainingConfig(optimizer="muon"), Hardware(CPU, "float16"))
    before = copy.deepcopy(model.state_dict())
    optimizer.backward(sum(parameter.sum() for parameter in model.parameters()))
    model.get_parameter(spoiled).grad[0, 0] = torch.nan
    optimizer.step(1.0)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    assert optimizer.scaler.get_scale() == 2**15


def test_a_stack_of_matrices_is_orthogonalised_as_each_is():
    stack = (
        torch.randn(3, 40, 8, generator=torch.Generator().manual_seed(0))
        * torch.tensor([1, 9, 0.1])[:, None, None]
    )
    torch.testing.assert_close(orthogonalise(stack), torch.stack(list(map(orthogonalise, stack))))


def test_a_step_clears_the_gradients(tokenizer):
    model = tiny_model(tokenizer).model
    optimizer = Optimizer(model, TrainingConfig(optimizer="muon"), Hardware(CPU))
    optimizer.backward(sum(parameter.sum() for parameter in model.parameters()))
    optimizer.step(1.0)
    assert all(parameter.grad is None for parameter in model.parameters())


def test_the_order_heads_rate_changes_its_step_and_no_other(tokenizer):
    moves = []
    for share in (1, 0.05):
        model = tiny_model(tokenizer, {"word_order.enabled": True, "word_order.layer": 1}).model
        before = copy.deepcopy(model.state_dict())
        settings = TrainingConfig(optimizer="muon", learning_rate=0.1, order_head_rate=share)
        optimizer = Optimizer(model, settings, Hardware(CPU))
        optimizer.backward(sum(parameter.sum() for parameter in model.parameters()))
        optimizer.step(0.5)
        moves.append({name: p.detach() - before[name] for name, p in model.named_parameters()})
    for name, whole in moves[0].items():
        assert whole.abs().min() > 0
        torch.testing.assert_close(moves[1][name], whole * (0.05 if "order_head" in name else 1))


def test_the_rate_that_an_optimizer_is_made_with_is_the_one_that_it_uses(monkeypatch):
    layer = torch.nn.Linear(3, 1)
    groups = [{"params": [layer.weight], "lr": 2.0}, {"params": [layer.bias], "lr": 0.0}]
    monkeypatch.setattr(
        "babylm.training.optimizer._make_optimizers", lambda *_: [torch.optim.SGD(groups)]
    )
    optimizer, before = Optimizer(layer, TrainingConfig(), Hardware(CPU)), copy.deepcopy(layer)
    for _ in range(2):
        layer.weight.grad, layer.bias.grad = torch.full((1, 3), 0.1), torch.full((1,), 0.1)
        optimizer.step(0.5)
    torch.testing.assert_close(layer.weight, before.weight - 0.2)
    assert torch.equal(layer.bias, before.bias)


def test_a_checkpoint_restores_the_averages_and_not_the_betas():
    layer = torch.nn.Linear(3, 1)
    first, edited = (Optimizer(layer, TrainingConfig(), Hardware(CPU)) for _ in range(2))
    layer(torch.ones(3)).backward()
    first.step(1)
    edited.groups()[0]["betas"] = (0.5, 0.6)
    edited.load_state_dict(first.state_dict())
    assert edited.groups()[0]["betas"] == (0.5, 0.6)
    assert edited.optimizers[0].state[layer.weight]["exp_avg"].any()
