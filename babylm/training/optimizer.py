"""One update from the gradients: unscale (in float16), clip, and take an AdamW step."""

from typing import Any

import torch
from torch import Tensor, nn

from babylm.config import TrainingConfig
from babylm.hardware import Hardware
from babylm.training.muon import Muon


class Optimizer:
    def __init__(self, model: nn.Module, settings: TrainingConfig, hardware: Hardware) -> None:
        self.settings, self.parameters = settings, list(model.parameters())
        self._kind = hardware.device.type
        rate, decay = settings.learning_rate, settings.weight_decay
        vectors, matrices, for_muon, slowed = [], [], [], []
        for name, parameter in model.named_parameters():
            if name.startswith("order_head.") and settings.order_head_rate != 1:
                slowed.append(parameter)
            elif parameter.ndim == 1:
                vectors.append(parameter)  # biases and norms do not decay
            elif settings.optimizer == "muon" and ".blocks." in name:
                for_muon.append(parameter)
            else:
                matrices.append(parameter)
        groups: list[dict] = [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}]
        if slowed:
            groups.append({"params": slowed, "weight_decay": 0, "share": settings.order_head_rate})
        adamw = torch.optim.AdamW(groups, rate, weight_decay=decay, fused=True)
        dtype = torch.bfloat16 if hardware.precision == "bfloat16" else torch.float32
        self.optimizers = [adamw, Muon(for_muon, rate, decay, dtype)] if for_muon else [adamw]
        # Small gradients vanish in float16, unless the loss is scaled up first.
        self.scaler = torch.GradScaler(self._kind, enabled=hardware.precision == "float16")

    def backward(self, loss: Tensor) -> None:
        with torch.autocast(self._kind, enabled=False):  # 16 bits are for the forward pass
            self.scaler.scale(loss).backward()

    def step(self, factor: float) -> None:
        """Update the weights at `factor` times the peak rate, and clear the gradients."""
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.get_total_norm([p.grad for p in self.parameters if p.grad is not None])
        if self._kind != "cpu" or norm > self.settings.clip:  # to ask a GPU would make it wait
            nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm)
        # The scaler would skip only the optimizer whose gradients overflowed. All must skip.
        skip = self.scaler.is_enabled() and len(self.optimizers) > 1 and not norm.isfinite()
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = factor * self.settings.learning_rate * group.get("share", 1)
            if not skip:
                with torch.autocast(self._kind, enabled=False):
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
