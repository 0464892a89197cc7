"""What a run had heard by each stage: exactly its training text, each utterance once."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from babylm.config import Config
from babylm.data.batches import Batches, text_heard
from babylm.data.sequences import Sequences
from babylm.data.stages import Stage, Text


class Heard:
    def __init__(self, text: Text, config: Config) -> None:
        self.stages = text.stages
        self.tokenizer = text.tokenizer
        self.about = text.about
        self.config = config
        self._counts: dict[int, Counter[str]] = {}  # by stage

    def text(self, stage: int) -> Sequences:
        so_far = [text_heard(s, self.config) for s in self.stages if s.number <= stage]
        return Sequences.join([self.stages[0].train.sequences.take(slice(0)), *so_far])

    def exposures(self, stage: Stage) -> Counter[str]:
        """How often the stage's batches hold each text."""
        batches = Batches(stage, self.config)
        texts = self.tokenizer.texts(batches.sequences)
        counts = Counter[str]()
        for text, times in zip(texts, batches.times_heard().tolist(), strict=True):
            counts[text] += times
        return +counts

    def has_heard(self, texts: Sequence[str], stage: int) -> list[bool]:
        """For each text: was it, word for word, a training utterance up to this stage?"""
        asked = self.tokenizer.encode(texts)
        keys = set(asked.as_bytes())
        found: set[str] = set()
        for own in self.stages:
            if own.number <= stage:
                chunked = self.config.data.chunks
                heard = own.train.utterances if chunked else text_heard(own, self.config)
                same_tokens = np.array([key in keys for key in heard.as_bytes()], bool)
                # Texts with the same tokens may still differ, in their rare words.
                found.update(self.tokenizer.texts(heard.take(same_tokens)))
        return [text in found for text in self.tokenizer.texts(asked)]

    def word_counts(self, stage: int) -> Counter[str]:
        """Of items in the normal form, however many tokens each has."""
        total = Counter[str]()
        for s in self.stages:
            if s.number <= stage:
                if s.number not in self._counts:
                    self._counts[s.number] = self._count(text_heard(s, self.config))
                total += self._counts[s.number]
        return total

    def _count(self, text: Sequences) -> Counter[str]:
        items = self.tokenizer.items_of(text)
        # Most items are one token, and are counted by their ids without being decoded.
        first = items.ids[items.starts]
        simple = (items.lengths == 1) & (first != self.tokenizer.rare)
        by_token = np.bincount(first[simple])
        counts = Counter[str]()
        for token in np.flatnonzero(by_token).tolist():
            counts[self.tokenizer.decode([token])] += int(by_token[token])
        counts.update(self.tokenizer.texts(items.take(first == self.tokenizer.rare)))
        others = items.take(~simple & (first != self.tokenizer.rare))
        for key, count in Counter(others.as_bytes()).items():
            counts[self.tokenizer.decode(np.frombuffer(key, items.ids.dtype))] += count
        return counts
