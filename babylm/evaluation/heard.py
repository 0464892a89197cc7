"""What a run had heard by each stage: exactly its training text, each utterance once."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from babylm.config import Config
from babylm.data.prepare import Prepared, prepare
from babylm.data.sequences import Sequences
from babylm.data.stages import Stage, make_stages
from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.ngrams import BASELINES, NGram
from babylm.messages import UserError, suggest


@dataclass
class Heard:
    stages: list[Stage]
    tokenizer: Tokenizer
    data: Prepared | None = None  # that the stages were made from
    _counts: dict[int, Counter[str]] = field(default_factory=dict)

    @classmethod
    def prepare_again(cls, config: Config, tokenizer: Tokenizer, digest: str | None) -> "Heard":
        data = prepare(config.data, tokenizer)
        if digest not in (None, data.digest()):
            raise UserError(
                f"The corpus in {config.data.corpus} has changed since the run trained on it, so "
                "what it heard, and what was held out, cannot be known. Undo the change, or train "
                "a new run."
            )
        return cls(make_stages(data, config)[0], tokenizer, data)

    def text(self, stage: int) -> Sequences:
        so_far = [s.train.sequences for s in self.stages if s.number <= stage]
        return Sequences.join([self.stages[0].train.sequences.take(slice(0)), *so_far])

    def baseline(self, name: str, stage: int) -> NGram:
        if name not in BASELINES:
            raise UserError(f"There is no baseline {name!r}. {suggest(name, BASELINES)}")
        return NGram(BASELINES[name], self.text(stage), self.tokenizer)

    def word_counts(self, stage: int) -> Counter[str]:
        """Of items in the normal form, however many tokens each has."""
        total = Counter[str]()
        for s in self.stages:
            if s.number <= stage:
                if s.number not in self._counts:
                    self._counts[s.number] = self._count(s.train.sequences)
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
