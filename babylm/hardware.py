"""The device: choosing it and its precision, and borrowing its random numbers."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import torch

from babylm.messages import UserError, notice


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
    """CUDA if there is one, else the CPU. Under torchrun, one GPU a process."""
    mps = torch.backends.mps.is_available()
    present = ["cpu", *["mps"] * mps, *(f"cuda:{n}" for n in range(torch.cuda.device_count()))]
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if name not in present:
        raise UserError(f"There is no device {name!r} here. Use --device {' or '.join(present)}.")
    if name == "mps":
        notice(
            "MPS compiles a graph for every shape of batch, so shapes are rounded, and the first "
            "steps are slow. It is unmeasured, and may be slower than --device cpu."
        )
    return torch.device(name)


def choose_precision(device: torch.device, setting: str = "auto") -> str:
    """16 bits only where the processor has them. Emulated bfloat16 is slower than float32."""
    if setting != "auto":
        return setting
    if device.type == "cuda":  # is_bf16_supported() is true on a T4, by emulation
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)  # it is private
    return "bfloat16" if device.type == "cpu" and native() else "float32"


@contextmanager
def own_random_state(device: torch.device, seed: int | None = None) -> Iterator[None]:
    """Dropout draws from torch's global generator. Borrow it, and give it back as it was."""
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
            if gpus:
                getattr(torch, device.type).manual_seed(seed)
        yield


@cache
def keep_freed_memory() -> None:
    """glibc gives large blocks back to the system, which then clears them again for every step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(-1, 1 << 29)  # M_TRIM_THRESHOLD: keep up to 512 MB that are free
        mallopt(-3, 1 << 25)  # M_MMAP_THRESHOLD: take blocks of up to 32 MB from them
