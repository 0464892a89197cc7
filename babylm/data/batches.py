"""Which sequences a stage hears at each step.

Each pass takes every sequence once, in a new order (Shah, section 3.1), cut into batches.
A dose of added sentences is then swapped in, so it is exact whatever the passes.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from babylm.config import ENDS, Config
from babylm.data.sequences import Sequences
from babylm.data.stages import Dose, Stage
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError
from babylm.schedule import batches_in_a_pass
from babylm.seeds import generator


class Batches:
    def __init__(self, stage: Stage, config: Config) -> None:
        self.stage = stage
        self.config = config
        self.sequences = stage.train.sequences
        self.costs = self.sequences.lengths + ENDS
        self.in_a_pass = batches_in_a_pass(len(self.costs), int(self.costs.sum()), config.training)
        self._last_pass: tuple[int, list[np.ndarray]] | None = None
        self._swaps: dict[int, list[int]] = {}
        if stage.dose:  # The added sentences get the indices after the stage's own.
            self.sequences = Sequences.join([stage.train.sequences, stage.dose.sentences])
            self._swaps = self._spread(stage.dose)

    def __getitem__(self, step: int) -> Sequences:
        return self.sequences.take(self.indices(step))

    def indices(self, step: int) -> np.ndarray:
        """Into `sequences`. Each added sentence takes the place of the one nearest its size."""
        batch = self._without_dose(step).copy()
        free = np.ones(len(batch), bool)
        for added in self._swaps.get(step, []):
            assert self.stage.dose
            gaps = np.abs(self.stage.dose.sizes[batch] - self.stage.dose.sizes[added])
            place = np.where(free, gaps, np.inf).argmin()
            batch[place] = added
            free[place] = False
        return batch

    def times_heard(self) -> np.ndarray:
        """For each of `sequences`, over all the stage's steps."""
        times = np.zeros(len(self.sequences), int)
        for step in range(self.stage.schedule.steps):
            np.add.at(times, self.indices(step), 1)
        return times

    def heard_by_each_step(self) -> np.ndarray:
        """How many sequences the stage has heard in all, after each of its steps."""
        steps = range(self.stage.schedule.steps)
        return np.cumsum([len(self._without_dose(step)) for step in steps])

    def _spread(self, dose: Dose) -> dict[int, list[int]]:
        """Which added sentences each step hears. They lie evenly among all that the stage hears."""
        heard_by = self.heard_by_each_step()
        swaps = defaultdict(list)
        for number in range(dose.count):
            moment = (number + 0.5) * heard_by[-1] / dose.count
            step = int(np.searchsorted(heard_by, moment, side="right"))
            swaps[step].append(len(self.costs) + number % len(dose.sentences))
        return swaps

    def _without_dose(self, step: int) -> np.ndarray:
        current_pass, batch = divmod(step, self.in_a_pass)
        if self._last_pass is None or self._last_pass[0] != current_pass:
            self._last_pass = current_pass, self._shuffle_and_cut(current_pass)
        return self._last_pass[1][batch]

    def _shuffle_and_cut(self, current_pass: int) -> list[np.ndarray]:
        rng = generator(self.config.seed, self.stage.number, current_pass, "shuffle")
        order = rng.permutation(len(self.costs))
        numbers = np.arange(1, self.in_a_pass)
        if not self.config.training.batch_tokens:
            return np.split(order, numbers * self.config.training.batch_size)
        # Cut where the running count of tokens passes each batch's equal share.
        tokens = self.costs[order].cumsum()
        cuts = np.searchsorted(tokens, numbers * tokens[-1] / self.in_a_pass, side="right")
        # A sequence may be longer than a share, and yet no batch may be empty.
        beyond_one_each = np.maximum.accumulate(cuts - numbers).clip(0, len(order) - self.in_a_pass)
        return np.split(order, numbers + beyond_one_each)


def check_dose(stage: Stage, config: Config) -> None:
    """Each added sentence takes the place of an utterance, so there must be enough of those."""
    if not stage.dose:
        return
    room = Batches(replace(stage, dose=None), config).heard_by_each_step()[-1]
    if stage.dose.count > room:
        raise UserError(
            f"data.add_count is {stage.dose.count:,}, but stage {stage.number} hears only "
            f"{room:,} utterances in all. Lower it, or choose a larger data.add_stage."
        )


def text_heard(stage: Stage, config: Config) -> Sequences:
    """The stage's training text: each utterance that it hears, once, and the whole of its dose."""
    if not stage.dose and not config.training.steps:
        return stage.train.sequences
    batches = Batches(stage, config)
    times = batches.times_heard()
    own = len(stage.train.sequences)
    times[:own] = times[:own].clip(max=1)
    return batches.sequences.take(np.repeat(np.arange(len(times)), times))


def words_heard(stage: Stage, config: Config, tokenizer: Tokenizer) -> int:
    text = text_heard(stage, config)
    return int(tokenizer.count_words(text.regrouped(text.lengths)).sum())


def passes(stage: Stage, config: Config) -> float:
    """How often the stage goes through its text."""
    return stage.schedule.steps / Batches(replace(stage, dose=None), config).in_a_pass
