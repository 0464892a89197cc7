"""The device that the model runs on: choosing it, its precision, and its random generator."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from babylm.messages import UserError, notice


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str = "float32"  # of the forward pass in training; weights and scores are float32

    def autocast(self) -> torch.autocast:
        mixed = self.precision != "float32"
        return torch.autocast(self.device.type, getattr(torch, self.precision), enabled=mixed)

    @property
    def compiles_each_shape(self) -> bool:
        """Does the device compile a kernel for each shape of tensor? Then fewer shapes pay off."""
        in_16_bits = self.precision != "float32"
        return self.device.type == "mps" or (self.device.type == "cpu" and in_16_bits)

    def __str__(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)} in {self.precision}"
        threads = f" ({torch.get_num_threads()} threads)" if self.device.type == "cpu" else ""
        return f"{self.device}{threads} in {self.precision}"


def choose_device(name: str = "auto") -> torch.device:
    """CUDA if there is one, else the CPU. Under torchrun, one GPU a process."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.append("mps")
    present += [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    chosen_for_user = name == "auto"
    if chosen_for_user:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    if name not in present:
        raise UserError(f"There is no device {name!r} here. Use --device {' or '.join(present)}.")
    if name.startswith("cuda") and (problem := _missing_kernels(torch.device(name))):
        if not chosen_for_user:
            raise UserError(f"{problem} Until then, use --device cpu.")
        notice(f"{problem} Until then, the CPU is used.")
        name = "cpu"
    if name == "mps":
        notice(
            "MPS compiles a graph for every shape of batch, so the first steps are slow. It is "
            "unmeasured, and may be slower than --device cpu."
        )
    return torch.device(name)


def _missing_kernels(gpu: torch.device) -> str | None:
    """A kernel, `sm_80`, runs on later GPUs of its generation, and `compute_80` on any later."""
    major, minor = torch.cuda.get_device_capability(gpu)
    own = 10 * major + minor
    built = re.findall(r"(sm|compute)_(\d+)", str(torch.cuda.get_arch_list()))
    usable = [int(n) <= own and (kind == "compute" or int(n) // 10 == major) for kind, n in built]
    if any(usable) or not built:
        return None
    age = "an older" if own < 100 else "a newer"  # Recent versions of CUDA drop old GPUs.
    return (
        f"This build of torch has no kernels for the {torch.cuda.get_device_name(gpu)}. Install "
        f"a build for {age} CUDA, which you can choose at pytorch.org/get-started."
    )


def choose_precision(device: torch.device, setting: str = "auto") -> str:
    """16 bits only where the processor has them. Emulated bfloat16 is slower than float32."""
    if setting != "auto":
        return setting
    if device.type == "cuda":  # is_bf16_supported() is true on a T4, by emulation
        return "bfloat16" if torch.cuda.get_device_capability(device)[0] >= 8 else "float16"
    native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    return "bfloat16" if device.type == "cpu" and native() else "float32"


def device_of(model: nn.Module) -> torch.device:
    return next(model.parameters()).device


def to_device(array: np.ndarray, device: torch.device, dtype: torch.dtype = torch.int64) -> Tensor:
    tensor = torch.as_tensor(array, dtype=dtype)
    if device.type == "cuda":  # From pinned memory, the CPU need not wait for the copy to finish.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


@contextmanager
def own_random_state(device: torch.device, seed: int | None = None) -> Iterator[None]:
    """Seed torch's global generator, which dropout draws from, and restore its state afterwards."""
    gpus = [] if device.type == "cpu" else [device]
    with torch.random.fork_rng(gpus, device_type=device.type):
        if seed is not None:
            torch.default_generator.manual_seed(seed)
            if device.type == "cuda":
                with torch.cuda.device(device):  # manual_seed only seeds the current GPU.
                    torch.cuda.manual_seed(seed)
            elif device.type == "mps":
                torch.mps.manual_seed(seed)
        yield
