"""One plain training step: examples, logits, loss, backward, update.

update.py wraps it for 16-bit precision, accumulation and several processes.
"""

from collections.abc import Callable, Iterable, Mapping

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples
from babylm.model.batch import Batch, labelled_batch
from babylm.model.transformer import Model
from babylm.training.objectives import Objective
from babylm.training.optimizer import Optimizer

_Pieces = Callable[[str, Examples], Iterable[tuple[Batch, Tensor]]]


def train_step(
    model: Model,
    objectives: Mapping[str, Objective],
    optimizer: Optimizer,
    step: int,
    rngs: Mapping[str, np.random.Generator],  # each objective's, for this step
    factor: float = 1.0,  # the share of the peak learning rate
    pieces: _Pieces | None = None,  # to take a batch in several pieces, or only a part of it
) -> Tensor:
    """Returns each objective's mean cross-entropy, still on the model's device."""
    losses = torch.zeros(len(objectives), device=model.device)
    for index, (name, objective) in enumerate(objectives.items()):
        examples = objective.examples(step, rngs[name])
        labelled = max(1, int((examples.labels != IGNORE).sum()))
        batches = pieces(name, examples) if pieces else [labelled_batch(examples, model.device)]
        for batch, targets in batches:
            logits = objective.logits(model, batch) if objective._own_head else model(batch)
            loss = F.cross_entropy(logits, targets, reduction="sum") / labelled
            optimizer.backward(objective.weight() * loss)  # gradients add up until the update
            losses[index] += loss.detach()
    optimizer.step(factor)
    return losses
