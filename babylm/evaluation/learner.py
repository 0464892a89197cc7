"""A learner is anything that says how surprising texts are. Tests of pairs ask for nothing more."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

import numpy as np

from babylm.data.sequences import Sequences
from babylm.evaluation.scoring import (
    Placed,
    placed_surprisals,
    require_trained_for,
    text_surprisals,
    token_surprisals,
)
from babylm.messages import UserError
from babylm.model.batch import make_batch
from babylm.model.inference import evaluating
from babylm.runs.trained import Trained


@runtime_checkable
class Learner(Protocol):
    def surprisal(self, texts: list[str]) -> Iterable[float | None]:
        """One number of nats per text, lower for a likelier one; None for one that is too long."""


@runtime_checkable
class TokenLearner(Learner, Protocol):
    """One that reads a run's own tokens, and says what each one costs: a model, or an n-gram."""

    @property
    def trained(self) -> Trained:
        """The model that it is, or stands in for."""

    def token_surprisals(self, texts: Sequences) -> Sequence[np.ndarray | None]: ...

    def placed_surprisals(self, texts: Sequences) -> Sequence[Placed | None]: ...

    def next_logits(self, prefixes: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Scorer:
    """One of our models, read by one scoring, as a learner."""

    trained: Trained
    scoring: str

    def __post_init__(self) -> None:
        require_trained_for(self.trained, self.scoring)

    def surprisal(self, texts: Sequence[str]) -> list[float | None]:
        values = text_surprisals(self.trained, texts, self.scoring).tolist()
        return [None if math.isnan(value) else value for value in values]

    def token_surprisals(self, texts: Sequences) -> Sequence[np.ndarray | None]:
        return token_surprisals(self.trained, texts, self.scoring)

    def placed_surprisals(self, texts: Sequences) -> Sequence[Placed | None]:
        return placed_surprisals(self.trained, texts, self.scoring)

    def next_logits(self, prefixes: np.ndarray) -> np.ndarray:
        """[B, L] ids that start with <s> -> [B, V]"""
        model = self.trained.model
        lengths = np.full(len(prefixes), prefixes.shape[1])
        last_tokens = lengths.cumsum() - 1
        batch = make_batch(prefixes.ravel(), lengths, last_tokens, self.trained.device, causal=True)
        with evaluating(model):
            return model(batch).cpu().numpy()


def default_scoring(trained: Trained, task: str = "") -> str:
    if trained.causal:
        return "causal"
    config = trained.origin.config if trained.origin else trained.config
    # A model that was trained on unchanged tokens can copy them, which spoils a holistic score.
    can_copy = config.masking.unchanged > 0 or config.next_token.share > 0
    if task != "zorro" or (config.training.zorro_scoring == "holistic" and can_copy):
        return "pll"
    return config.training.zorro_scoring


def checked_surprisals(learner: Learner, texts: list[str]) -> np.ndarray:
    """Its answers, checked. NaN stands for a text that is too long, and for nothing else."""
    name = f"{type(learner).__name__}.surprisal"
    given = learner.surprisal(list(texts))
    if isinstance(given, Iterator):  # A generator runs here, so that its own errors stay its own.
        given = list(given)
    try:
        answers = list(given.tolist() if hasattr(given, "tolist") else given)
        values = np.array([np.nan if answer is None else float(answer) for answer in answers])
    except (TypeError, ValueError):
        raise UserError(f"{name} must return one number for each text in its list.") from None
    if len(values) != len(texts):
        raise UserError(f"{name} gave {len(values)} values for {len(texts)} texts. Give one each.")
    for index in np.flatnonzero(~np.isfinite(values)):
        if answers[index] is not None:
            raise UserError(
                f"{name} gave {values[index]} for {texts[index][:60]!r}, which is not a finite "
                "number. Look for NaN weights, or a probability of 0."
            )
    if (values < 0).sum() > len(values) / 2:
        raise UserError(
            f"{name} gave negative numbers. If they are log probabilities, negate them."
        )
    return values
