from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, MODERN, tiny_config, untrained

from babylm.data.sequences import IGNORE
from babylm.hardware import Hardware
from babylm.model.batch import labelled_batch
from babylm.seeds import generator
from babylm.training.loop import train_step
from babylm.training.objectives import MaskedWords
from babylm.training.registry import make_objectives
from babylm.training.sampled import draw_candidates, weigh_candidates

EVERY_OBJECTIVE = {"word_order.enabled": True, "word_order.weight": 3, "next_token.share": 0.25}


def set_up(corpus, changes):
    trained, text = untrained(tiny_config({"data.corpus": corpus, "model.dropout": 0} | changes))
    stage = text.stages[0]
    return trained, stage, make_objectives(trained.config, stage, trained.tokenizer)


def without_update(trained, stage, objectives, precision="float32"):
    """The first step's losses. Its gradients stay on the weights."""
    optimizer = SimpleNamespace(backward=torch.Tensor.backward, step=lambda factor: None)
    optimizer.hardware = Hardware(CPU, precision)
    return train_step(trained.model, objectives, optimizer, trained.config, stage, 0)


@pytest.mark.parametrize("accumulate", [1, 3])
def test_the_gradient_is_of_the_weighted_sum_of_mean_losses(corpus, accumulate):
    changes = EVERY_OBJECTIVE | {"training.accumulate": accumulate}
    trained, stage, objectives = set_up(corpus, changes)
    model, means = trained.model, []
    for name, objective in objectives.items():
        rng = generator(0, 1, 0, name)  # seed, stage, step
        batch, targets = labelled_batch(objective.examples(0, rng), CPU)
        means.append(F.cross_entropy(objective.logits(model, batch), targets))
    total = 0.75 * means[0] + 3 * means[1] + 0.25 * means[2]
    expected = torch.autograd.grad(total, list(model.parameters()))
    torch.testing.assert_close(without_update(trained, stage, objectives), torch.stack(means))
    torch.testing.assert_close([p.grad for p in model.parameters()], list(expected))


def test_in_16_bits_the_losses_are_nearly_the_same(corpus):
    given = set_up(corpus, EVERY_OBJECTIVE | MODERN | {"model.init_std": 0.2})
    exact, rounded = without_update(*given), without_update(*given, "bfloat16")
    torch.testing.assert_close(rounded, exact, rtol=0.01, atol=0)
    assert not rounded.equal(exact)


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
