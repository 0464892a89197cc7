"""Choosing the device and the precision."""

import os
from dataclasses import dataclass

import torch

from babylm.messages import UserError


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str = "float32"  # of the forward pass in training; weights and scores are float32

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "float32"
        return torch.autocast(self.device.type, getattr(torch, self.precision), enabled=mixed)

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)} in {self.precision}"
        threads = f" ({torch.get_num_threads()} threads)" if self.device.type == "cpu" else ""
        return f"{self.device}{threads} in {self.precision}"


def choose_device(name: str = "auto") -> torch.device:
    """CUDA if there is one, else Apple's MPS, else the CPU. Under torchrun, one GPU a process."""
    mps = torch.backends.mps.is_available()
    present = ["cpu", *["mps"] * mps, *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]
    if name == "auto":
        alone = "WORLD_SIZE" not in os.environ  # MPS cannot be distributed
        name = "cuda" if torch.cuda.is_available() else "mps" if mps and alone else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if name not in present:
        raise UserError(f"There is no device {name!r} here. Use --device {' or '.join(present)}.")
    return torch.device(name)


def choose_precision(device: torch.device, setting: str = "auto") -> str:
    """16 bits only where the processor has them. Emulated bfloat16 is slower than float32."""
    if setting != "auto":
        return setting
    if device.type == "cuda":  # is_bf16_supported() is true on a T4, by emulation
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"
