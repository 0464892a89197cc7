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
    # Beside each id, the letters that it leaves unsaid: those of a <rare> stem, and otherwise "".
    spellings: np.ndarray | None = None

    @classmethod
    def from_lists(cls, lists: Iterable[Iterable[int]]) -> "Sequences":
        ids, edges = array("i"), array("q", [0])
        for tokens in lists:
            ids.extend(tokens)
            edges.append(len(ids))
        return cls(np.array(ids, np.int32), np.array(edges[:-1], int), np.array(edges[1:], int))

    @classmethod
    def end_to_end(
        cls, ids: np.ndarray, ends: np.ndarray, spellings: np.ndarray | None = None
    ) -> "Sequences":
        edges = np.append(0, ends)
        return cls(ids, edges[:-1], edges[1:], spellings)

    @classmethod
    def join(cls, parts: Sequence["Sequences"]) -> "Sequences":
        """The sequences of all the parts, in order."""
        if all(part.ids is parts[0].ids for part in parts):  # Subsets of one array need no copy.
            starts = np.concatenate([part.starts for part in parts])
            ends = np.concatenate([part.ends for part in parts])
            return replace(parts[0], starts=starts, ends=ends)
        ids = np.concatenate([part.flat() for part in parts])
        ends = np.concatenate([part.lengths for part in parts]).cumsum()
        if all(part.spellings is None for part in parts):
            return cls.end_to_end(ids, ends)
        return cls.end_to_end(ids, ends, np.concatenate([part.flat_spellings() for part in parts]))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> np.ndarray:
        return self.ids[self.starts[index] : self.ends[index]]

    @property
    def lengths(self) -> np.ndarray:
        return self.ends - self.starts

    def take(self, which: np.ndarray | slice) -> "Sequences":
        return Sequences(self.ids, self.starts[which], self.ends[which], self.spellings)

    def blocks(self, size: int = 100_000) -> Iterator["Sequences"]:
        """For work that would take much memory if it were done all at once."""
        return (self.take(slice(start, start + size)) for start in range(0, len(self) or 1, size))

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each sequence, the sum of the whole numbers that stand beside its `ids`."""
        before = np.zeros(len(self.ids) + 1, np.int32)
        np.cumsum(values, out=before[1:])
        return before[self.ends] - before[self.starts]

    def as_bytes(self) -> Iterator[bytes]:
        """Each sequence as something that a set can hold."""
        raw, size = self.ids.tobytes(), self.ids.itemsize
        spans = zip((self.starts * size).tolist(), (self.ends * size).tolist(), strict=True)
        return (raw[start:end] for start, end in spans)

    def flat(self) -> np.ndarray:
        """The sequences' ids, end to end."""
        return self.ids[self.places()]

    def places(self) -> np.ndarray:
        """Where in `ids` each token of `flat()` lies."""
        return np.repeat(self.starts, self.lengths) + positions(self.lengths)

    def regrouped(self, lengths: np.ndarray) -> "Sequences":
        """The same tokens in the same order, in an array of their own, cut at these lengths."""
        places = self.places()
        spellings = None if self.spellings is None else self.spellings[places]
        return Sequences.end_to_end(self.ids[places], lengths.cumsum(), spellings)

    def flat_spellings(self) -> np.ndarray:
        if self.spellings is None:
            return np.full(self.lengths.sum(), "", object)
        return self.spellings[self.places()]

    def spellings_of(self, index: int) -> Sequence[str]:
        if self.spellings is None:
            return [""] * len(self[index])
        return self.spellings[self.starts[index] : self.ends[index]].tolist()


@dataclass(frozen=True)
class Examples:
    """What an objective shows the model, and what the model should answer."""

    ids: np.ndarray  # [T] sequences end to end, each with its <s> and </s>
    lengths: np.ndarray  # [B]
    labels: np.ndarray  # [T] mostly IGNORE
    causal: bool = False  # may each token see only itself and earlier ones?
    candidates: np.ndarray | None = None  # [C] sorted: the tokens of a sampled softmax
    log_weights: np.ndarray | None = None  # [C] the log of how many tokens each stands for

    def part(self, index: int, parts: int) -> "Examples":
        """Every `parts`-th sequence, which make one micro-batch."""
        chosen = np.arange(len(self.lengths)) % parts == index
        if not chosen.any():  # Every process must take a backward pass, if only of zeros.
            nothing = np.array([IGNORE])
            return replace(self, ids=np.array([0]), lengths=np.array([1]), labels=nothing)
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
