import pytest
import torch
import torch.nn.functional as F
from helpers import CPU, tiny_config

from babylm.data.sequences import IGNORE
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.training import loss
from babylm.training.objectives import OBJECTIVES
from babylm.training.start import start_fresh


def test_the_quick_cross_entropy_equals_the_plain_one():
    torch.manual_seed(0)
    logits = (5 * torch.randn(6, 50)).requires_grad_()
    targets = torch.tensor([3, 0, IGNORE, 49, 3, IGNORE])
    quick = loss.CrossEntropy.apply(logits, targets)
    plain = F.cross_entropy(logits, targets, reduction="sum")
    torch.testing.assert_close(quick, plain)
    torch.testing.assert_close(*(torch.autograd.grad(0.3 * x, logits) for x in (quick, plain)))


@pytest.mark.parametrize("name", OBJECTIVES)
def test_rounding_the_sizes_changes_neither_loss_nor_gradient(corpus, monkeypatch, name):
    changes = {"data.corpus": corpus, "word_order.enabled": True, "training.batch_size": 7}
    start = start_fresh(tiny_config(changes))
    trained = Trained.from_checkpoint(start.checkpoint, CPU)
    objective = OBJECTIVES[name](trained.config, start.stages[0], trained.tokenizer)
    examples, found = objective.examples(0, generator(0)), []
    assert (examples.labels != IGNORE).sum() % 4  # so there is something to round
    for rounded in (False, True):
        monkeypatch.setattr(torch, "is_autocast_enabled", lambda device, on=rounded: on)
        value = loss.summed_loss(trained.model, objective, examples)
        found.append((value, *torch.autograd.grad(value, trained.model.encoder.tokens.weight)))
    torch.testing.assert_close(*found)
