"""Perplexity on held-out text: the validation after each stage, and the task `perplexity`.

It is measured for every age after every stage, which shows forgetting. Speech repeats itself, so
`what's that ?` is both held out and trained on. Perplexity is therefore also given for the
utterances that occur nowhere in the run's training text.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from babylm.config import DataConfig, MaskingConfig
from babylm.data.doses import DosedStage
from babylm.data.masking import MASKING_RULES
from babylm.data.sequences import IGNORE, Sequences
from babylm.data.stages import Split, Stage
from babylm.data.tokens import as_keys, extra_nats, join, words_per_sequence
from babylm.evaluation.learner import Scorer, TokenLearner
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import Question, TokenSurprisals, ask
from babylm.messages import UserError
from babylm.runs.results import Result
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


def validation_sample(
    held_out: Split, stage: int, limit: int | None
) -> tuple[Sequences, np.random.Generator]:
    """The sample and its masks ignore the run's seed and masking, so runs compare."""
    rng = generator("validation", stage)
    return held_out.sequences.take(rng.permutation(len(held_out.sequences))[:limit]), rng


def held_out_losses(
    trained: Trained,
    texts: Sequences,
    rng: np.random.Generator,
    causal: bool,
    masks_only: bool = False,  # If false, a tenth of the selected tokens become random ones.
) -> HeldOutLosses:
    """Predict every next token, or tokens masked at Shah's rates, whatever the run's own are."""
    if causal:
        return losses_of(Scorer(trained, "causal").token_surprisals(texts))
    tokenizer, mask = trained.tokenizer, MASKING_RULES[trained.config.masking.validation_rule]
    examples = mask(texts, tokenizer, MaskingConfig(random=0 if masks_only else 0.1), rng)
    cuts = examples.lengths.cumsum()
    questions = []
    for ids, labels in zip(
        np.split(examples.ids, cuts), np.split(examples.labels, cuts), strict=True
    ):
        places = np.flatnonzero(labels != IGNORE)
        questions.append(Question(ids.tolist(), places.tolist(), labels[places].tolist()))
    nats = np.array([sum(answers) for answers in ask(trained.model, questions[:-1])], float)
    for row, question in enumerate(questions[:-1]):
        extra = np.pad(extra_nats(tokenizer, texts.take(slice(row, row + 1))), 1)
        nats[row] += extra[list(question.places)].sum()
    return HeldOutLosses(nats, np.array([len(question.places) for question in questions[:-1]]))


def losses_of(scored: Sequence[TokenSurprisals | None]) -> HeldOutLosses:
    nats = [found.nats for found in scored if found is not None]
    return HeldOutLosses(
        np.array([own.sum() for own in nats]), np.array([len(own) for own in nats])
    )


def are_new(samples: Sequence[Sequences], stages: Sequence[Stage]) -> list[np.ndarray]:
    """For each utterance of each sample: is it absent from the training text of every age?"""
    keys = [list(as_keys(sample)) for sample in samples]
    new = {key for found in keys for key in found}
    for stage in stages:
        new.difference_update(as_keys(stage.train.sequences))
        if isinstance(stage, DosedStage):
            new.difference_update(as_keys(stage.dose.sentences.take(slice(stage.dose.count))))
    return [np.array([key in new for key in found], bool) for found in keys]


@dataclass
class Validation:
    """What a run measures after each stage, on the held-out text of every age."""

    stages: list[Stage]
    limit: int  # utterances of each age

    @cached_property
    def new(self) -> list[np.ndarray]:
        samples = [
            validation_sample(stage.validation, stage.number, self.limit)[0]
            for stage in self.stages
        ]
        return are_new(samples, self.stages)

    def measure(self, trained: Trained) -> dict[str, dict[str, float | None]]:
        row: dict[str, dict] = {"perplexity": {}, "perplexity_new": {}, "share_new": {}}
        for stage, new in zip(self.stages, self.new, strict=True):
            texts, rng = validation_sample(stage.validation, stage.number, self.limit)
            losses = held_out_losses(trained, texts, rng, trained.causal)
            age = str(stage.number)
            row["perplexity"][age] = losses.perplexity()
            row["perplexity_new"][age] = losses.perplexity(new)
            row["share_new"][age] = new.mean().item() if len(new) else None
        return row


_SHORT = 5  # An utterance of under this many tokens is short.


@dataclass(frozen=True)
class _Options:
    masks_only: bool = False  # no random tokens, which is fair to a model that trained without


def perplexity(request: Request) -> Iterator[Result]:
    """--limit is the utterances per age. Subset `all` pools the ages.

    Every scoring but `causal` means the same here: tokens are selected as in Shah's training.
    """
    options = request.options(_Options())
    if request.data:
        raise UserError("perplexity is of the run's held-out text. For your own, use `score`.")
    for subject in request.subjects():
        trained, causal = (
            subject.trained or request.load(None),
            subject.method.get("scoring") == "causal",
        )
        heard = request.heard(trained)
        stages = heard.stages
        samples = [
            validation_sample(stage.validation, stage.number, request.limit)[0] for stage in stages
        ]
        from_first = sum(map(len, samples))
        if mixed := heard.mix_validation:
            samples.append(validation_sample(mixed, 0, request.limit)[0])
        texts = join(samples)
        if not len(texts):
            raise UserError("The run held out no text. Give it a larger corpus.")
        [new] = are_new([texts], stages)
        assert isinstance(subject.learner, TokenLearner)
        if causal:  # An n-gram is scored in this way too.
            losses = losses_of(subject.learner.token_surprisals(texts))
        else:
            losses = held_out_losses(
                trained, texts, generator("perplexity"), False, options.masks_only
            )
        method = {"scoring": "causal" if causal else "masked", "limit": request.limit}
        method |= {"options": changes} if (changes := request.changed(_Options())) else {}
        result = Result("perplexity", trained.stage, subject.method | method)
        subsets = {"all": texts.lengths > 0, "short": texts.lengths < _SHORT}
        if mixed:
            first, second = _corpus_names(trained.config.data)
            subsets[first] = np.arange(len(texts)) < from_first
            subsets[second] = ~subsets[first]
        words = words_per_sequence(trained.tokenizer, texts)
        for subset, among in subsets.items():
            for suffix, which in (("", among), ("_new", among & new)):
                value = losses.perplexity(which) or np.nan
                result.add(subset, f"perplexity{suffix}", value, which.sum())
                if causal and heard.has_words and subset != "short":  # It compares tokenizers.
                    per_word = losses.nats[which].sum() / (words[which].sum() or np.nan)
                    result.add(subset, f"nats_per_word{suffix}", per_word, which.sum())
        result.add("all", "share_new", new.mean(), len(new))
        yield result


def _corpus_names(settings: DataConfig) -> tuple[str, str]:
    first, second = Path(settings.corpus).name, Path(settings.mix or "").name
    return f"corpus:{first}", f"corpus:{second}" if second != first else f"mix:{second}"
