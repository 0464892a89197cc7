"""Packing utterances into the [B, L] tensors that the model reads: B rows of L tokens.

Utterances average 9 tokens and a few have 60. With one utterance to a row, most of the work would
go on padding. So several utterances share a row, and an attention mask keeps them apart:

    ids         a a a a b b . .      Utterances a and b share this row, and . is padding.
    positions   0 1 2 3 0 1 0 0      Each utterance counts its positions from 0.
    mask        [B, L, L]            A token sees its own utterance, and no other.
    keep        K (row, column)s     The model predicts only here. x[keep] is [K, D].

An utterance therefore gets the same result in any batch as it would get alone.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from babylm.data.sequences import IGNORE, Examples, positions
from babylm.hardware import to_device

MIN_WIDTH = 32  # Narrower rows would pack less tightly, and save little time in attention.


@dataclass(frozen=True)
class Batch:
    ids: Tensor  # [B, L]
    positions: Tensor  # [B, L] each token's position in its own utterance
    mask: Tensor  # [B, L, L] mask[b, i, j] is true if, in row b, token i may attend to token j
    keep: tuple[Tensor, Tensor]  # [K], [K] the row and column of each token to be predicted
    causal: bool = False  # If true, a token may see only itself and the tokens before it.
    candidates: Tensor | None = None  # Only a sampled softmax sets this: see training/sampled.py.


def make_batch(
    ids: np.ndarray,  # [T] the utterances end to end
    lengths: np.ndarray,  # [N]
    keep: np.ndarray,  # [K] indices into `ids`. The model's predictions come in this order.
    device: torch.device,
    causal: bool = False,
    min_width: int = MIN_WIDTH,
) -> Batch:
    width = max(min_width, int(lengths.max()))
    first_row, first_column = pack(lengths, width)
    position = positions(lengths)
    row = np.repeat(first_row, lengths)  # [T] where each token goes
    column = np.repeat(first_column, lengths) + position

    def in_rows(values: np.ndarray, padding: int) -> Tensor:
        """[T] -> [B, L]"""
        rows = np.full((row.max() + 1, width), padding)
        rows[row, column] = values
        return to_device(rows, device)

    # The padding counts as utterance -1, so no real token sees it, and its token id does not
    # matter.
    utterance = in_rows(np.repeat(np.arange(len(lengths)), lengths), padding=-1)  # [B, L]
    mask = utterance[:, :, None] == utterance[:, None, :]  # [B, L, L]
    return Batch(
        ids=in_rows(ids, padding=0),
        positions=in_rows(position, padding=0),
        mask=mask.tril() if causal else mask,
        keep=(to_device(row[keep], device), to_device(column[keep], device)),
        causal=causal,
    )


def pack(lengths: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Put each utterance, longest first, in the first row that has room for it.

    Returns the row and the column at which each one starts.
    """
    row, column = np.empty_like(lengths), np.empty_like(lengths)
    used = np.zeros(len(lengths), int)  # At worst, every utterance needs a row of its own.
    for utterance in np.argsort(-lengths, kind="stable"):
        free = (used + lengths[utterance] <= width).argmax()
        row[utterance], column[utterance] = free, used[free]
        used[free] += lengths[utterance]
    return row, column


def labelled_batch(
    examples: Examples, device: torch.device, rounded: bool = False
) -> tuple[Batch, Tensor]:
    """Make a batch that keeps the labelled tokens. Also returns their labels, [K].

    Some devices compile a kernel for each new shape. For those, `rounded` pads K with labels that
    the loss ignores, so that fewer shapes occur.
    """
    keep = np.flatnonzero(examples.labels != IGNORE)
    targets = examples.labels[keep]
    if rounded:
        padding = (0, round_up(len(keep), 8 if len(keep) < 256 else 64) - len(keep))
        keep, targets = np.pad(keep, padding), np.pad(targets, padding, constant_values=IGNORE)
    batch = make_batch(examples.ids, examples.lengths, keep, device, examples.causal)
    return batch, to_device(targets, device)


def round_up(number: int, multiple: int) -> int:
    return math.ceil(number / multiple) * multiple
