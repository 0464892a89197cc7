"""The whole of training (Shah, section 3).

    for each stage, which is a year of the child's age:
        for each step:
            take a batch, mask it, run the model, take the loss, run backward, and update
        validate on every age, and save

Nothing here keeps a random state. Every draw comes from (seed, stage, step), so a run that is
resumed from its step number goes on exactly as an unbroken one would.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.config import Config
from babylm.data.sequences import IGNORE
from babylm.data.stages import Stage
from babylm.evaluation.validation import Validation
from babylm.hardware import Hardware, own_random_state
from babylm.messages import Stopped
from babylm.model.batch import labelled_batch
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.seeds import derive_seed, generator
from babylm.training import distributed
from babylm.training.average import update_average
from babylm.training.objectives import Objective
from babylm.training.optimizer import Optimizer
from babylm.training.recorder import Recorder
from babylm.training.registry import make_objectives
from babylm.training.sampled import draw_candidates, weigh_candidates
from babylm.training.signals import stop_at_once, stop_between_steps


def train_stages(
    run: Run,
    state: Checkpoint,  # where training starts; it is kept up to date
    stages: list[Stage],
    hardware: Hardware,
    test: Callable[[Trained], dict[str, Any]] = lambda trained: {},  # run after each stage
    last_stage: float = math.inf,
    max_steps: float = math.inf,
) -> None:
    config, settings = state.config, state.config.training
    model = state.model_with(state.weights).to(hardware.device).train()
    validation = Validation(stages, settings.validation_limit)
    to_train = [s for s in stages if s.number <= last_stage and not state.has_finished(s.number)]
    last_step = state.step + max_steps
    recorder = Recorder(run, state, to_train, last_step)

    def validate_and_save() -> None:
        finished = replace(state, finished=True)
        if distributed.is_first():
            with stop_at_once():
                trained = Trained.from_checkpoint(finished, hardware.device)
                scores = validation.measure(trained) | test(trained)
                recorder.save_stage(finished, scores)
        state.finished = True

    if not state.has_finished(0):
        validate_and_save()  # Stage 0 is the untrained model.
    for stage in to_train:
        if state.step >= last_step:
            return
        if state.stage != stage.number:
            state.stage, state.stage_step, state.finished = stage.number, 0, False
        objectives = make_objectives(config, stage, state.tokenizer)
        optimizer = Optimizer(model, settings, hardware, state.optimizer)

        with stop_between_steps() as signals, recorder.stage(stage, objectives, optimizer):
            for step in range(state.stage_step, stage.schedule.steps):
                losses = train_step(model, objectives, optimizer, config, stage, step)
                state.weights = model.state_dict()
                state.step += 1
                state.stage_step += 1
                if settings.average_steps:
                    update_average(state)
                recorder.after_step(losses)  # It logs, and now and then it saves.
                if state.step >= last_step or distributed.in_any_process(bool(signals)):
                    break
        if signals:
            raise Stopped(signals[0])
        if state.stage_step < stage.schedule.steps:
            return

        if settings.restart:  # As in Shah, only the weights carry over to the next stage.
            state.optimizer = None
        validate_and_save()


def train_step(
    model: nn.Module,
    objectives: Mapping[str, Objective],
    optimizer: Optimizer,
    config: Config,
    stage: Stage,
    step: int,  # counted from the stage's start
) -> Tensor:
    """Update the weights once. Returns each objective's mean cross-entropy, on the device."""
    hardware = optimizer.hardware
    step_seed = derive_seed(config.seed, stage.number, step)
    losses = torch.zeros(len(objectives), device=hardware.device)
    for index, (name, objective) in enumerate(objectives.items()):
        rng = generator(config.seed, stage.number, step, name)
        examples = objective.examples(step, rng)  # This takes the step's batch, and masks it.
        if objective.negatives:  # The softmax is then over a sample of the vocabulary.
            examples = draw_candidates(examples, objective.tokenizer.size, objective.negatives, rng)
        labels = max(1, int((examples.labels != IGNORE).sum()))

        # There is one micro-batch, unless training.accumulate or several processes share the work.
        for number, part in distributed.micro_batches(examples, config.training.accumulate):
            batch, targets = labelled_batch(part, hardware.device, hardware.compiles_each_shape)
            dropout_seed = derive_seed(step_seed, name, number)
            with own_random_state(hardware.device, dropout_seed), hardware.autocast():
                logits = objective.logits(model, batch)  # [K, V]
                logits = weigh_candidates(logits, examples)  # Only a sampled softmax needs this.
                loss = F.cross_entropy(logits, targets, reduction="sum") / labels
            optimizer.backward(objective.weight() * loss)  # Gradients add up until the update.
            losses[index] += loss.detach()

    optimizer.step(stage.schedule.factor(step))
    return distributed.total(losses)
