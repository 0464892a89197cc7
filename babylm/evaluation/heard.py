"""A run's text as the tests need it: what it had heard by each stage, and what it held out."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from babylm.config import Config, DataConfig
from babylm.data.corpus import pinned
from babylm.data.doses import text_heard, times_heard
from babylm.data.prepare import Text, as_split
from babylm.data.select import select_any_age
from babylm.data.sequences import Sequences
from babylm.data.sources import CORPUS, Context, SourcedUtterances, Sources
from babylm.data.stages import Split, Stage
from babylm.data.steps import drop_by_length, transform
from babylm.data.tokens import as_keys, count_items, end_to_end, join, texts_of
from babylm.messages import UserError, notice
from babylm.runs.text import read_again
from babylm.runs.trained import Trained


class Heard:
    def __init__(self, text: Text, config: Config) -> None:
        self.stages = text.stages
        self.tokenizer = text.tokenizer
        self.mix_validation = text.mix_validation
        self.about = text.about
        self.has_words = text.has_words
        self.config = config
        self._counts: dict[int, Counter[str]] = {}  # by stage

    def text(self, stage: int) -> Sequences:
        so_far = [text_heard(s, self.config) for s in self.stages if s.number <= stage]
        return join([self.stages[0].train.sequences.take(slice(0)), *so_far])

    def exposures(self, stage: Stage) -> Counter[str]:
        """How often the stage's batches hold each text."""
        sequences, heard = times_heard(stage, self.config)
        texts = texts_of(self.tokenizer, sequences)
        counts = Counter[str]()
        for text, times in zip(texts, heard.tolist(), strict=True):
            counts[text] += times
        return +counts

    def has_heard(self, texts: Sequence[str], stage: int) -> list[bool]:
        """For each text: was it, word for word, a training utterance up to this stage?"""
        asked = self.tokenizer.encode(texts)
        keys = set(as_keys(asked))
        found: set[str] = set()
        for own in self.stages:
            if own.number <= stage:
                chunked = self.config.data.chunks
                heard = own.train.utterances if chunked else text_heard(own, self.config)
                same_tokens = np.array([key in keys for key in as_keys(heard)], bool)
                found.update(texts_of(self.tokenizer, heard.take(same_tokens)))
        return [text in found for text in texts_of(self.tokenizer, asked)]

    def word_counts(self, stage: int) -> Counter[str]:
        """Of items in the normal form, however many tokens each has."""
        total = Counter[str]()
        for s in self.stages:
            if s.number <= stage:
                if s.number not in self._counts:
                    self._counts[s.number] = count_items(self.tokenizer, text_heard(s, self.config))
                total += self._counts[s.number]
        return total


class HeldOut(NamedTuple):
    validation: Split
    test: Split


def all_ages(stages: list[Stage], halve: bool) -> HeldOut:
    """Where there is no test split, validation stands in for it: its second half, if `halve`."""
    validation, test = [s.validation for s in stages], [s.test for s in stages]
    if not any(len(split.sequences) for split in test):
        test = [_half(split, 1) for split in validation] if halve else validation
        validation = [_half(split, 0) for split in validation] if halve else validation
    return HeldOut(_joined(validation), _joined(test))


def _half(split: Split, which: int) -> Split:
    def half(text: Sequences) -> Sequences:
        return text.take(slice(len(text) // 2, None) if which else slice(len(text) // 2))

    return Split(half(split.sequences), half(split.utterances))


def _joined(splits: list[Split]) -> Split:
    return Split(join([s.sequences for s in splits]), join([s.utterances for s in splits]))


def from_corpus(
    trained: Trained, corpus: str, format: str | None, halve: bool, keeps: Callable[[str], object]
) -> HeldOut:
    """All of it is for testing, unless it is the very corpus that the model trained on."""
    own, tokenizer = trained.config.data, trained.tokenizer
    format = format or pinned(own).format
    if trained.origin:
        config = replace(trained.origin.config, data=replace(own, corpus=corpus, format=format))
        with suppress(UserError):
            same = read_again(replace(trained.origin, config=config), tokenizer)
            notice(f"The model trained on {corpus}, so only its held-out text is used.")
            return all_ages(same.stages, halve)
    settings = DataConfig(corpus, format=format, as_spoken=own.as_spoken)
    sources = Sources(settings, choose=select_any_age)
    for note in sources.corpus.notes:
        notice(note)
    is_kept, items = (
        np.array([bool(keeps(item)) for item in sources.vocabulary]),
        sources.items[CORPUS],
    )
    if dropped := int((~is_kept[items.flat()]).sum()):
        notice(f"{dropped:,} unheard marks were dropped. To keep them, use --set as_typed=true.")
        ends = items.total(is_kept[items.ids]).cumsum()
        sources.items[CORPUS] = end_to_end(items.flat()[is_kept[items.flat()]], ends)
    config = replace(trained.config, data=replace(own, min_items=1))
    context = Context(sources, config, tokenizer)
    utterances = drop_by_length(SourcedUtterances.of(sources, CORPUS), context)
    whole = as_split(transform(utterances, context), context)
    return HeldOut(whole, whole)
