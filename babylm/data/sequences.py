"""Token ids without padding: one flat array, and where each sequence lies in it."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from babylm.config import ENDS

if TYPE_CHECKING:
    from babylm.data.tokenizer import Tokenizer

IGNORE = -100  # the label of a token at which no loss is taken


@dataclass(frozen=True)
class Sequences:
    """Utterances or chunks, without <s> and </s>. Subsets share `ids`, so they cost little."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def from_lists(cls, lists: Iterable[Iterable[int]]) -> "Sequences":
        ids, edges = array("i"), array("q", [0])
        for tokens in lists:
            ids.extend(tokens)
            edges.append(len(ids))
        return cls(np.array(ids, np.int32), np.array(edges[:-1], int), np.array(edges[1:], int))

    @classmethod
    def end_to_end(cls, ids: np.ndarray, ends: np.ndarray) -> "Sequences":
        edges = np.append(0, ends)
        return cls(ids, edges[:-1], edges[1:])

    @classmethod
    def join(cls, parts: Sequence["Sequences"]) -> "Sequences":
        """Subsets of one array, end to end."""
        starts, ends = zip(*((part.starts, part.ends) for part in parts), strict=True)
        return cls(parts[0].ids, np.concatenate(starts), np.concatenate(ends))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.ids[self.starts[index] : self.ends[index]]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def take(self, which: np.ndarray | slice) -> "Sequences":
        return Sequences(self.ids, self.starts[which], self.ends[which])

    def as_bytes(self) -> Iterator[bytes]:
        """Each sequence as something that a set can hold."""
        raw, size = self.ids.tobytes(), self.ids.itemsize
        spans = zip((self.starts * size).tolist(), (self.ends * size).tolist(), strict=True)
        return (raw[start:end] for start, end in spans)

    def flat(self) -> np.ndarray:
        lengths = self.ends - self.starts
        return self.ids[np.repeat(self.ends - lengths.cumsum(), lengths) + np.arange(lengths.sum())]


@dataclass(frozen=True)
class Examples:
    """What an objective shows the model, and what the model should answer."""

    ids: np.ndarray  # [T] sequences end to end, each with its <s> and </s>
    lengths: np.ndarray  # [B]
    labels: np.ndarray  # [T] mostly IGNORE
    causal: bool = False  # may each token see only itself and earlier ones?

    def part(self, index: int, parts: int) -> "Examples":
        """Every `parts`-th sequence: one process's share, or one piece to accumulate."""
        chosen = np.arange(len(self.lengths)) % parts == index
        if not chosen.any():  # every process must take a backward pass, if only of zeros
            return Examples(np.array([0]), np.array([1]), np.array([IGNORE]))
        tokens = np.repeat(chosen, self.lengths)
        ids, lengths, labels = self.ids[tokens], self.lengths[chosen], self.labels[tokens]
        return replace(self, ids=ids, lengths=lengths, labels=labels)


def positions(lengths: np.ndarray) -> np.ndarray:
    """Each token's place in its sequence: [2, 3] -> [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)


def enclose(sequences: Sequences, tokenizer: "Tokenizer") -> tuple[np.ndarray, np.ndarray]:
    """As the model reads them, each between <s> and </s>: the flat ids, and the lengths."""
    lengths = sequences.lengths + ENDS
    place = positions(lengths)
    ids = np.where(place == 0, tokenizer.bos, tokenizer.eos)
    ids[(place > 0) & (place < np.repeat(lengths - 1, lengths))] = sequences.flat()
    return ids, lengths
