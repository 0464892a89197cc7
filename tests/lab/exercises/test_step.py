from types import SimpleNamespace

import torch
import torch.nn.functional as F
from helpers import CPU, small_tokenizer, tiny_config, tiny_model

from babylm.data.masking import next_tokens
from babylm.hardware import Hardware
from babylm.model.batch import labelled_batch
from babylm.seeds import generator
from babylm.training import loop
from babylm.training.objectives import Objective
from babylm.training.sampled import draw_sample, sampled_logits


class Fixed(Objective):
    def __init__(self, texts, share, negatives=0):
        self.tokenizer, self.texts, self.share = small_tokenizer(), texts, share
        self.negatives = negatives

    def weight(self):
        return self.share

    def examples(self, step, rng):
        return next_tokens(self.tokenizer.encode(self.texts), self.tokenizer)


def check(accumulate=1, negatives=0):
    model, updates = tiny_model(small_tokenizer()).model, []
    objectives = {
        "a": Fixed(["a dog is big .", "a"], 3, negatives),
        "b": Fixed(["is", "a dog"], 0.5),
    }
    means = []
    for objective in objectives.values():
        examples = objective.examples(0, None)
        batch, targets = labelled_batch(examples, CPU)
        logits = model(batch)
        if objective.negatives:
            sample = draw_sample(examples, objective, generator(0, 1, 0, "a"))
            logits, targets = sampled_logits(model, objective, batch, targets, sample)
        means.append(F.cross_entropy(logits, targets))
    expected = torch.autograd.grad(3 * means[0] + 0.5 * means[1], model.word_head.bias)[0]

    def update(factor):
        updates.append((factor, model.word_head.bias.grad.clone()))

    optimizer = SimpleNamespace(backward=torch.Tensor.backward, step=update)
    optimizer.hardware = Hardware(CPU)
    stage = SimpleNamespace(number=1, steps=20)
    config = tiny_config({"training.accumulate": accumulate})
    losses = loop.train_step(model, objectives, optimizer, config, stage, 0)
    assert [factor for factor, _ in updates] == [0.25], "Call optimizer.step(factor) exactly once."
    wanted = torch.stack(means).detach()
    assert torch.allclose(losses, wanted), f"Expected the mean losses {wanted}, not {losses}."
    assert not losses.requires_grad, "Detach the losses that you return."
    same = torch.allclose(updates[0][1], expected, atol=1e-5)
    assert same, "Expected the gradient of the sum of each objective's weight times its mean loss."


def test_the_gradient_is_of_the_weighted_mean_losses():
    check()


def test_a_batch_in_unequal_micro_batches_gives_the_same():
    check(accumulate=2)


def test_an_objective_with_negatives_uses_the_sampled_softmax():
    check(negatives=5)
