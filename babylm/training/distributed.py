"""Data-parallel training in several processes, under torchrun. With one, this file does nothing.

Every process builds the same batch and takes its own share of it, so the number of processes does
not change what the model hears. Only the first process reads files and writes the run's folder.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from datetime import timedelta
from typing import Any, TypeVar

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples
from babylm.messages import UserError, quietly

Value = TypeVar("Value")
_is_alone = ContextVar("is_alone", default=False)


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=timedelta(hours=2))  # the first may be downloading
    try:
        with nullcontext() if is_first() else quietly():  # Only the first process speaks.
            yield
    finally:
        dist.destroy_process_group()


@contextmanager
def alone() -> Iterator[None]:
    """Inside this, a process takes its steps as if there were no others."""
    token = _is_alone.set(True)
    try:
        yield
    finally:
        _is_alone.reset(token)


def processes() -> int:
    in_a_group = dist.is_available() and dist.is_initialized() and not _is_alone.get()
    return dist.get_world_size() if in_a_group else 1


def rank() -> int:
    return dist.get_rank() if processes() > 1 else 0


def is_first() -> bool:
    return rank() == 0


def in_any_process(condition: bool) -> bool:
    """True in every process if it is true in any, so that all of them stop at the same step."""
    return bool(total(torch.tensor(int(condition))))


def micro_batches(examples: Examples, accumulate: int) -> Iterator[tuple[int, Examples]]:
    """Divide this process's share of a batch into `accumulate` parts. Yields (number, part)."""
    parts = processes() * accumulate
    for number in range(rank() * accumulate, (rank() + 1) * accumulate):
        chosen = np.arange(len(examples.lengths)) % parts == number
        tokens = np.repeat(chosen, examples.lengths)
        ids, lengths, labels = (
            examples.ids[tokens],
            examples.lengths[chosen],
            examples.labels[tokens],
        )
        if not chosen.any():  # Every process must run a backward pass, so use one unlabelled token.
            ids, lengths, labels = np.array([0]), np.array([1]), np.array([IGNORE])
        yield number, Examples(ids, lengths, labels, examples.causal)


def total(values: Tensor) -> Tensor:
    """The sum over processes."""
    if processes() > 1:
        dist.all_reduce(values)
    return values


def total_each(tensors: list[Tensor]) -> None:
    """Replace each tensor by its sum over processes, in one message."""
    if processes() == 1:
        return
    sums = total(torch.cat([tensor.flatten() for tensor in tensors]))
    for tensor, summed in zip(tensors, sums.split([t.numel() for t in tensors]), strict=True):
        tensor.copy_(summed.view_as(tensor))


def from_first(compute: Callable[[], Value]) -> Value:
    """Compute in the first process, and give all of them its result or its error."""
    if processes() == 1:
        return compute()
    box: list[Any] = [None]
    if is_first():
        try:
            box = [compute()]
        except UserError as error:
            box = [error]
    dist.broadcast_object_list(box)
    if isinstance(box[0], UserError):
        raise box[0]
    return box[0]
