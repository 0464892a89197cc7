"""Text to test on: what a run held out of its corpus, or the whole of another corpus."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from babylm.config import DataConfig
from babylm.data.corpus import pinned, read_speech
from babylm.data.prepare import as_prepared
from babylm.data.select import select_any_age
from babylm.data.stages import Split, Stage, cut_into_chunks
from babylm.data.steps import transform
from babylm.data.utterances import Context, Utterances
from babylm.messages import UserError, notice
from babylm.runs.text import read_again
from babylm.runs.trained import Trained


def as_one_stage(stages: list[Stage], halve: bool) -> Stage:
    """Where there is no test split, validation stands in: the second half of it if `halve`."""
    train = Split.join([stage.train for stage in stages])
    validation = Split.join([stage.validation for stage in stages])
    test = Split.join([stage.test for stage in stages])
    if not len(test.sequences):
        halves = [stage.validation.halves() for stage in stages]
        validation, test = map(Split.join, zip(*halves, strict=True)) if halve else [validation] * 2
    return Stage(0, train, validation, test)


def from_corpus(trained: Trained, corpus: str, format: str | None, halve: bool) -> Stage:
    """All of it is for testing, unless it is the very corpus that the model trained on."""
    own, tokenizer = trained.config.data, trained.tokenizer
    format = format or pinned(own).format
    if trained.origin:
        config = replace(trained.origin.config, data=replace(own, corpus=corpus, format=format))
        with suppress(UserError):
            same = read_again(replace(trained.origin, config=config), tokenizer)
            notice(f"The model trained on {corpus}, so only its held-out text is used.")
            return as_one_stage(same.stages, halve)
    settings = DataConfig(corpus, format, as_spoken=own.as_spoken)
    chosen = select_any_age(read_speech(settings), settings)
    for note in chosen.notes:
        notice(note)
    data = as_prepared(chosen, tokenizer, {})
    text = transform(Utterances.of(data), Context(data, trained.config)).text
    data = replace(data, utterances=text)
    utterances = text.take(text.lengths <= trained.max_length)
    running = own.chunks and cut_into_chunks(data, np.arange(len(text)), trained.max_length)
    whole, nothing = Split(utterances, running or utterances), text.take(slice(0))
    return Stage(0, Split(nothing, nothing), whole, whole)
