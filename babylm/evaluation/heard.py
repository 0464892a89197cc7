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
                    self._counts[s.number] = self._count(s.train.sequences.flat())
                total += self._counts[s.number]
        return total

    def _count(self, ids: np.ndarray) -> Counter[str]:
        items = _items_of(ids, self.tokenizer)
        whole = np.bincount(ids[items.starts[items.lengths == 1]])
        counts = Counter[str]()
        for token in np.flatnonzero(whole).tolist():
            counts[self.tokenizer.decode([token])] += int(whole[token])
        for key, count in Counter(items.take(items.lengths > 1).as_bytes()).items():
            counts[self.tokenizer.decode(np.frombuffer(key, ids.dtype))] += count
        return counts


def _items_of(ids: np.ndarray, tokenizer: Tokenizer) -> Sequences:
    """Flat tokens, cut into words and punctuation marks."""
    starts = np.flatnonzero(tokenizer.starts_item[ids])
    return Sequences(ids, starts, np.append(starts[1:], len(ids))[: len(starts)])
