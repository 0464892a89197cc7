"""A batch without padding: the one seam between the Transformer and what makes it quick.

Utterances average 9 tokens and a few have 60, so padding would waste most of the work. The model
keeps its tokens flat, [T, D]. Only attention needs sentence boundaries, and gets a grid:

    flat   a a a a b b c c c        grid   a a a a b b     a mask lets each slot see
           (three sentences)               c c c . . .     its own sentence, and no other

Short sentences share a row, because attention over a few tokens costs as much as over ROW of them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from babylm.config import ModelConfig
from babylm.data.sequences import IGNORE, Examples, positions

ROW = 32  # slots; longer sentences get a second, wider grid


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [T]
    positions: Tensor  # [T] each token's place in its sentence
    keep: Tensor  # [K] the tokens whose output is wanted
    grids: list[Tensor]  # each a mask [B, L, L], true where one slot may see another
    token_of_slot: Tensor  # [all the grids' slots] to scatter
    slot_of_token: Tensor  # [T] to gather back
    causal: bool = False


def labelled_batch(examples: Examples, device: torch.device) -> tuple[Batch, Tensor]:
    """A batch that keeps the tokens that have labels, and those labels."""
    keep = np.flatnonzero(examples.labels != IGNORE)
    batch = make_batch(examples.ids, examples.lengths, keep, device, examples.causal)
    return batch, to_device(examples.labels[keep], device)


def make_batch(
    ids: np.ndarray,
    lengths: np.ndarray,
    keep: np.ndarray,
    device: torch.device,
    causal: bool = False,  # each token sees only itself and earlier ones
) -> Batch:
    """From sentences end to end. The indices are worked out on the host, so a GPU never waits."""
    first_slot = np.empty_like(lengths)
    shapes: list[tuple[int, int]] = []
    for group in filter(np.any, (lengths <= ROW, lengths > ROW)):
        starts, shape = _pack(lengths[group], coarse=device.type == "mps")
        first_slot[group] = starts + sum(rows * width for rows, width in shapes)
        shapes.append(shape)
    sizes, place = [rows * width for rows, width in shapes], positions(lengths)
    slot_of_token = np.repeat(first_slot, lengths) + place
    token_of_slot, sentence_of_slot = np.zeros(sum(sizes), int), np.full(sum(sizes), -1)
    token_of_slot[slot_of_token] = np.arange(len(ids))
    sentence_of_slot[slot_of_token] = np.repeat(np.arange(len(lengths)), lengths)
    parts = to_device(sentence_of_slot, device).split(sizes)
    grids = (part.view(shape) for part, shape in zip(parts, shapes, strict=True))
    masks = [grid[:, :, None] == grid[:, None, :] for grid in grids]
    return Batch(
        ids=to_device(ids, device),
        positions=to_device(place, device),
        keep=to_device(keep, device),
        grids=[mask.tril() for mask in masks] if causal else masks,
        token_of_slot=to_device(token_of_slot, device),
        slot_of_token=to_device(slot_of_token, device),
        causal=causal,
    )


def within_sentences(
    formula: Callable[..., tuple[Tensor, Tensor]],
    qkv: Tensor,  # [T, 3, H, E]
    batch: Batch,
    rate: float,  # of dropout
    config: ModelConfig,
    keep: Tensor | None = None,  # the tokens whose output is wanted; None: all
    maps: list[Tensor] | None = None,  # each grid's attention weights are added to this
) -> Tensor:
    """[T, H, E]: attention within each sentence, by the formula or by torch's kernel for it."""
    quicker = qkv.is_cuda or (not rate and qkv.dtype == torch.float32)  # else a CPU's SDPA is slow
    fused = quicker if config.attention == "auto" else config.attention == "sdpa"
    fused = fused and maps is None and not (rate and qkv.is_mps)  # MPS's SDPA refuses dropout
    sizes, outputs = [mask[..., 0].numel() for mask in batch.grids], []
    slots = qkv.index_select(0, batch.token_of_slot)
    grids = slots.split(sizes) if len(sizes) > 1 else [slots]  # to split and join costs copies
    for grid, mask in zip(grids, batch.grids, strict=True):
        q, k, v = (x.transpose(1, 2) for x in grid.unflatten(0, mask.shape[:2]).unbind(2))
        if fused:
            y = F.scaled_dot_product_attention(q, k, v, mask[:, None], dropout_p=rate)
        else:
            y, weights = formula(q, k, v, mask, rate)  # [B, H, L, E]
            if maps is not None:
                maps.append(weights)
        outputs.append(y.transpose(1, 2).flatten(0, 1))  # [B * L, H, E]
    wanted = batch.slot_of_token if keep is None else batch.slot_of_token[keep]
    return (torch.cat(outputs) if len(sizes) > 1 else outputs[0]).index_select(0, wanted)


def to_device(array: np.ndarray, device: torch.device) -> Tensor:
    tensor = torch.as_tensor(array, dtype=torch.int64)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _pack(lengths: np.ndarray, coarse: bool) -> tuple[np.ndarray, tuple[int, int]]:
    """Each sentence's first slot, and the grid's shape. Longest first, into the first gap."""
    step = ROW if coarse else 8  # MPS compiles a graph for every shape, so it gets fewer
    width = max(ROW, -(-int(lengths.max()) // step) * step)
    room, starts = np.full(len(lengths), width), np.empty_like(lengths)
    for sentence in np.argsort(-lengths, kind="stable"):
        row = (room >= lengths[sentence]).argmax()
        starts[sentence] = (row + 1) * width - room[row]
        room[row] -= lengths[sentence]
    rows = int(np.count_nonzero(room < width))
    return starts, (rows + -rows % 16 if coarse else rows, width)
