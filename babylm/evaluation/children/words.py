"""Finding a word in tokenized text, however many tokens it has, and how surprising it is there."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from babylm.data.sequences import IGNORE, Examples, Sequences, enclose, positions
from babylm.data.tokenizer import Tokenizer
from babylm.model.inference import label_surprisals
from babylm.runs.trained import Trained


class Uses(NamedTuple):
    utterances: Sequences
    places: np.ndarray  # of the word's first token in each
    sizes: np.ndarray  # its tokens


class WordFinder:
    def __init__(self, text: Sequences, tokenizer: Tokenizer) -> None:
        self.text, self.tokenizer = text, tokenizer
        self.ids, lengths = enclose(text, tokenizer)  # so that no match runs over an end
        self.starts = lengths.cumsum() - lengths
        self.order = np.argsort(self.ids, kind="stable")
        self.edges = np.append(0, np.bincount(self.ids, minlength=tokenizer.size).cumsum())

    def find(self, forms: Iterable[str]) -> np.ndarray:
        """[uses, 2]: where each starts, and its tokens. `dog`, but not `dog|gy`."""
        found = []
        for form in forms:
            found.append(self._match(self.tokenizer.encode_normal([form])[0], 0))
            if re.match("[aeiouhàâéèêîôœ]", form):  # French writes l'oiseau as one item
                found.append(self._match(self.tokenizer.encode_normal([f"l'{form}"])[0][1:], 1))
        return np.concatenate(found)

    def _match(self, tokens: np.ndarray, skipped: int) -> np.ndarray:
        at = self.order[self.edges[tokens[0]] : self.edges[tokens[0] + 1]]
        for offset, token in enumerate(tokens[1:], 1):
            at = at[self.ids[at + offset] == token]
        after, size = self.ids[at + len(tokens)], len(tokens) - skipped
        at = at[(self.tokenizer.starts_item[after] | (after == self.tokenizer.eos)) & (size > 0)]
        return np.column_stack([at + skipped, np.full(len(at), size)])

    def uses(self, found: np.ndarray) -> Uses:
        utterance = np.searchsorted(self.starts, found[:, 0], side="right") - 1
        return Uses(
            self.text.take(utterance), found[:, 0] - self.starts[utterance] - 1, found[:, 1]
        )


def word_surprisals(trained: Trained, words: list[Uses]) -> list[float]:
    """Each word's mean over its uses. Its tokens are predicted from left to right, and summed."""
    if not words:
        return []
    text = Sequences.join([uses.utterances for uses in words])
    places, sizes = (np.concatenate([uses[column] for uses in words]) for column in (1, 2))
    use = np.repeat(np.arange(len(text)), sizes)  # a copy of the utterance for each token
    ids, lengths = enclose(text.take(use), trained.tokenizer)
    asked = lengths.cumsum() - lengths + 1 + places[use] + positions(sizes)
    labels, read_at = np.full_like(ids, IGNORE), asked - trained.causal
    labels[read_at] = ids[asked]
    if not trained.causal:
        rest = sizes[use] - positions(sizes)  # this token, and those after it in the word
        ids[np.repeat(asked, rest) + positions(rest)] = trained.tokenizer.mask
    values = label_surprisals(trained.model, Examples(ids, lengths, labels, trained.causal))
    counts = np.array([len(uses.places) for uses in words])
    word = np.repeat(np.arange(len(words)), counts)[use]
    return (np.bincount(word, values[read_at]) / counts).tolist()


def mean_surprisal(trained: Trained, utterances: Sequences, places: np.ndarray) -> float:
    """Of the token at one place in each utterance."""
    return word_surprisals(trained, [Uses(utterances, places, np.ones_like(places))])[0]
