"""One training step, whether on one process or many, and in one piece or accumulated."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from babylm.config import Config
from babylm.data.sequences import IGNORE, Examples
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import Hardware
from babylm.model.heads import Model
from babylm.seeds import derive_seed, generator
from babylm.training import distributed
from babylm.training.loss import summed_loss
from babylm.training.objectives import OBJECTIVES, Objective
from babylm.training.optimizer import Optimizer


class Losses(nn.Module):
    """Every objective's loss in one forward pass, which is what DistributedDataParallel needs."""

    def __init__(self, model: Model, objectives: dict[str, Objective]) -> None:
        super().__init__()
        self.model, self.objectives = model, objectives

    def forward(self, batches: dict[str, Examples], piece: int, pieces: int, seed: int) -> Tensor:
        """One piece's part of each mean loss. Over all pieces, the parts add up to the mean."""
        losses = []
        for name, objective in self.objectives.items():
            torch.manual_seed(derive_seed(seed, name, piece))  # for dropout
            loss = summed_loss(self.model, objective, batches[name].part(piece, pieces))
            # Pieces differ in their counts of labels, so a mean of their means would be wrong.
            losses.append(loss / max(1, int((batches[name].labels != IGNORE).sum())))
        return torch.stack(losses)


class Updater:
    """One stage's objectives and optimizer."""

    def __init__(
        self, model: Model, config: Config, stage: Stage, tokenizer: Tokenizer, hardware: Hardware
    ) -> None:
        self.config, self.stage, self.hardware = config, stage, hardware
        made = {name: kind(config, stage, tokenizer) for name, kind in OBJECTIVES.items()}
        self.objectives = {
            name: objective for name, objective in made.items() if objective.weight()
        }
        self.weights = torch.tensor([o.weight() for o in self.objectives.values()]).to(model.device)
        self.optimizer = Optimizer(model, config.training, hardware)
        self.losses: nn.Module = Losses(model, self.objectives).train()
        if distributed.processes() > 1:
            idle_head = config.word_order.enabled and "order" not in self.objectives
            self.losses = DistributedDataParallel(self.losses, find_unused_parameters=idle_head)

    def update(self, step: int) -> Tensor:
        """Take the stage's `step`-th step. Returns each objective's loss, still on the device."""
        place = self.config.seed, self.stage.number, step
        batches = {
            name: objective.examples(step, generator(*place, name))
            for name, objective in self.objectives.items()
        }
        processes, accumulate = distributed.processes(), self.config.training.accumulate
        total = torch.zeros_like(self.weights)
        for index in range(accumulate):
            piece = distributed.rank() * accumulate + index
            postpone = isinstance(self.losses, DistributedDataParallel) and index < accumulate - 1
            with self.losses.no_sync() if postpone else nullcontext():  # type: ignore[operator]
                with self.hardware.autocast():
                    losses = self.losses(
                        batches, piece, processes * accumulate, derive_seed(*place)
                    )
                loss = (losses * self.weights).sum() * processes  # DDP averages; we want the sum
                self.optimizer.scaler.scale(loss).backward()
            total += losses.detach()
        self.optimizer.step(self.stage.schedule.factor(step))
        return distributed.total(total)
