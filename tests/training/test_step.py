import copy
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, MODERN, tiny_config

from babylm.data.sequences import IGNORE
from babylm.hardware import Hardware
from babylm.model.batch import labelled_batch
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.training import estimate
from babylm.training.average import update_average
from babylm.training.objectives import MaskedWords
from babylm.training.registry import make_objectives
from babylm.training.sampled import draw_candidates, weigh_candidates
from babylm.training.start import start_fresh
from babylm.training.step import train_step
from babylm.training.update import Updater

EVERY_OBJECTIVE = {"word_order.enabled": True, "word_order.weight": 3, "next_token.share": 0.25}
ONLY_GRADIENTS = SimpleNamespace(backward=torch.Tensor.backward, step=lambda factor: None)


def set_up(corpus, changes, device=CPU):
    start = start_fresh(tiny_config({"data.corpus": corpus, "model.dropout": 0} | changes))
    trained, stage = Trained.from_checkpoint(start.checkpoint, device), start.stages[0]
    return trained, stage, make_objectives(trained.config, stage, trained.tokenizer)


def rngs(objectives):
    return {name: generator(0, 1, 0, name) for name in objectives}  # seed, stage, step


def test_the_gradient_is_of_the_weighted_sum_of_mean_losses(corpus):
    trained, _, objectives = set_up(corpus, EVERY_OBJECTIVE)
    model, means = trained.model, []
    for name, rng in rngs(objectives).items():
        batch, targets = labelled_batch(objectives[name].examples(0, rng), CPU)
        means.append(F.cross_entropy(objectives[name].logits(model, batch), targets))
    total = 0.75 * means[0] + 3 * means[1] + 0.25 * means[2]
    expected = torch.autograd.grad(total, list(model.parameters()))
    losses = train_step(model, objectives, ONLY_GRADIENTS, 0, rngs(objectives))
    torch.testing.assert_close(losses, torch.stack(means))
    torch.testing.assert_close([p.grad for p in model.parameters()], list(expected))


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-6), ("bfloat16", 0.01)])
def test_the_wrapped_step_has_the_plain_ones_losses(corpus, precision, tolerance):
    trained, stage, objectives = set_up(corpus, EVERY_OBJECTIVE | MODERN | {"model.init_std": 0.2})
    plain = train_step(
        copy.deepcopy(trained.model), objectives, ONLY_GRADIENTS, 0, rngs(objectives)
    )
    updater = Updater(
        trained.model, trained.config, stage, trained.tokenizer, Hardware(CPU, precision)
    )
    torch.testing.assert_close(updater.update(0), plain, rtol=tolerance, atol=0)


def test_a_sampled_softmax_has_the_right_denominator_on_average(corpus):
    trained, stage, _ = set_up(corpus, {"training.negatives": 1, "model.init_std": 0.2})
    examples = MaskedWords(trained.config, stage, trained.tokenizer).examples(0, generator(0))
    batch, targets = labelled_batch(examples, CPU)
    exact, totals = trained.model(batch), []
    for seed in range(200):
        sampled = draw_candidates(examples, trained.tokenizer.size, 1, generator(seed))
        batch, renumbered = labelled_batch(sampled, CPU)
        logits = weigh_candidates(trained.model(batch), sampled)
        totals.append(logits.exp().sum(dim=1))
    assert logits.size(1) == 128 < exact.size(1) and IGNORE not in renumbered
    torch.testing.assert_close(
        logits.gather(1, renumbered[:, None]), exact.gather(1, targets[:, None])
    )
    torch.testing.assert_close(
        torch.stack(totals).mean(0), exact.exp().sum(dim=1), rtol=0.05, atol=0
    )


def test_the_average_of_a_steady_drift_lags_by_its_formula(tokenizer):
    model, average = (torch.nn.Linear(1, 1) for _ in range(2))
    for step in range(1, 2001):
        model.weight.data.fill_(step)
        update_average(average, model, step, 8)
    assert average.weight.item() == pytest.approx(2000 * 8 / 9, rel=0.005)  # the mean of t, by t^7


def test_the_time_estimate_is_corrected(monkeypatch, capsys):
    clock, guess = SimpleNamespace(now=0.0), estimate.TimeEstimate()
    monkeypatch.setattr(estimate, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for left in range(6000, 0, -1):
        clock.now += 2 if left > 5996 else 0.05
        guess.update(left)
    first, *_, last = said = capsys.readouterr().err.splitlines()
    assert "3.3 h" in first and "about 5 min" in last and len(said) <= 3


def test_a_stages_tests_do_not_count_as_slow_steps(monkeypatch, capsys):
    clock, guess = SimpleNamespace(now=0.0), estimate.TimeEstimate()
    monkeypatch.setattr(estimate, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for left in range(4000, 0, -1):
        clock.now += 0.5
        guess.update(left)
        if left == 3800:
            guess.pause()
            clock.now += 25
    assert capsys.readouterr().err.splitlines() == ["About 33 min of training to go (3,990 steps)."]
