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
from babylm.data import records, steps, synthetic
from babylm.data.corpus import (
    FORMATS,
    find_corpus,
    pinned,
    read_files,
    read_speech,
    toy_speech,
    without_copies,
)
from babylm.data.doses import DosedStage
from babylm.data.downloads import locate
from babylm.data.manipulations import as_removal, displace
from babylm.data.prepare import (
    LEARNED,
    Text,
    make_stages,
    new_words,
    open_tokenizer,
    stored_parts,
    with_new_words,
    with_steps,
    word_counts,
)
from babylm.data.select import select_any_age
from babylm.data.sequences import Sequences, count_batches
from babylm.data.sources import ADDED, CORPUS, MIX, Context, SourcedUtterances, Sources
from babylm.data.speech import Speech, SpeechBuilder
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer, train_tokenizer
from babylm.data.tokens import join, words_per_sequence
from babylm.files import File
from babylm.settings import override
from babylm.upgrade import reading
from babylm.upgrade.stems import StemTokenizer, learn_stems, spellings_of


class OldContext(Context):
    def item_tokens(self) -> Sequences:
        """The items are in an old normal form, which stems must not put in today's."""
        if self._tokens is None or len(self._tokens) < len(self.sources.vocabulary):
            self._tokens = self.tokenizer.encode_normal(self.sources.vocabulary)
        return self._tokens

    def words(self, text: Sequences) -> np.ndarray:
        return text.total(words_per_sequence(self.tokenizer, self.item_tokens())[text.ids])


def old_text(config: Config, retired: Mapping[str, Any], tokenizer: Tokenizer | None) -> Text:
    """Without a tokenizer, as for a new cell of an old study, it gets the one of its day."""
    if "data.reading_rules" in retired:
        text = _by_old_rules(config, retired, tokenizer)
    else:
        text = _in_format_2(config, tokenizer)
    # A curriculum's stages had as many batches in an epoch as their own text filled.
    counts = (
        count_batches(stage.train.sequences.lengths, config.training) for stage in text.stages
    )
    stages = [replace(s, batches_per_epoch=n) for s, n in zip(text.stages, counts, strict=True)]
    return replace(text, stages=stages)


def old_index(index: dict[str, Any], arrays: Mapping[str, Any], config: Config) -> dict[str, Any]:
    """The index of a text.npz in run folder 2 had each stage's number, steps and dose."""
    stages, before = [], 0
    for number, count, dose_count in index["stages"]:
        batches = count_batches(arrays[f"{number}/train/lengths"], config.training)
        stage = {"number": number, "shuffle": True, "batches_per_epoch": batches, "steps": count}
        stages.append(stage | {"steps_before": before, "dose_count": dose_count})
        before += count
    return index | {"stages": [stage | {"run_steps": before} for stage in stages]}


def _in_format_2(config: Config, tokenizer: Tokenizer | None) -> Text:
    """A tokenizer was learned from what the steps left, so each condition had its own."""
    sources, removal = Sources(config.data, _read_as_in_format_2), None
    if without := as_removal(config):
        theirs = tokenizer if config.init_from or config.data.tokenizer not in LEARNED else None
        removal = make_stages(Context(sources, without, theirs or _learned_last(sources, without)))
    context = Context(sources, config, tokenizer or _learned_last(sources, config))
    text, digest = make_stages(context, steps_from=removal), hashlib.sha256()
    for stage in text.stages:
        digest.update(f"{stage.number} {stage.steps}".encode())
        for part in stored_parts(stage, text.mix_validation):
            digest.update(np.concatenate([part.lengths, part.flat()]).astype("<i4").tobytes())
            digest.update(" ".join(filter(None, spellings_of(part))).encode())
    return replace(text, digest=digest.hexdigest())


class _BeforeATokenizer(Context):
    """Each word or mark counted as one token."""

    def __init__(self, sources: Sources, config: Config) -> None:
        super().__init__(sources, config, train_tokenizer([], 0))

    def tokens(self, text: Sequences) -> np.ndarray:
        return text.lengths


