from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, MODERN, SENTENCES, small_tokenizer, stage_of, tiny_model

from babylm.hardware import Hardware
from babylm.model.batch import labelled_batch
from babylm.seeds import generator
from babylm.training.loop import train_stage, train_step
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives

EVERY_OBJECTIVE = {"word_order.enabled": True, "word_order.weight": 3, "next_token.share": 0.25}


def set_up(changes, texts=SENTENCES):
    trained = tiny_model(small_tokenizer(), {"model.dropout": 0} | changes)
    return trained.model, stage_of(texts, trained.config), trained.config


def without_updates(precision="float32", factors=None):
    """An optimizer that leaves the weights as they are, and their gradients in place."""
    step = (factors if factors is not None else []).append
    return SimpleNamespace(
        backward=torch.Tensor.backward, step=step, hardware=Hardware(CPU, precision)
    )


def losses_of(model, stage, config, optimizer, first_step=0):
    steps = train_stage(model, optimizer, stage, small_tokenizer(), config, first_step)
    return [losses.tolist() for _, losses in steps]


@pytest.mark.parametrize("accumulate", [1, 3])
def test_the_gradient_is_of_the_weighted_sum_of_mean_losses(accumulate):
    model, stage, config = set_up(EVERY_OBJECTIVE | {"training.accumulate": accumulate})
    objectives, means = make_objectives(config, stage, small_tokenizer()), []
    for name, objective in objectives.items():
        rng = generator(0, 1, 0, name)  # the seed, the stage and the step
        batch, targets = labelled_batch(objective.examples(0, rng), CPU)
        means.append(F.cross_entropy(objective.logits(model, batch), targets))
    total = 0.75 * means[0] + 3 * means[1] + 0.25 * means[2]
    expected = torch.autograd.grad(total, list(model.parameters()))
    losses = train_step(model, objectives, without_updates(), config, stage, 0)
    torch.testing.assert_close(losses, torch.stack(means))
    torch.testing.assert_close([p.grad for p in model.parameters()], list(expected))


def test_a_stage_takes_its_steps_at_the_rates_of_its_schedule():
    model, stage, config = set_up({"training.passes": 4, "training.warmup": 2})
    factors = []
    steps = train_stage(model, without_updates(factors=factors), stage, small_tokenizer(), config)
    assert [step for step, _ in steps] == [0, 1, 2, 3] and factors == [0.5, 1, 1, 0.5]


def test_every_step_has_new_masks():
    given = set_up({"training.passes": 8, "masking.rate": 0.5}, ["the dog is big ."])
    assert len({loss for [loss] in losses_of(*given, without_updates())}) > 4


def test_every_step_and_every_seed_has_dropout_of_its_own():
    changes = {"next_token.share": 1, "model.dropout": 0.5, "training.passes": 4}
    model, stage, config = set_up(changes, ["the dog is big ."])  # Only dropout can vary.
    first, again = (losses_of(model, stage, config, without_updates()) for _ in range(2))
    other = losses_of(model, stage, replace(config, seed=1), without_updates())
    assert first == again and len({loss for [loss] in first + other}) == 8


def test_a_stage_that_is_stopped_goes_on_as_an_unbroken_one_does():
    changes = EVERY_OBJECTIVE | {"model.dropout": 0.1, "training.passes": 5}
    model, stage, config = set_up(changes)
    unbroken = losses_of(model, stage, config, Optimizer(model, config.training, Hardware(CPU)))
    model, stage, config = set_up(changes)
    optimizer = Optimizer(model, config.training, Hardware(CPU))
    for step, _ in train_stage(model, optimizer, stage, small_tokenizer(), config):
        if step == 1:
            break
    assert losses_of(model, stage, config, optimizer, first_step=2) == unbroken[2:]


def test_a_model_learns_one_sentence_by_heart():
    model, stage, config = set_up(
        {"next_token.share": 1, "training.passes": 60}, ["a cat is small"]
    )
    losses = losses_of(model, stage, config, Optimizer(model, config.training, Hardware(CPU)))
    assert losses[0][0] > 5 and losses[-1][0] < 0.5


def test_in_16_bits_the_losses_are_nearly_the_same():
    given = set_up(EVERY_OBJECTIVE | MODERN | {"model.init_std": 0.2})
    exact, rounded = (losses_of(*given, without_updates(p))[0] for p in ("float32", "bfloat16"))
    assert rounded == pytest.approx(exact, rel=0.01) and rounded != exact


def test_each_micro_batch_has_dropout_of_its_own():
    changes = {"next_token.share": 1, "model.dropout": 0.5, "training.accumulate": 2}
    model, stage, config = set_up(changes, ["the dog is big ."] * 2)
    optimizer, parts = without_updates(), []
    optimizer.backward = lambda loss: parts.append(loss.item())
    losses_of(model, stage, config, optimizer)
    assert parts[0] != parts[1]
