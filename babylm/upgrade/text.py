"""The text that a run of an earlier release trained on, made again from its corpus.

Its faults must stay, or the run would resume on other text than it began with. The run's stored
digest of its corpus shows whether they have.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from babylm.config import Config, DataConfig
from babylm.data import records, synthetic
from babylm.data.corpus import FORMATS, find_corpus, pinned, read_files, read_speech, without_copies
from babylm.data.downloads import locate
from babylm.data.removal import as_removal
from babylm.data.select import select_any_age
from babylm.data.sequences import Sequences
from babylm.data.sources import ADDED, CORPUS, MIX, Sources
from babylm.data.speech import Speech, SpeechBuilder
from babylm.data.stages import Stage, Text, make_stages
from babylm.data.tokenizer import Tokenizer
from babylm.data.vocabulary import new_words
from babylm.files import File
from babylm.schedule import schedules
from babylm.upgrade import reading
from babylm.upgrade.steps import OldContext, old_steps, old_tokenizer


def old_text(config: Config, retired: Mapping[str, Any], tokenizer: Tokenizer | None) -> Text:
    """Without a tokenizer, as for a new cell of an old study, it gets the one of its day."""
    rules = int(retired["data.reading_rules"])
    # The readers of rules 1 leave out the excluded speakers themselves, and name no roles.
    settings = replace(config.data, exclude_roles=()) if rules == 1 else config.data

    def read(asked: DataConfig) -> Speech:
        return old_speech(replace(asked, exclude_roles=config.data.exclude_roles), rules)

    sources = Sources(replace(settings, add=None, mix=None), read)
    if settings.mix:  # It had no tiers read, since a removal left it as it was.
        own = DataConfig(settings.mix, as_spoken=settings.as_spoken)
        sources.take_in(MIX, select_any_age(old_speech(own, rules), own))
    if settings.add:
        texts = filter(None, map(reading.old_normal_form(rules), _added_lines(settings.add)))
        sources.items[ADDED] = Sequences.from_lists(map(sources.number, t.split()) for t in texts)
    if tokenizer is None:
        tokenizer = old_tokenizer(OldContext(sources, config, None))
        tokenizer = (
            tokenizer.with_new_words(new_words(settings)) if settings.new_words else tokenizer
        )
        tokenizer = reading.with_old_normalizer(tokenizer, rules)

    # data.train_tokens was a part of the filter, and the budget knew only words.
    steps = old_steps(rules, config.data.train_tokens, int(retired.get("data.thin_under", 0)))
    config = replace(config, data=replace(config.data, train_tokens=None))
    removal = as_removal(config)
    without = make_stages(OldContext(sources, removal, tokenizer), steps) if removal else None
    context = OldContext(sources, config, tokenizer)
    text = _repeated(make_stages(context, steps, without), config, retired)
    digest = _digest(context, CORPUS)
    stages = [_swapping_by_tokens(stage) for stage in text.stages]
    return Text(tokenizer, stages, text.about | {"corpus_digest": digest}, digest)


def old_speech(settings: DataConfig, rules: int) -> Speech:
    settings = pinned(settings)
    if settings.corpus == synthetic.NAME:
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
    builder = SpeechBuilder(reading.old_normal_form(rules))
    for file, transcript in found:
        name = transcript.name.removeprefix(f"{file.name}/") if len(files) == 1 else ""
        builder.add(replace(transcript, name=name or transcript.name))
    return builder.finish(Counter(left_out), notes)


def _added_lines(name: str) -> list[str]:
    """They were taken as they stood, whatever their layout."""
    file = File.at(locate(name))
    if file.suffix not in records.SUFFIXES:
        return list(file.lines())
    column = "sentence" if records.has_columns(file, ["sentence"]) else "text"
    return [row[column] for _, row in records.read_records(file, [column])]


def _digest(context: OldContext, source: int) -> str:
    """It was of all the selected speech, as tokens."""
    sources, chosen = context.sources, context.sources.selections[source]
    tokens, digest = context.tokenize(sources.items[source]), hashlib.sha256()
    for array in (tokens.ids, tokens.ends, chosen.stage, chosen.transcript()):
        digest.update(np.ascontiguousarray(array, "<i4").data)
    if source == CORPUS and MIX in sources.items:
        digest.update(_digest(context, MIX).encode())
    if source == CORPUS and ADDED in sources.items:
        digest.update(repr(list(context.texts(sources.items[ADDED]))).encode())
    for cells in chosen.speech.columns.values():
        digest.update("\n".join(cells.get(row, "") for row in chosen.rows).encode())
    return digest.hexdigest()


def _swapping_by_tokens(stage: Stage) -> Stage:
    if not stage.dose:
        return stage
    sizes = np.append(stage.train.sequences.lengths, stage.dose.sentences.lengths)
    return replace(stage, dose=replace(stage.dose, sizes=sizes))


def _repeated(text: Text, config: Config, retired: Mapping[str, Any]) -> Text:
    """training.min_steps gave a small corpus up to five times its passes."""
    min_steps = retired.get("training.min_steps", 0)
    total = sum(stage.schedule.steps for stage in text.stages)
    repeats = 1 if config.training.steps else min(5, max(1, math.ceil(min_steps / total)))
    plan = schedules({s.number: repeats * s.schedule.steps for s in text.stages}, config.training)
    return replace(text, stages=[replace(s, schedule=plan[s.number]) for s in text.stages])
