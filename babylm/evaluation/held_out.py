"""Text to test on: what a run held out of its corpus, or the whole of another corpus."""

from contextlib import suppress
from dataclasses import replace

from babylm.config import DataConfig
from babylm.data.corpus import pinned
from babylm.data.select import select_any_age
from babylm.data.sources import CORPUS, Sources
from babylm.data.stages import Split, Stage, as_split
from babylm.data.steps import drop_by_length, transform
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
    sources = Sources(settings, choose=select_any_age)
    for note in sources.corpus.notes:
        notice(note)
    config = replace(trained.config, data=replace(own, min_items=1))
    context = Context(sources, config, tokenizer)
    utterances = drop_by_length(Utterances.of(sources, CORPUS), context)
    whole = as_split(transform(utterances, context), context)
    nothing = whole.sequences.take(slice(0))
    return Stage(0, Split(nothing, nothing), whole, whole)
