"""Adding the user's own sentences to a stage, in an exact dose.

Each added sentence replaces an utterance in one of the stage's batches. So the dose is exact
whatever the number of epochs, and every other batch is the same as it would be without the dose.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from babylm.config import Config
from babylm.data.sequences import Sequences
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import join, regroup, words_per_sequence
from babylm.messages import UserError


@dataclass(frozen=True)
class Dose:
    sentences: Sequences  # They are used in turn.
    count: int  # how many times one of them is heard, in all
    sizes: np.ndarray  # of the stage's own sequences and then of these, in words or in tokens


@dataclass(frozen=True, eq=False)
class DosedStage(Stage):
    dose: Dose

    def batch(self, step: int, config: Config) -> Sequences:
        batch, swaps = super().batch(step, config), self.swaps(step, config)
        rows = np.arange(len(batch))
        rows[list(swaps)] = len(batch) + np.arange(len(swaps))
        added = self.dose.sentences.take(np.array(list(swaps.values()), int))
        return join([batch, added]).take(rows)

    def swaps(self, step: int, config: Config) -> dict[int, int]:
        """Which added sentence goes in which place of the batch: that of the nearest in size."""
        sizes = self.dose.sizes[self.batch_rows(step, config)].astype(float)
        swaps = {}
        for sentence in _sentences_by_step(self, config).get(step, []):
            place = int(abs(sizes - self.dose.sizes[len(self.train.sequences) + sentence]).argmin())
            swaps[place], sizes[place] = sentence, np.inf
        return swaps


@lru_cache(maxsize=1)
def _sentences_by_step(stage: DosedStage, config: Config) -> dict[int, list[int]]:
    """Spread the dose evenly among all the sequences that the stage hears."""
    heard_so_far = _heard_so_far(stage, config)
    by_step = defaultdict(list)
    for number in range(stage.dose.count):
        moment = (number + 0.5) * heard_so_far[-1] / stage.dose.count
        step = int(np.searchsorted(heard_so_far, moment, side="right"))
        by_step[step].append(number % len(stage.dose.sentences))
    return by_step


def _heard_so_far(stage: Stage, config: Config) -> np.ndarray:
    """How many sequences the stage has heard in all, after each of its steps."""
    return np.cumsum([len(stage.batch_rows(step, config)) for step in range(stage.steps)])


def with_dose(stage: Stage, added: Sequences, tokenizer: Tokenizer, config: Config) -> Stage:
    count = len(added) if config.data.add_count is None else config.data.add_count
    if not (len(added) and count):
        return stage
    both = join([stage.train.sequences, added])
    # The sizes are in the unit of the budget, so that the swaps leave the budget as it was.
    sizes = words_per_sequence(tokenizer, both) if config.data.train_words else both.lengths
    return DosedStage(**vars(stage), dose=Dose(added, count, sizes))


def check_dose(stage: Stage, config: Config) -> None:
    """Each added sentence replaces an utterance, so there must be enough of those."""
    if not isinstance(stage, DosedStage):
        return
    if stage.dose.count > (room := _heard_so_far(stage, config)[-1]):
        raise UserError(
            f"data.add_count is {stage.dose.count:,}, but stage {stage.number} hears only "
            f"{room:,} utterances in all. Lower it, or choose a larger data.add_stage."
        )


def times_heard(stage: Stage, config: Config) -> tuple[Sequences, np.ndarray]:
    """The stage's own sequences and then any added ones, and how often its batches hold each."""
    sequences = stage.train.sequences
    own = len(sequences)
    if isinstance(stage, DosedStage):
        sequences = join([sequences, stage.dose.sentences])
    times = np.zeros(len(sequences), int)
    for step in range(stage.steps):
        rows = stage.batch_rows(step, config).copy()
        if isinstance(stage, DosedStage):
            for place, sentence in stage.swaps(step, config).items():
                rows[place] = own + sentence
        np.add.at(times, rows, 1)
    return sequences, times


def text_heard(stage: Stage, config: Config) -> Sequences:
    """The stage's training text: each utterance that it hears, once, and the whole of its dose."""
    if not isinstance(stage, DosedStage) and not config.training.steps:
        return stage.train.sequences
    sequences, times = times_heard(stage, config)
    own = len(stage.train.sequences)
    times[:own] = times[:own].clip(max=1)
    return sequences.take(np.repeat(np.arange(len(times)), times))


def words_heard(stage: Stage, config: Config, tokenizer: Tokenizer) -> int:
    text = text_heard(stage, config)
    return int(words_per_sequence(tokenizer, regroup(text, text.lengths)).sum())
