"""What each stage trains and validates on, gathered from what steps.py leaves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from babylm.config import ENDS, Config
from babylm.data.filters import outside_limits
from babylm.data.order import reorder
from babylm.data.prepare import Prepared
from babylm.data.removal import removal_pattern
from babylm.data.sequences import Sequences
from babylm.data.steps import STEPS, Steps, follow_steps
from babylm.data.tokenizer import Tokenizer
from babylm.data.utterances import CORPUS, DOSE, MIX, TEST, TRAIN, VALIDATION, Context, Utterances
from babylm.messages import UserError
from babylm.schedule import Schedule, count_steps, schedules


@dataclass(frozen=True)
class Split:
    utterances: Sequences  # or sentences, in prose
    sequences: Sequences  # what batches hold: the utterances, or chunks of running text

    @classmethod
    def join(cls, splits: Sequence["Split"]) -> "Split":
        utterances = Sequences.join([split.utterances for split in splits])
        return cls(utterances, Sequences.join([split.sequences for split in splits]))

    def halves(self) -> tuple["Split", "Split"]:
        u, s = len(self.utterances) // 2, len(self.sequences) // 2
        first = Split(self.utterances.take(slice(u)), self.sequences.take(slice(s)))
        second = Split(self.utterances.take(slice(u, None)), self.sequences.take(slice(s, None)))
        return first, second


@dataclass(frozen=True)
class Dose:
    sentences: Sequences  # They are used in turn.
    count: int  # how many times one of them is heard, in all


@dataclass(frozen=True)
class Stage:
    number: int
    train: Split
    validation: Split
    test: Split
    schedule: Schedule = Schedule(0, 0)  # noqa: RUF009 (it is frozen)
    dose: Dose | None = None
    mix_validation: Split | None = None  # the second corpus's held-out text, for all stages alike


@dataclass(frozen=True)
class Text:
    """All that a run hears and holds out. It is made once, and the run keeps it in text.npz."""

    tokenizer: Tokenizer
    stages: list[Stage]  # those that have text to train on
    about: dict[str, Any]  # counts and notes, for the plan and the report
    digest: str  # of every token and step, which ties a checkpoint to its text


def make_stages(data: Prepared, config: Config, steps: Steps = STEPS) -> Text:
    context = Context(data, config)
    utterances, left_after = follow_steps(context, steps)
    train = _training_splits(utterances, context)

    # A control takes the steps that its removal takes, so that the two differ in nothing else.
    scheduled, left_by_removal = train, left_after
    pattern, is_control = removal_pattern(config.data)
    if is_control:
        removal = replace(config, data=replace(config.data, remove=pattern, remove_matched=None))
        without, left_by_removal = follow_steps(Context(data, removal), steps)
        scheduled = _training_splits(without, context)
    numbers = [number for number in train if number in scheduled]
    if not numbers:
        raise UserError(
            "Nothing is left to train on. "
            "Use a narrower data.remove, a larger budget, or more speech."
        )
    plan = _schedules({number: scheduled[number].sequences for number in numbers}, config)

    order = config.data.order
    ordered_utterances = reorder([train[n].utterances for n in numbers], order, config.seed)
    ordered_sequences = reorder([train[n].sequences for n in numbers], order, config.seed)
    mixed = utterances.take((utterances.source == MIX) & (utterances.part == VALIDATION))
    stages = []
    for place, number in enumerate(numbers):
        own = utterances.take(utterances.stage == number)
        stage = Stage(
            number,
            train=Split(ordered_utterances[place], ordered_sequences[place]),
            validation=_as_split(own.take(own.part == VALIDATION), context),
            test=_as_split(own.take(own.part == TEST), context),
            schedule=plan[number],
            dose=_dose(own.text.take(own.part == DOSE), config),
            mix_validation=_as_split(mixed, context) if data.second else None,
        )
        stages.append(stage)

    about = data.about | _trained_on(utterances, data)
    about["corpus_digest"] = data.digest()
    about["left_out"] = dict(data.about["left_out"] + context.left_out)
    about["left_after"] = {step: int(counts.sum()) for step, counts in left_after.items()}
    # These two lists have a count of utterances at the place of each stage's number.
    about["removed"] = (left_after["budget"] - left_after["remove"]).tolist()
    about["unmatched"] = (left_after["remove"] - left_by_removal["remove"]).tolist()
    return Text(data.tokenizer, stages, about, _digest(stages))


def _trained_on(utterances: Utterances, data: Prepared) -> dict[str, list[str]]:
    """The names of the corpus's training transcripts, and the roles that are heard in them."""
    own = (utterances.part == TRAIN) & (utterances.source == CORPUS)
    speech, rows = data.selection.speech, data.selection.rows[utterances.index[own]]
    names = {speech.transcripts[index].name for index in np.unique(speech.transcript[rows])}
    roles = {speech.kinds[index].role for index in np.unique(speech.kind[rows])}
    return {"trained_on": sorted(names), "roles_heard": sorted(roles)}


