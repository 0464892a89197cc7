"""A batch without padding.

Utterances average 9 tokens and a few have 60, so padding would waste most of the work. The model
keeps its tokens flat, [T, D]. Only attention needs sentence boundaries, and gets a grid:

    flat   a a a a b b c c c        grid   a a a a b b     a mask lets each slot see
           (three sentences)               c c c . . .     its own sentence, and no other

Short sentences share a row, because attention over a few tokens costs as much as over ROW of them.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from babylm.data.sequences import positions

ROW = 32  # slots; longer sentences get a second, wider grid


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [T]
    positions: Tensor  # [T] each token's place in its sentence
    keep: Tensor  # [K] the tokens whose output is wanted
    grids: list[Tensor]  # each a mask [B, L, L], true where one slot may see another
    token_of_slot: Tensor  # [all the grids' slots] to scatter
    slot_of_token: Tensor  # [T] to gather back


def make_batch(
    ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, device: torch.device
) -> Batch:
    """From sentences end to end. The indices are worked out on the host, so a GPU never waits."""
    first_slot = np.empty_like(lengths)
    shapes: list[tuple[int, int]] = []
    for group in filter(np.any, (lengths <= ROW, lengths > ROW)):
        starts, shape = _pack(lengths[group])
        first_slot[group] = starts + sum(rows * width for rows, width in shapes)
        shapes.append(shape)
    sizes, place = [rows * width for rows, width in shapes], positions(lengths)
    slot_of_token = np.repeat(first_slot, lengths) + place
    token_of_slot, sentence_of_slot = np.zeros(sum(sizes), int), np.full(sum(sizes), -1)
    token_of_slot[slot_of_token] = np.arange(len(ids))
    sentence_of_slot[slot_of_token] = np.repeat(np.arange(len(lengths)), lengths)
    parts = to_device(sentence_of_slot, device).split(sizes)
    grids = (part.view(shape) for part, shape in zip(parts, shapes, strict=True))
    return Batch(
        ids=to_device(ids, device),
        positions=to_device(place, device),
        keep=to_device(keep, device),
        grids=[grid[:, :, None] == grid[:, None, :] for grid in grids],
        token_of_slot=to_device(token_of_slot, device),
        slot_of_token=to_device(slot_of_token, device),
    )


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(array, dtype=torch.int64)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _pack(lengths: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Each sentence's first slot, and the grid's shape. Longest first, into the first gap."""
    width = max(ROW, -(-int(lengths.max()) // 8) * 8)
    room, starts = np.full(len(lengths), width), np.empty_like(lengths)
    for sentence in np.argsort(-lengths, kind="stable"):
        row = (room >= lengths[sentence]).argmax()
        starts[sentence] = (row + 1) * width - room[row]
        room[row] -= lengths[sentence]
    return starts, (int(np.count_nonzero(room < width)), width)
