"""Perplexity on held-out text. Measured for every age after every stage, it shows forgetting.

Speech repeats itself: `what's that ?` is in the held-out transcripts and in the training ones. So
perplexity is also given for the utterances that occur nowhere in the run's training text.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import nn

from babylm.data.sequences import IGNORE, Examples, Sequences, enclose, positions
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError
from babylm.model.inference import label_surprisals
from babylm.runs.trained import Trained
from babylm.seeds import generator


@dataclass(frozen=True)
class HeldOutLosses:
    nats: np.ndarray  # for each utterance of a sample, summed over its labels
    labels: np.ndarray  # how many it has

    def perplexity(self, which: np.ndarray | slice = slice(None)) -> float | None:
        count = self.labels[which].sum()
        mean = self.nats[which].sum() / max(1, count)
        if not mean < 700:  # A float cannot hold e to a higher power.
            raise UserError(
                "The loss on held-out text is not finite, or nearly so: training has diverged. "
                "Start a new run with a lower training.learning_rate."
            )
        return math.exp(mean) if count else None


def validation_sample(stage: Stage, limit: int | None) -> tuple[Sequences, np.random.Generator]:
    """The sample and its masks ignore the run's seed and masking, so runs compare."""
    held_out = stage.validation.sequences
    rng = generator("validation", stage.number)
    return held_out.take(rng.permutation(len(held_out))[:limit]), rng


def validation_masks(
    texts: Sequences, tokenizer: Tokenizer, rng: np.random.Generator, masks_only: bool
) -> Examples:
    """Shah's masks: 15% of the tokens, of which a tenth become random ones.

    This repeats the default rule of data/masking.py on purpose. That file is there to be changed,
    and two ways of masking can only be compared by a measure that stays as it is.
    """
    ids, lengths = enclose(texts, tokenizer)
    text = np.repeat(np.arange(len(lengths)), lengths)
    wanted = np.maximum(1, np.floor(0.15 * texts.lengths + rng.random(len(lengths))))
    special = np.isin(ids, [tokenizer.bos, tokenizer.eos, tokenizer.unk])
    shuffled = np.lexsort((rng.random(len(ids)), special, text))
    selected = shuffled[(positions(lengths) < wanted[text]) & ~special[shuffled]]
    labels = np.full_like(ids, IGNORE)
    labels[selected] = ids[selected]
    randomised = selected[rng.random(len(selected)) < (0 if masks_only else 0.1)]
    ids[selected] = tokenizer.mask
    ids[randomised] = tokenizer.other_tokens(labels[randomised], rng)
    return Examples(ids, lengths, labels)


def validation_next_tokens(texts: Sequences, tokenizer: Tokenizer) -> Examples:
    """Each token's label is the next. This too repeats data/masking.py, which may be edited."""
    ids, lengths = enclose(texts, tokenizer)
    labels = np.roll(ids, -1)
    labels[lengths.cumsum() - 1] = IGNORE
    return Examples(ids, lengths, labels, causal=True)


def held_out_losses(
    model: nn.Module,
    tokenizer: Tokenizer,
    texts: Sequences,
    rng: np.random.Generator,
    causal: bool,
    masks_only: bool = False,  # else a tenth of the selected tokens become random ones
) -> HeldOutLosses:
    if causal:
        examples = validation_next_tokens(texts, tokenizer)
    else:
        examples = validation_masks(texts, tokenizer, rng, masks_only)
    owner = np.repeat(np.arange(len(texts)), examples.lengths)
    nats = np.bincount(owner, label_surprisals(model, examples), len(texts))
    if texts.spellings is not None:  # To predict <rare> is not yet to predict the word.
        asked = examples.labels != IGNORE
        asked = np.roll(asked, 1) if causal else asked
        inside = ~np.isin(enclose(texts, tokenizer)[0], [tokenizer.bos, tokenizer.eos])
        costs = tokenizer.spelling_costs(texts.flat_spellings()) * asked[inside]
        nats += np.bincount(owner[inside], costs, len(texts))
    return HeldOutLosses(nats, np.bincount(owner, examples.labels != IGNORE, len(texts)))


def are_new(samples: Sequence[Sequences], stages: Sequence[Stage]) -> list[np.ndarray]:
    """For each utterance of each sample: is it absent from the training text of every age?"""
    keys = [list(sample.as_bytes()) for sample in samples]
    new = {key for found in keys for key in found}
    for stage in stages:
        new.difference_update(stage.train.sequences.as_bytes())
        if stage.dose:
            new.difference_update(stage.dose.sentences.take(slice(stage.dose.count)).as_bytes())
    return [np.array([key in new for key in found], bool) for found in keys]


@dataclass
class Validation:
    """What a run measures after each stage, on the held-out text of every age."""

    stages: list[Stage]
    limit: int  # utterances of each age

    @cached_property
    def new(self) -> list[np.ndarray]:
        samples = [validation_sample(stage, self.limit)[0] for stage in self.stages]
        return are_new(samples, self.stages)

    def measure(self, trained: Trained) -> dict[str, dict[str, float | None]]:
        row: dict[str, dict] = {"perplexity": {}, "perplexity_new": {}, "share_new": {}}
        for stage, new in zip(self.stages, self.new, strict=True):
            texts, rng = validation_sample(stage, self.limit)
            losses = held_out_losses(trained.model, trained.tokenizer, texts, rng, trained.causal)
            age = str(stage.number)
            row["perplexity"][age] = losses.perplexity()
            row["perplexity_new"][age] = losses.perplexity(new)
            row["share_new"][age] = new.mean().item() if len(new) else None
        return row
