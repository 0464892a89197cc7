"""A batch without padding, and the one way to make it.

Utterances average 9 tokens and a few have 60, so padding would waste most of the work. A model
therefore gets its tokens flat, as [T]. Only attention needs a rectangle, so it gets a grid:

    flat   a a a a b b c c c        grid   a a a a b b     A mask lets each slot see
           (three sentences)               c c c . . .     its own sentence, and no other.

Short sentences share a row, because attention over a few tokens costs as much as over ROW of them.
A sentence's tokens stay side by side, so the distance between two slots is that between two tokens.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples, positions

ROW = 32  # The slots in a row. Longer sentences get a second, wider grid.


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [T] the sentences' tokens, end to end
    positions: Tensor  # [T] each token's place in its sentence
    keep: Tensor  # [K] the tokens at which the model is asked for an answer
    grids: list[Tensor]  # a mask [B, L, L] for each grid, true where one slot may see another
    token_of_slot: Tensor  # [S] the token that fills each slot of the grids
    slot_of_token: Tensor  # [T] the slot that each token fills
    causal: bool = False  # whether each token may see only itself and earlier ones
    lengths: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # of the sentences
    candidates: Tensor | None = None  # [C] the only tokens whose logits are needed; None means all


def labelled_batch(
    examples: Examples, device: torch.device, rounded: bool = False
) -> tuple[Batch, Tensor]:
    """A batch that keeps the tokens that have labels, and the right answer at each of them."""
    ids, lengths = examples.ids, examples.lengths
    keep = np.flatnonzero(examples.labels != IGNORE)
    targets = examples.labels[keep]
    if examples.candidates is not None:
        targets = np.searchsorted(examples.candidates, targets)  # their places among the candidates
    if rounded:
        sizes = 8 if device.type == "mps" else 64
        ids, lengths, keep, targets = round_sizes(ids, lengths, keep, targets, sizes)
    batch = make_batch(ids, lengths, keep, device, examples.causal)
    if examples.candidates is not None:
        batch = replace(batch, candidates=to_device(examples.candidates, device))
    return batch, to_device(targets, device)


def make_batch(
    ids: np.ndarray,
    lengths: np.ndarray,
    keep: np.ndarray,
    device: torch.device,
    causal: bool = False,
) -> Batch:
    """Lay sentences out in grids. This is done in numpy, so that a GPU is never waited for."""
    first_slots, shapes = _lay_out(lengths, few_shapes=device.type == "mps")
    sizes = [rows * width for rows, width in shapes]
    places = positions(lengths)
    slot_of_token = np.repeat(first_slots, lengths) + places

    # An empty slot holds a copy of token 0, and belongs to sentence -1, which no token can see.
    token_of_slot = np.zeros(sum(sizes), int)
    token_of_slot[slot_of_token] = np.arange(len(ids))
    sentence_of_slot = np.full(sum(sizes), -1)
    sentence_of_slot[slot_of_token] = np.repeat(np.arange(len(lengths)), lengths)

    masks = []
    for part, shape in zip(to_device(sentence_of_slot, device).split(sizes), shapes, strict=True):
        sentence = part.view(shape)  # [B, L]
        same_sentence = sentence[:, :, None] == sentence[:, None, :]  # [B, L, L]
        masks.append(same_sentence.tril() if causal else same_sentence)
    return Batch(
        ids=to_device(ids, device),
        positions=to_device(places, device),
        keep=to_device(keep, device),
        grids=masks,
        token_of_slot=to_device(token_of_slot, device),
        slot_of_token=to_device(slot_of_token, device),
        causal=causal,
        lengths=lengths,
    )


def to_grids(x: Tensor, batch: Batch) -> list[Tensor]:
    """[T, ...] -> [B, L, ...] for each grid."""
    shapes = [mask.shape[:2] for mask in batch.grids]
    parts = batch.token_of_slot.split([rows * width for rows, width in shapes])
    return [
        x.index_select(0, tokens).unflatten(0, shape)
        for tokens, shape in zip(parts, shapes, strict=True)
    ]


def from_grids(grids: list[Tensor], batch: Batch, keep: Tensor | None = None) -> Tensor:
    """[B, L, ...] for each grid -> [T, ...], or [K, ...] for the tokens in `keep`."""
    slots = torch.cat([grid.flatten(0, 1) for grid in grids])
    wanted = batch.slot_of_token if keep is None else batch.slot_of_token[keep]
    return slots.index_select(0, wanted)


def to_device(array: np.ndarray, device: torch.device, dtype: torch.dtype = torch.int64) -> Tensor:
    tensor = torch.as_tensor(array, dtype=dtype)
    if device.type == "cuda":  # A copy from pinned memory does not make the host wait.
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple


def round_sizes(
    ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, labels: np.ndarray, sizes: int = 64
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add a few ignored tokens, so that only `sizes` sizes lie under the next power of two.

    The loss stays the same. Some devices compile a kernel for every shape that they meet, and
    are slower and use more memory if every batch has a new one.
    """

    def missing(count: int) -> int:
        next_power_of_two = 2 ** count.bit_length()
        return round_up(count, max(4, next_power_of_two // sizes)) - count

    more_tokens, more_kept = missing(len(ids)), missing(len(keep))
    return (
        np.pad(ids, (0, more_tokens)),
        np.pad(lengths, (0, more_tokens), constant_values=1),
        np.pad(keep, (0, more_kept)),
        np.pad(labels, (0, more_kept), constant_values=IGNORE),
    )


def _lay_out(lengths: np.ndarray, few_shapes: bool) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """Each sentence's first slot, and each grid's rows and width."""
    first_slots = np.empty_like(lengths)
    shapes = []
    slots_so_far = 0
    for group in (lengths <= ROW, lengths > ROW):
        if not group.any():
            continue
        width = max(ROW, round_up(int(lengths[group].max()), ROW if few_shapes else 8))
        starts, rows = _pack(lengths[group], width)
        if few_shapes:
            rows = round_up(rows, 16)
        first_slots[group] = slots_so_far + starts
        shapes.append((rows, width))
        slots_so_far += rows * width
    return first_slots, shapes


def _pack(lengths: np.ndarray, width: int) -> tuple[np.ndarray, int]:
    """Put each sentence, longest first, in the first row with room. Returns starts and rows."""
    used = np.zeros(len(lengths), int)  # At worst, every sentence needs a row of its own.
    starts = np.empty_like(lengths)
    for sentence in np.argsort(-lengths, kind="stable"):
        row = (used <= width - lengths[sentence]).argmax()
        starts[sentence] = row * width + used[row]
        used[row] += lengths[sentence]
    return starts, int(np.count_nonzero(used))
