"""The training loop: one stage, and one step (Shah, section 3).

    for each stage, which is a year of the child's age:
        for each step:
            take a batch, mask it, run the model, take the loss, run backward, and update

experiments/minimal.py has the outer loop in its plainest form. train.py runs the same loop through
trainer.py, which adds logging, validation and checkpoints.

No random generator outlives a step. Every draw comes from the seed, the stage and the step, so a
run that resumes from its step number goes on exactly as an unbroken run would.
"""

from collections.abc import Iterator, Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import Config
from babylm.data.sequences import IGNORE
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import own_random_state
from babylm.model.batch import labelled_batch
from babylm.seeds import derive_seed, generator
from babylm.training import distributed
from babylm.training.objectives import Objective
from babylm.training.optimizer import Optimizer, learning_rate_factor
from babylm.training.registry import make_objectives
from babylm.training.sampled import draw_sample, sampled_logits


def train_stage(
    model: nn.Module,
    optimizer: Optimizer,
    stage: Stage,
    tokenizer: Tokenizer,
    config: Config,
    first_step: int = 0,
) -> Iterator[tuple[int, Tensor]]:
    """Train on one stage. After each update, yield the step's number and its losses.

    This is a generator, so nothing happens until you loop over it. Between two steps, the caller
    may log, save or test the model, or stop.
    """
    objectives = make_objectives(config, stage, tokenizer)
    model.train()
    for step in range(first_step, stage.steps):
        yield step, train_step(model, objectives, optimizer, config, stage, step)


def train_step(
    model: nn.Module,
    objectives: Mapping[str, Objective],
    optimizer: Optimizer,
    config: Config,
    stage: Stage,
    step: int,  # counted from the stage's start
) -> Tensor:
    """Update the weights once. Returns a tensor with each objective's mean cross-entropy."""
    hardware = optimizer.hardware
    losses = torch.zeros(len(objectives), device=hardware.device)
    for index, (name, objective) in enumerate(objectives.items()):
        rng = generator(config.seed, stage.number, step, name)
        examples = objective.examples(step, rng)  # This takes the step's batch, and masks it.
        label_count = max(1, int((examples.labels != IGNORE).sum()))
        sample = draw_sample(examples, objective, rng) if objective.negatives else None

        # There is just one micro-batch, unless training.accumulate or torchrun divides the batch.
        for number, part in distributed.micro_batches(examples, config.training.accumulate):
            batch, targets = labelled_batch(part, hardware.device, hardware.compiles_each_shape)
            dropout_seed = derive_seed(config.seed, stage.number, step, name, number)
            with own_random_state(hardware.device, dropout_seed), hardware.autocast():
                if sample is None:
                    logits = objective.logits(model, batch)  # [K, V]
                else:  # The laptop recipes save time with a sampled softmax.
                    logits, targets = sampled_logits(model, objective, batch, targets, sample)
            loss = F.cross_entropy(logits.float(), targets, reduction="sum") / label_count
            optimizer.backward(objective.weight() * loss)  # Gradients add up until the update.
            losses[index] += loss.detach()

    optimizer.step(learning_rate_factor(stage, step, config.training))
    return distributed.total(losses)
