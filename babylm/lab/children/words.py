"""Finding a word in tokenized text, however many tokens it has, and how surprising it is there."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from babylm.data.sequences import Sequences, enclose
from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.scoring import Question, ask, masked_up_to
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
        if not len(tokens) or self.tokenizer.rare in tokens:  # One rare stem is like any other.
            return np.zeros((0, 2), int)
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
    tokenizer = trained.tokenizer
    questions, word_of_question = [], []
    for word, uses in enumerate(words):
        for use, (start, size) in enumerate(zip(uses.places, uses.sizes, strict=True)):
            ids = [tokenizer.bos, *uses.utterances[use].tolist(), tokenizer.eos]
            end = 1 + start + size
            for place in range(1 + start, end):
                if trained.causal:
                    questions.append(Question(ids[:place], [place - 1], [ids[place]], causal=True))
                else:
                    questions.append(masked_up_to(ids, place, end, tokenizer))
                word_of_question.append(word)
    values = [answers[0] for answers in ask(trained.model, questions)]
    totals = np.bincount(np.array(word_of_question, int), values, len(words))
    return (totals / [len(uses.places) for uses in words]).tolist()
