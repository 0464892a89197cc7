"""One training step: examples, logits, loss, backward, update.

update.py calls it with the step's seeds, learning rate and precision.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.data.sequences import IGNORE, Examples
from babylm.model.batch import Batch, labelled_batch
from babylm.model.registry import device_of
from babylm.training.objectives import Objective
from babylm.training.optimizer import Optimizer
from babylm.training.sampled import draw_candidates, weigh_candidates

Pieces = Callable[[str, Examples], Iterable[tuple[Batch, Tensor]]]


def train_step(
    model: nn.Module,
    objectives: Mapping[str, Objective],
    optimizer: Optimizer,
    step: int,
    rngs: Mapping[str, np.random.Generator],  # each objective's random numbers for this step
    factor: float = 1.0,  # the share of the peak learning rate
    pieces: Pieces | None = None,  # cuts examples into batches; by default they make one batch
) -> Tensor:
    """Update the weights once. Returns each objective's mean cross-entropy, on the device."""
    device = device_of(model)
    losses = torch.zeros(len(objectives), device=device)
    for index, (name, objective) in enumerate(objectives.items()):
        examples = objective.examples(step, rngs[name])
        if objective.negatives:  # Only a recipe with a sampled softmax has any: see sampled.py.
            vocab_size = objective.tokenizer.size
            examples = draw_candidates(examples, vocab_size, objective.negatives, rngs[name])
        labelled = max(1, int((examples.labels != IGNORE).sum()))

        batches = pieces(name, examples) if pieces else [labelled_batch(examples, device)]
        for batch, targets in batches:
            logits = objective.logits(model, batch)  # [K, V]
            logits = weigh_candidates(logits, examples)  # This too is only for a sampled softmax.
            loss = F.cross_entropy(logits, targets, reduction="sum") / labelled
            optimizer.backward(objective.weight() * loss)  # Gradients add up until the update.
            losses[index] += loss.detach()
    optimizer.step(factor)
    return losses
