"""Updating the weights: AdamW, gradient clipping and the learning rate (Shah, section 3.3)."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from babylm.config import TrainingConfig, for_stage
from babylm.data.stages import Stage
from babylm.hardware import Hardware
from babylm.training import distributed
from babylm.training.muon import Muon


@dataclass(frozen=True)
class Schedule:
    """The learning rate rises linearly during the warm-up, and then falls linearly to 0."""

    steps: int
    warmup: int
    decay: bool = True  # If false, the rate stays at its peak after the warm-up.

    @classmethod
    def fit(cls, steps: int, warmup: float, decay: bool = True) -> "Schedule":
        """A warm-up under 1 is a share of the steps. One that is too long becomes 10% of them."""
        if warmup >= steps:
            return cls(steps, steps // 10, decay)
        return cls(steps, int(warmup * steps if warmup < 1 else warmup), decay)

    def factor(self, step: int) -> float:
        """The learning rate at a step counted from 0, as a share of the peak. It is never 0."""
        if step < self.warmup:
            return (step + 1) / self.warmup
        if not self.decay:
            return 1.0
        return (self.steps - step) / (self.steps - self.warmup)


def schedule_of(stage: Stage, settings: TrainingConfig) -> tuple[Schedule, int]:
    """The schedule that a stage follows, and the step of it at which the stage starts."""
    if settings.restart:  # Shah gives each stage a schedule of its own.
        return Schedule.fit(
            stage.steps, for_stage(settings.warmup, stage.number), settings.decay
        ), 0
    return Schedule.fit(stage.run_steps, settings.warmup[0], settings.decay), stage.steps_before


def learning_rate_factor(stage: Stage, step: int, settings: TrainingConfig) -> float:
    schedule, start = schedule_of(stage, settings)
    return schedule.factor(start + step)


class Optimizer:
    """Call `backward` on each loss of a step, and then call `step` once."""

    def __init__(self, model: nn.Module, settings: TrainingConfig, hardware: Hardware) -> None:
        self.settings = settings
        self.hardware = hardware
        self.parameters = list(model.parameters())
        self.optimizers = make_optimizers(model, settings, hardware)
        self.peak_rates = [group["lr"] for group in self.groups()]
        # Small gradients underflow in float16, so there the loss is scaled up before the backward
        # pass, and the gradients are scaled down after it. Otherwise the scaler does nothing.
        self.scaler = torch.GradScaler(
            hardware.device.type, enabled=hardware.precision == "float16"
        )

    def groups(self) -> list[dict[str, Any]]:
        """torch's parameter groups. Each is some weights, with their learning rate and decay."""
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, factor: float) -> None:
        """Clip the gradients, update at `factor` times the peak rate, and clear the gradients."""
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        distributed.total_each(gradients)  # With several processes, add up their gradients.
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.get_total_norm(gradients)
        nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm)

        for group, peak_rate in zip(self.groups(), self.peak_rates, strict=True):
            group["lr"] = factor * peak_rate
        # After an overflow in float16, the scaler skips only the optimizer that had it. With two
        # optimizers, both must skip.
        overflowed = self.scaler.is_enabled() and len(self.optimizers) > 1 and not norm.isfinite()
        for optimizer in self.optimizers:
            if not overflowed:
                self.scaler.step(optimizer)  # This calls optimizer.step().
            optimizer.zero_grad()
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        states = [optimizer.state_dict() for optimizer in self.optimizers]
        return {"optimizers": states, "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore the running averages. Settings such as the betas stay as the code has them."""
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            groups = optimizer.state_dict()["param_groups"]
            optimizer.load_state_dict({"state": saved["state"], "param_groups": groups})
        if state["scaler"]:  # It is empty unless the run was in float16.
            self.scaler.load_state_dict(state["scaler"])


def make_optimizers(
    model: nn.Module, settings: TrainingConfig, hardware: Hardware
) -> list[torch.optim.Optimizer]:
    """AdamW for all the weights, as in both papers. A recipe may give Muon the blocks' matrices."""
    matrices, vectors, order_head, for_muon = [], [], [], []
    for name, parameter in model.named_parameters():
        if name.startswith("order_head.") and settings.order_head_rate != 1:
            order_head.append(parameter)
        elif parameter.ndim <= 1:
            vectors.append(parameter)
        elif settings.optimizer == "muon" and parameter.ndim == 2 and "blocks" in name.split("."):
            for_muon.append(parameter)
        else:
            matrices.append(parameter)

    rate = settings.learning_rate
    groups: list[dict] = [
        {"params": matrices, "weight_decay": settings.weight_decay},
        {"params": vectors, "weight_decay": 0.0},  # Biases and LayerNorms get no weight decay.
    ]
    if order_head:
        head_rate = rate * settings.order_head_rate
        groups.append({"params": order_head, "weight_decay": 0.0, "lr": head_rate})
    adamw = torch.optim.AdamW(groups, rate, eps=settings.adam_epsilon, fused=True)
    if not for_muon:
        return [adamw]
    dtype = torch.bfloat16 if hardware.precision == "bfloat16" else torch.float32
    return [adamw, Muon(for_muon, rate, settings.weight_decay, dtype)]