def _learned_last(sources: Sources, config: Config) -> Tokenizer:
    def budget(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
        if wanted := config.data.train_tokens:  # There are fewer items than tokens.
            most = min(wanted, int(utterances.text.lengths[utterances.training].sum()))
            context = _BeforeATokenizer(sources, override(config, {"data.train_tokens": most}))
        return steps.budget(utterances, context)

    settings = config.data
    if settings.tokenizer in LEARNED:
        context = _BeforeATokenizer(sources, config)
        left, _ = steps.follow_steps(context, steps.STEPS | {"budget": budget})
        tokenizer = _learn(context, left.text.take(left.training))
        added = left.text.take(left.source == ADDED).flat()
    else:
        tokenizer = open_tokenizer(settings.tokenizer)
        added = sources.items[ADDED].ids if settings.add else np.zeros(0, int)
    if settings.new_words:
        tokenizer = with_new_words(tokenizer, new_words(settings))
    if isinstance(tokenizer, StemTokenizer):  # The words of a dose got tokens too.
        return tokenizer.covering({sources.vocabulary[n] for n in added}).without_rare_words()
    return tokenizer


def _learn(context: Context, text: Sequences) -> Tokenizer:
    settings = context.config.data
    if settings.tokenizer == "stems":
        return learn_stems(word_counts(text, context.sources.vocabulary), settings.vocab_size)
    return train_tokenizer(context.texts(text), settings.vocab_size, min_count=0)


def _by_old_rules(config: Config, retired: Mapping[str, Any], tokenizer: Tokenizer | None) -> Text:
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
        tokenizer = old_tokenizer(_BeforeATokenizer(sources, config))
        tokenizer = (
            with_new_words(tokenizer, new_words(settings)) if settings.new_words else tokenizer
        )
        tokenizer = reading.with_old_normalizer(tokenizer, rules)

    # data.train_tokens was a part of the filter, and the budget knew only words.
    its_steps = old_steps(rules, config.data.train_tokens, int(retired.get("data.thin_under", 0)))
    config = replace(config, data=replace(config.data, train_tokens=None))
    removal = as_removal(config)
    without = make_stages(OldContext(sources, removal, tokenizer), its_steps) if removal else None
    context = OldContext(sources, config, tokenizer)
    text = _repeated(make_stages(context, its_steps, without), config, retired)
    digest = _digest(context, CORPUS)
    stages = [_swapping_by_tokens(stage) for stage in text.stages]
    return replace(text, stages=stages, about=text.about | {"corpus_digest": digest}, digest=digest)


def _whole(settings: DataConfig) -> DataConfig:
    """`aochildes` had its clinical transcripts, as its files do when they are given by path."""
    is_named = settings.corpus == "aochildes"
    settings = pinned(settings)
    return replace(settings, corpus=str(locate("aochildes").resolve())) if is_named else settings


def old_constructions() -> list[str]:
    """The toy grammar had one for each year, and no agreement across a phrase."""
    names = "demonstrative", "subject_verb", "verb_form", "reflexive", "article", "transitivity"
    return [f"age_{year}-{name}" for year, name in enumerate(names, 1)]


def _read_as_in_format_2(settings: DataConfig) -> Speech:
    if settings.corpus == synthetic.NAME:
        return toy_speech(old_constructions())
    return read_speech(_whole(settings))


def old_speech(settings: DataConfig, rules: int) -> Speech:
    if settings.corpus == synthetic.NAME:
        return toy_speech(old_constructions())
    settings = _whole(settings)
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
    if not isinstance(stage, DosedStage):
        return stage
    sizes = np.append(stage.train.sequences.lengths, stage.dose.sentences.lengths)
    return replace(stage, dose=replace(stage.dose, sizes=sizes))


def _repeated(text: Text, config: Config, retired: Mapping[str, Any]) -> Text:
    """training.min_steps gave a small corpus up to five times its passes."""
    min_steps = retired.get("training.min_steps", 0)
    total = sum(stage.steps for stage in text.stages)
    repeats = 1 if config.training.steps else min(5, max(1, math.ceil(min_steps / total)))
    counts = {stage.number: repeats * stage.steps for stage in text.stages}
    return replace(text, stages=with_steps(text.stages, counts))


# The data steps of the earlier releases, where they differed from today's.
#
#     split -> filter, with data.train_tokens -> budget -> remove -> mix -> add -> transform
#
# The tokenizer was learned before all but the first, and the steps worked on its tokens.

_LARGE_CORPUS = 300_000  # With fewer training utterances than this, data.thin_under did nothing.


def old_tokenizer(context: Context) -> Tokenizer:
    settings, sources = context.config.data, context.sources
    if settings.tokenizer not in LEARNED:
        return open_tokenizer(settings.tokenizer)
    texts = []
    for source in sources.selections:
        own = SourcedUtterances.of(sources, source)
        if settings.corpus != synthetic.NAME or settings.mix:
            own = steps.split(own, context)
            own = own.take((own.text.lengths >= settings.min_items) | settings.chunks)
        texts.append(own.text.take(own.training))
    return _learn(context, join(texts))


def old_steps(rules: int, train_tokens: int | None, thin_under: int) -> steps.Steps:
    def split(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
        config = context.config
        usable = utterances.text.lengths >= config.data.min_items
        if rules == 1 or config.data.tokenizer not in LEARNED:
            usable &= context.tokens(utterances.text) <= config.model.max_length
        return steps.split_usable(utterances, usable, config.data)

    def filter_out(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
        utterances = steps.drop_by_length(utterances, context)
        if train_tokens:
            utterances = _share_of_tokens(utterances, context.tokens(utterances.text), train_tokens)
        utterances = steps.drop_repeats(utterances, context)
        if not thin_under or len(utterances.training) < _LARGE_CORPUS:
            return utterances
        is_short = context.tokens(utterances.text) < thin_under  # One in four of these was kept.
        by_stage = utterances.training_by_stage().values()
        dropped = [np.delete(rows[is_short[rows]], slice(None, None, 4)) for rows in by_stage]
        return utterances.without(np.concatenate(dropped))

    def mix(utterances: SourcedUtterances, context: Context) -> SourcedUtterances:
        if MIX not in context.sources.items:
            return utterances
        second = steps.filter_out(
            split(SourcedUtterances.of(context.sources, MIX), context), context
        )
        return displace(utterances, second, context)

    first = {"select": steps.select, "split": split, "filter": filter_out, "budget": steps.budget}
    return first | {
        "remove": steps.remove,
        "mix": mix,
        "add": steps.add,
        "transform": steps.transform,
    }


def _share_of_tokens(
    utterances: SourcedUtterances, lengths: np.ndarray, wanted: int
) -> SourcedUtterances:
    share, beyond = wanted / lengths[utterances.training].sum(), []
    for rows in utterances.training_by_stage().values():
        shuffled = rows[np.argsort(utterances.rank[rows])]
        tokens = lengths[shuffled].cumsum()
        beyond.append(shuffled[np.searchsorted(tokens, round(share * tokens[-1])) + 1 :])
    return utterances.without(np.concatenate(beyond))
