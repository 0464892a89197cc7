"""Token ids for many utterances at once, and how an epoch of them is cut into batches.

Utterances differ in length, so they are stored end to end in one array, without padding. In the
shapes, N is the number of sequences and T is the number of tokens in all of them.

    ids      7 3 9 4 8 2        These three sequences are [7, 3], [9, 4, 8] and [2].
    starts   0   2     5
"""

import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from babylm.config import ENDS, TrainingConfig

if TYPE_CHECKING:
    from babylm.data.tokenizer import Tokenizer

IGNORE = -100  # This label means "no loss here". It is the value that torch's cross_entropy skips.


@dataclass(frozen=True)
class Sequences:
    """A list of utterances, or of chunks of running text, without <s> and </s>."""

    ids: np.ndarray
    starts: np.ndarray  # [N] where in `ids` each sequence starts
    ends: np.ndarray  # [N] where it ends

    @staticmethod
    def from_lists(lists: Iterable[Iterable[int]]) -> "Sequences":
        ids, edges = array("i"), array("q", [0])  # These take far less memory than lists.
        for tokens in lists:
            ids.extend(tokens)
            edges.append(len(ids))
        return Sequences(np.array(ids), np.array(edges[:-1]), np.array(edges[1:]))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.ids[self.starts[index] : self.ends[index]]

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[index] for index in range(len(self)))

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def take(self, which: np.ndarray | slice) -> "Sequences":
        """Select or reorder sequences. The result shares `ids`, so no token is copied."""
        return replace(self, starts=self.starts[which], ends=self.ends[which])

    def token_indices(self) -> np.ndarray:
        """[T]: the index in `ids` of every token of these sequences, in order."""
        return np.repeat(self.starts, self.lengths) + positions(self.lengths)

    def flat(self) -> np.ndarray:
        """[T]: the tokens of these sequences, end to end."""
        return self.ids[self.token_indices()]

    def total(self, counts: np.ndarray) -> np.ndarray:
        """[N]: given a whole number for each entry of `ids`, its sum over each sequence."""
        running = np.zeros(len(self.ids) + 1, np.int32)
        np.cumsum(counts, out=running[1:])
        return running[self.ends] - running[self.starts]


@dataclass(frozen=True)
class Examples:
    """One step's training examples: what the model is shown, and what it should predict."""

    ids: np.ndarray  # [T] the sequences end to end, each with its <s> and </s>
    lengths: np.ndarray  # [N]
    labels: np.ndarray  # [T] the right answer at each token, or IGNORE
    causal: bool = False  # If true, a token may see only itself and the tokens before it.


def positions(lengths: np.ndarray) -> np.ndarray:
    """[T]: each token's position in its own sequence. Lengths [2, 3] give [0, 1, 0, 1, 2]."""
    starts = lengths.cumsum() - lengths
    return np.arange(lengths.sum()) - np.repeat(starts, lengths)


def enclose(sequences: Sequences, tokenizer: "Tokenizer") -> tuple[np.ndarray, np.ndarray]:
    """Put each sequence between <s> and </s>. Returns the ids, [T], and the new lengths, [N]."""
    lengths = sequences.lengths + ENDS
    position = positions(lengths)
    is_first, is_last = position == 0, position == np.repeat(lengths - 1, lengths)
    ids = np.where(is_first, tokenizer.bos, tokenizer.eos)
    ids[~is_first & ~is_last] = sequences.flat()
    return ids, lengths


def count_batches(lengths: np.ndarray, settings: TrainingConfig) -> int:
    """How many batches it takes to go once through sequences of these lengths."""
    if not settings.batch_tokens:
        return math.ceil(len(lengths) / settings.batch_size)
    tokens = int((lengths + ENDS).sum())
    return min(len(lengths), max(1, round(tokens / settings.batch_tokens)))


def cut_into_batches(lengths: np.ndarray, count: int, settings: TrainingConfig) -> np.ndarray:
    """Cut an epoch, whose sequences have these lengths, into `count` batches.

    Returns where each batch after the first starts, which is what np.split takes.
    """
    batch = np.arange(1, count)
    if not settings.batch_tokens:
        return batch * settings.batch_size
    # Cut wherever the running count of tokens passes another equal share of the total.
    tokens = (lengths + ENDS).cumsum()
    cuts = np.searchsorted(tokens, batch * tokens[-1] / count, side="right")
    # A sequence that is longer than a share would leave a batch empty. So give each batch one
    # sequence, and let the number of further sequences before each cut never go down.
    further = np.maximum.accumulate(cuts - batch).clip(0, len(lengths) - count)
    return batch + further
