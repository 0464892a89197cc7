"""One update from the gradients: unscale (in float16), clip, and take an AdamW step."""

from typing import Any

import torch
from torch import nn

from babylm.config import TrainingConfig
from babylm.hardware import Hardware
from babylm.training.muon import Muon


class Optimizer:
    def __init__(self, model: nn.Module, settings: TrainingConfig, hardware: Hardware) -> None:
        self.settings, self.parameters = settings, list(model.parameters())
        rate, decay = settings.learning_rate, settings.weight_decay
        vectors, matrices, for_muon = [], [], []
        for name, parameter in model.named_parameters():
            if parameter.ndim == 1:
                vectors.append(parameter)  # biases and norms do not decay
            elif settings.optimizer == "muon" and ".blocks." in name:
                for_muon.append(parameter)
            else:
                matrices.append(parameter)
        groups: list[dict] = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
        adamw = torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
        dtype = torch.bfloat16 if hardware.precision == "bfloat16" else torch.float32
        self.optimizers = [adamw, Muon(for_muon, rate, decay, dtype)] if for_muon else [adamw]
        # Small gradients vanish in float16, unless the loss is scaled up first.
        self.scaler = torch.GradScaler(
            hardware.device.type, enabled=hardware.precision == "float16"
        )

    def step(self, factor: float) -> None:
        """Update the weights at `factor` times the peak rate, and clear the gradients."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(self.parameters, self.settings.clip)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = factor * self.settings.learning_rate
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        states = [optimizer.state_dict() for optimizer in self.optimizers]
        return {"optimizers": states, "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        if state["scaler"]:  # empty unless the run was in float16
            self.scaler.load_state_dict(state["scaler"])
