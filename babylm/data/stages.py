"""What each stage trains and validates on, gathered from what steps.py leaves."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from babylm.config import ENDS, Config
from babylm.data.audit import describe_selection
from babylm.data.order import reorder
from babylm.data.removal import removal_pattern
from babylm.data.sequences import Sequences
from babylm.data.sources import CORPUS, MIX
from babylm.data.steps import STEPS, Steps, follow_steps
from babylm.data.tokenizer import Tokenizer
from babylm.data.utterances import DOSE, REMOVED, TEST, TRAIN, VALIDATION, Context, Utterances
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
    sizes: np.ndarray  # of the stage's sequences and then of these: like is swapped for like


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


def make_stages(context: Context, steps: Steps = STEPS, steps_from: Text | None = None) -> Text:
    config, tokenizer = context.config, context.tokenizer
    assert tokenizer
    utterances, left_after = follow_steps(context, steps)
    _require_a_match(utterances, config)

    train = {
        number: as_split(utterances.take(rows), context)
        for number, rows in utterances.training_by_stage().items()
    }
    plan = {s.number: s.schedule for s in steps_from.stages} if steps_from else None
    numbers = [number for number in train if plan is None or number in plan]
    if not numbers:
        raise UserError(
            "Nothing is left to train on. "
            "Use a narrower data.remove, a larger budget, or more speech."
        )
    plan = plan or _schedules({number: train[number].sequences for number in numbers}, config)

    order = config.data.order
    ordered_utterances = reorder([train[n].utterances for n in numbers], order, config.seed)
    ordered_sequences = reorder([train[n].sequences for n in numbers], order, config.seed)
    mixed = utterances.take((utterances.source == MIX) & (utterances.part == VALIDATION))
    stages = []
    for place, number in enumerate(numbers):
        own = utterances.take(utterances.stage == number)
        dose = context.tokenize(own.text.take(own.part == DOSE))
        stage = Stage(
            number,
            train=Split(ordered_utterances[place], ordered_sequences[place]),
            validation=as_split(own.take(own.part == VALIDATION), context),
            test=as_split(own.take(own.part == TEST), context),
            schedule=plan[number],
            dose=_dose(dose, ordered_sequences[place], config, tokenizer),
            mix_validation=as_split(mixed, context) if config.data.mix else None,
        )
        stages.append(stage)
    return Text(tokenizer, stages, _about(utterances, left_after, context), _digest(stages))


def _require_a_match(utterances: Utterances, config: Config) -> None:
    pattern, is_control = removal_pattern(config.data)
    if pattern and not is_control and REMOVED not in utterances.part:
        form = "The text is in lower case, with a space before each mark."
        if config.data.match_in != "text":
            form = f"It was sought in {config.data.match_in}, where capitals count."
        raise UserError(
            f"No utterance of the training text matches {pattern!r}. {form} Try the pattern with "
            "`python -m babylm data search`."
        )


def _about(utterances: Utterances, left_after: dict[str, int], context: Context) -> dict[str, Any]:
    """Counts and notes, for the plan and the report."""
    sources, speech = context.sources, context.sources.corpus.speech
    about = describe_selection(sources.corpus, context.config.data)
    if second := sources.selections.get(MIX):
        about["notes"] += second.notes
    own = utterances.take(utterances.source == CORPUS)
    rows = sources.corpus.rows[own.index[own.part == TRAIN]]
    removed = np.bincount(own.stage[own.part == REMOVED], minlength=about["stage_count"] + 1)
    return about | {
        "notes": about["notes"] + context.notes,
        "corpus_digest": sources.digest(),
        "left_out": dict(about["left_out"] + context.left_out),
        "left_after": left_after,
        "removed": removed.tolist(),  # at the place of each stage's number
        "trained_on": sorted({speech.transcripts[n].name for n in set(speech.transcript[rows])}),
        "roles_heard": sorted({speech.kinds[n].role for n in set(speech.kind[rows])}),
    }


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


def _schedules(texts: dict[int, Sequences], config: Config) -> dict[int, Schedule]:
    sizes = {number: len(text) for number, text in texts.items()}
    tokens = {number: int((text.lengths + ENDS).sum()) for number, text in texts.items()}
    return schedules(count_steps(sizes, tokens, config.training), config.training)


def _dose(added: Sequences, own: Sequences, config: Config, tokenizer: Tokenizer) -> Dose | None:
    count = len(added) if config.data.add_count is None else config.data.add_count
    if not (len(added) and count):
        return None
    both = Sequences.join([own, added])  # Their sizes are in the budget's unit, so that it holds.
    return Dose(
        added, count, tokenizer.count_words(both) if config.data.train_words else both.lengths
    )


def as_split(utterances: Utterances, context: Context) -> Split:
    config, text = context.config, context.tokenize(utterances.text)
    if not config.data.chunks:
        return Split(text, text)
    assert context.tokenizer
    fits = text.lengths <= config.model.max_length
    fits &= utterances.text.lengths >= config.data.min_items
    chunks = _chunks(text, utterances, context.tokenizer, config.model.max_length)
    return Split(text.take(fits), chunks)


def _chunks(text: Sequences, about: Utterances, tokenizer: Tokenizer, limit: int) -> Sequences:
    """Cut running text into at most `limit` tokens, between words and never across documents."""
    follows_on = (np.diff(about.index) == 1) & (np.diff(about.transcript) == 0)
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