def _digest(stages: list[Stage]) -> str:
    digest = hashlib.sha256()
    for stage in stages:
        splits = filter(None, [stage.train, stage.validation, stage.test, stage.mix_validation])
        parts = [split.sequences for split in splits]
        if stage.dose:
            parts.append(stage.dose.sentences)
        digest.update(f"{stage.number} {stage.schedule.steps}".encode())
        for part in parts:
            digest.update(np.concatenate([part.lengths, part.flat()]).astype("<i4").tobytes())
            digest.update(" ".join(filter(None, part.flat_spellings())).encode())
    return digest.hexdigest()


def _training_splits(utterances: Utterances, context: Context) -> dict[int, Split]:
    training = utterances.take(utterances.part == TRAIN)
    by_stage = training.training_by_stage()
    return {number: _as_split(training.take(rows), context) for number, rows in by_stage.items()}


def _schedules(texts: dict[int, Sequences], config: Config) -> dict[int, Schedule]:
    sizes = {number: len(text) for number, text in texts.items()}
    tokens = {number: int((text.lengths + ENDS).sum()) for number, text in texts.items()}
    return schedules(count_steps(sizes, tokens, config.training), config.training)


def _dose(sentences: Sequences, config: Config) -> Dose | None:
    count = len(sentences) if config.data.add_count is None else config.data.add_count
    return Dose(sentences, count) if len(sentences) and count else None


def _as_split(utterances: Utterances, context: Context) -> Split:
    if not context.config.data.chunks:
        return Split(utterances.text, utterances.text)
    too_long, too_short = outside_limits(utterances, context)
    chunks = _chunks(utterances, context.data.tokenizer, context.config.model.max_length)
    return Split(utterances.text.take(~too_long & ~too_short), chunks)


def cut_into_chunks(data: Prepared, indices: np.ndarray, limit: int) -> Sequences:
    return _chunks(Utterances.of(data).take(indices), data.tokenizer, limit)


def _chunks(utterances: Utterances, tokenizer: Tokenizer, limit: int) -> Sequences:
    """Cut running text into at most `limit` tokens, between words and never across documents."""
    text = utterances.text
    follows_on = text.starts[1:] == text.ends[:-1]
    follows_on &= np.diff(utterances.index) == 1
    follows_on &= np.diff(utterances.transcript) == 0
    starts, ends = [], []
    for document in filter(len, np.split(np.arange(len(text)), np.flatnonzero(~follows_on) + 1)):
        start, stop = text.starts[document[0]], text.ends[document[-1]]
        while start < stop:
            end = min(start + limit, stop)
            if end < stop:
                cuts = np.flatnonzero(tokenizer.starts_item[text.ids[start + 1 : end + 1]])
                end = start + 1 + cuts[-1] if len(cuts) else end
            starts.append(start)
            ends.append(end)
            start = end
    return replace(text, starts=np.array(starts, int), ends=np.array(ends, int))
