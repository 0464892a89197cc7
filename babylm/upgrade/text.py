"""The text that a run of an earlier release trained on, made again from its corpus.

Its faults must stay, or the run would resume on other text than it began with. The run's stored
digest of its corpus shows whether they have.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from babylm.config import Config, DataConfig
from babylm.data import steps, synthetic
from babylm.data.corpus import FORMATS, find_corpus, pinned, read_files, read_speech, without_copies
from babylm.data.downloads import locate
from babylm.data.prepare import prepare
from babylm.data.speech import Speech, SpeechBuilder
from babylm.data.stages import Text, make_stages
from babylm.data.tokenizer import Tokenizer
from babylm.data.utterances import Context, Utterances
from babylm.schedule import schedules
from babylm.upgrade import reading

_LARGE_CORPUS = 300_000  # With fewer training utterances than this, data.thin_under did nothing.


def old_text(config: Config, retired: Mapping[str, Any], tokenizer: Tokenizer | None) -> Text:
    """Without a tokenizer, as for a new cell of an old study, it gets the one of its day."""
    rules = int(retired["data.reading_rules"])
    # The readers of rules 1 leave out the excluded speakers themselves, and name no roles.
    settings = replace(config.data, exclude_roles=()) if rules == 1 else config.data

    @cache
    def read(asked: DataConfig) -> Speech:
        return old_speech(replace(asked, exclude_roles=config.data.exclude_roles), rules)

    if tokenizer is None and rules < 3:
        tokenizer = reading.with_old_normalizer(prepare(settings, None, read).tokenizer)
    data = prepare(settings, tokenizer, read)

    old_steps = dict(steps.STEPS)
    if rules == 1:
        old_steps["split"] = _split_by_tokens
    old_steps["filter"] = partial(_filter, thin_under=int(retired.get("data.thin_under", 0)))
    text = make_stages(data, config, old_steps)
    text = _repeated(text, config, retired.get("training.min_steps", 0))
    return replace(text, digest=data.digest())


def old_speech(settings: DataConfig, rules: int) -> Speech:
    settings = pinned(settings)
    if rules == 3 or settings.corpus == synthetic.NAME:
        return read_speech(settings)
    files, notes, left_out = find_corpus(settings)
    if not (settings.format and len(files) == 1):
        files = [file for file in files if file.suffix not in reading.UNKNOWN_SUFFIXES[rules]]
    if rules == 1:
        top = locate(settings.corpus)
        files = [file for file in files if reading.was_found(file, top)]
    old = reading.READERS[rules]
    formats = {name: (old.get(name, reader), ends) for name, (reader, ends) in FORMATS.items()}
    found = read_files(files, settings, formats, left_out, notes)
    if rules > 1:
        found = without_copies(found, left_out, notes)
    builder = SpeechBuilder(reading.NORMAL_FORMS[rules])
    for file, transcript in found:
        name = transcript.name.removeprefix(f"{file.name}/") if len(files) == 1 else ""
        builder.add(replace(transcript, name=name or transcript.name))
    return builder.finish(Counter(left_out), notes)


def _split_by_tokens(utterances: Utterances, context: Context) -> Utterances:
    """Under rules 1, a learned tokenizer's lengths counted in the split, as a saved one's do."""
    config = replace(context.config, data=replace(context.config.data, tokenizer="saved"))
    return steps.split(utterances, replace(context, config=config))


def _filter(utterances: Utterances, context: Context, thin_under: int) -> Utterances:
    """data.thin_under kept one in four of a large corpus's short utterances."""
    utterances = steps.filter_out(utterances, context)
    if not thin_under or len(utterances.training) < _LARGE_CORPUS:
        return utterances
    is_short = utterances.text.lengths < thin_under
    by_stage = utterances.training_by_stage().values()
    dropped = np.concatenate(
        [np.delete(rows[is_short[rows]], slice(None, None, 4)) for rows in by_stage]
    )
    context.left_out[f"under {thin_under} tokens, three in four"] += len(dropped)
    return utterances.without(dropped)


def _repeated(text: Text, config: Config, min_steps: float) -> Text:
    """training.min_steps gave a small corpus up to five times its passes."""
    total = sum(stage.schedule.steps for stage in text.stages)
    repeats = 1 if config.training.steps else min(5, max(1, math.ceil(min_steps / total)))
    plan = schedules({s.number: repeats * s.schedule.steps for s in text.stages}, config.training)
    return replace(text, stages=[replace(s, schedule=plan[s.number]) for s in text.stages])
