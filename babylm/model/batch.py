"""A batch without padding.

Utterances average 9 tokens and a few have 60, so padding would waste most of the work. The model
keeps its tokens flat, [T, D]. Only attention needs sentences side by side, and gets them as grids:

    flat   a b c d e f g h i        grid   a b c d
           (lengths 4, 2, 3)               g h i .     the key mask hides each `.`
                                           e f . .
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [T]
    positions: Tensor  # [T] each token's place in its sentence
    keep: Tensor  # [K] the tokens whose output is wanted
    grids: list[Tensor]  # each a key mask [B, L], true where a slot holds a token
    token_of_slot: Tensor  # [all the grids' slots] to scatter
    slot_of_token: Tensor  # [T] to gather back


def make_batch(
    ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, device: torch.device
) -> Batch:
    """From sentences end to end. The indices are worked out on the host, so a GPU never waits."""
    starts = lengths.cumsum() - lengths
    masks, tokens = [], []
    for sentences in _similar_lengths(lengths, 200 if device.type == "cpu" else 20_000):
        columns = np.arange(lengths[sentences].max())
        masks.append(columns < lengths[sentences, None])
        tokens.append(starts[sentences, None] + columns * masks[-1])  # spare slots repeat <s>
    token_of_slot = np.concatenate([grid.ravel() for grid in tokens])
    filled = np.flatnonzero(np.concatenate([mask.ravel() for mask in masks]))
    slot_of_token = np.empty(len(ids), dtype=np.int64)
    slot_of_token[token_of_slot[filled]] = filled
    return Batch(
        ids=to_device(ids, device),
        positions=to_device(np.arange(len(ids)) - np.repeat(starts, lengths), device),
        keep=to_device(keep, device),
        grids=[to_device(mask, device) for mask in masks],
        token_of_slot=to_device(token_of_slot, device),
        slot_of_token=to_device(slot_of_token, device),
    )


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(array, dtype=torch.bool if array.dtype == bool else torch.int64)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _similar_lengths(lengths: np.ndarray, worthwhile: int) -> list[np.ndarray]:
    """The sentences of each grid. A further grid must save `worthwhile` slots to pay for itself."""
    order = np.argsort(-lengths, kind="stable")
    cuts, longest = [], lengths.max()
    for place, length in enumerate(lengths[order].tolist()):
        if length <= 0.7 * longest and (longest - length) * (len(order) - place) >= worthwhile:
            cuts.append(place)
            longest = length
    return np.split(order, cuts)
