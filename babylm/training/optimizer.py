"""One update from the gradients: unscale (in float16), clip, and take an AdamW step."""

from typing import Any

import torch
from torch import Tensor, nn

from babylm.config import TrainingConfig
from babylm.hardware import Hardware
from babylm.training import distributed
from babylm.training.muon import Muon


class Optimizer:
    def __init__(
        self,
        model: nn.Module,
        settings: TrainingConfig,
        hardware: Hardware,
        saved: dict[str, Any] | None = None,  # the state_dict of one that is to be continued
    ) -> None:
        self.settings = settings
        self.parameters = list(model.parameters())
        self.hardware = hardware
        self.optimizers = _make_optimizers(model, settings, hardware)
        self.peak_rates = [group["lr"] for group in self.groups()]
        # Small gradients vanish in float16, unless the loss is scaled up first.
        self.scaler = torch.GradScaler(
            hardware.device.type, enabled=hardware.precision == "float16"
        )
        if saved is not None:
            self.load_state_dict(saved)

    def groups(self) -> list[dict[str, Any]]:
        """A group is some weights, with the learning rate and other settings that they share."""
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def backward(self, loss: Tensor) -> None:
        self.scaler.scale(loss).backward()

    def step(self, factor: float) -> None:
        """Update the weights at `factor` times the peak rate, and clear the gradients."""
        gradients = [p.grad for p in self.parameters if p.grad is not None]
        distributed.total_each(gradients)  # Each process has the gradient of its own share.
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        norm = nn.utils.get_total_norm(gradients)
        nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip, norm)

        # The scaler would skip only the optimizer whose gradients overflowed, but both must skip.
        # Asking makes the host wait for a GPU, so it is done only with Muon in float16.
        overflowed = self.scaler.is_enabled() and len(self.optimizers) > 1 and not norm.isfinite()
        for group, peak_rate in zip(self.groups(), self.peak_rates, strict=True):
            group["lr"] = factor * peak_rate
        for optimizer in self.optimizers:
            if not overflowed:
                self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()

    def state_dict(self) -> dict[str, Any]:
        states = [optimizer.state_dict() for optimizer in self.optimizers]
        return {"optimizers": states, "scaler": self.scaler.state_dict()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Take back the running averages. Settings such as the betas stay as the code has them."""
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            both = zip(optimizer.param_groups, saved["param_groups"], strict=True)
            groups = [now | {"params": before["params"]} for now, before in both]
            optimizer.load_state_dict(saved | {"param_groups": groups})
        if state["scaler"]:  # It is empty unless the run was in float16.
            self.scaler.load_state_dict(state["scaler"])


def _make_optimizers(
    model: nn.Module, settings: TrainingConfig, hardware: Hardware
) -> list[torch.optim.Optimizer]:
    """AdamW for all the weights, or Muon for the blocks' matrices and AdamW for the others."""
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
        {"params": vectors, "weight_decay": 0.0},  # Biases and norms do not decay.
    ]
    if order_head:
        head_rate = rate * settings.order_head_rate
        groups.append({"params": order_head, "weight_decay": 0, "lr": head_rate})
    optimizers: list[torch.optim.Optimizer] = [
        torch.optim.AdamW(groups, rate, eps=settings.adam_epsilon, fused=True)
    ]
    if for_muon:
        dtype = torch.bfloat16 if hardware.precision == "bfloat16" else torch.float32
        optimizers.append(Muon(for_muon, rate, settings.weight_decay, dtype))
    return optimizers
