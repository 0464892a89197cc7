import copy
from types import SimpleNamespace

import pytest
import torch
from helpers import CPU, small_tokenizer, tiny_model

from babylm.config import TrainingConfig
from babylm.hardware import Hardware
from babylm.training.optimizer import Optimizer, Schedule, learning_rate_factor


@pytest.fixture
def tokenizer():
    return small_tokenizer()


def rates(plan):
    return [plan.factor(step) for step in range(plan.steps)]


@pytest.mark.parametrize(("steps", "warmup"), [(10, 4), (100, 1), (1000, 999)])
def test_the_schedule_equals_its_formula(steps, warmup):
    formula = [min((t + 1) / warmup, (steps - t) / (steps - warmup)) for t in range(steps)]
    assert rates(Schedule.fit(steps, warmup)) == pytest.approx(formula)


def test_without_warm_up_it_starts_at_the_peak():
    assert rates(Schedule.fit(4, 0)) == [1, 0.75, 0.5, 0.25]


def test_a_warm_up_may_be_a_share_and_one_that_does_not_fit_becomes_a_tenth():
    assert Schedule.fit(200, 0.25) == Schedule(200, warmup=50)
    assert Schedule.fit(100_000, 150_000) == Schedule(100_000, warmup=10_000)


def factors(**settings):
    """Of two stages, with 2 and 4 steps."""
    stages = [
        SimpleNamespace(number=1, steps=2, steps_before=0, run_steps=6),
        SimpleNamespace(number=2, steps=4, steps_before=2, run_steps=6),
    ]
    steps = ((stage, step) for stage in stages for step in range(stage.steps))
    return [learning_rate_factor(stage, step, TrainingConfig(**settings)) for stage, step in steps]


def test_each_stage_has_a_schedule_of_its_own_unless_there_are_no_restarts():
    assert factors(warmup=(0, 2)) == [1, 0.5, 0.5, 1, 1, 0.5]
    assert factors(warmup=(2,), restart=False) == [0.5, 1, 1, 0.75, 0.5, 0.25]
    assert factors(warmup=(2,), restart=False, decay=False) == [0.5, 1, 1, 1, 1, 1]


def test_steps_equal_adamws_formula_with_clipping_and_no_decay_of_biases():
    torch.manual_seed(0)
    layer, settings = (
        torch.nn.Linear(3, 1),
        TrainingConfig(learning_rate=0.1, weight_decay=0.5, adam_epsilon=0.01),
    )
    optimizer = Optimizer(layer, settings, Hardware(CPU))
    expected, m, v = torch.cat([layer.weight[0], layer.bias]).detach(), 0, 0
    for t, (factor, size) in enumerate([(0.5, 10), (1.0, 0.1), (0.25, 3)], 1):
        g = size * torch.randn(4)
        layer.weight.grad, layer.bias.grad = g[None, :3].clone(), g[3:].clone()
        optimizer.step(factor)
        g = g / max(1, g.norm())
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        update = m / (1 - 0.9**t) / ((v / (1 - 0.999**t)).sqrt() + 0.01)
        expected = expected - 0.1 * factor * (update + torch.tensor([0.5, 0.5, 0.5, 0]) * expected)
    torch.testing.assert_close(torch.cat([layer.weight[0], layer.bias]), expected)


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
        "babylm.training.optimizer.make_optimizers", lambda *_: [torch.optim.SGD(groups)]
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


def test_muon_gets_the_blocks_matrices_and_adamw_the_rest(tokenizer):
    model = tiny_model(tokenizer).model
    _, muon = Optimizer(model, TrainingConfig(optimizer="muon"), Hardware(CPU)).optimizers
    matrices = [p for p in model.encoder.blocks.parameters() if p.ndim == 2]
    assert list(map(id, muon.param_groups[0]["params"])) == list(map(id, matrices))
