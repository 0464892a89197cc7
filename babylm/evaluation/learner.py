"""A learner is anything that says how surprising texts are. Tests of pairs ask for nothing more."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol, runtime_checkable

import numpy as np
import torch
from torch import Tensor, nn

from babylm.data.sequences import Sequences
from babylm.data.tokens import extra_nats
from babylm.evaluation.scoring import (
    QUESTIONS,
    TokenSurprisals,
    predict,
    text_surprisals,
    token_surprisals,
    tokens_at_once,
)
from babylm.evaluation.words import boundary_costs, charge_word_ends, word_ends
from babylm.messages import UserError, progress, suggest
from babylm.runs.trained import Trained

MASKED_SCORINGS = ("holistic", "pll", "pll-word")
_IDS_AT_ONCE = 200_000  # about how many ids the questions of one block hold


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

    def token_surprisals(self, texts: Sequences) -> Sequence[TokenSurprisals | None]:
        """None for a text that is too long."""

    def end_costs(self, texts: Sequences) -> list[np.ndarray] | None:
        """At each token and </s> of each text, the cost of a word's ending there, or else 0.

        Masked scoring has no such costs, and gives None.
        """

    def entropies(self, texts: Sequences) -> list[np.ndarray]:
        """For each token that is scored, how uncertain the learner was about it, in nats."""

    def next_logits(self, prefixes: np.ndarray) -> np.ndarray: ...


def word_surprisals(learner: TokenLearner, texts: Sequences) -> list[TokenSurprisals | None]:
    """A value for each token, whose sum over any word is that word's surprisal. See words.py."""
    scored = list(learner.token_surprisals(texts))
    fitting = np.flatnonzero([found is not None for found in scored])
    for row, costs in zip(fitting, learner.end_costs(texts.take(fitting)) or [], strict=False):
        if found := scored[row]:
            scored[row] = found._replace(nats=charge_word_ends(found.nats, costs))
    return scored


@dataclass(frozen=True)
class Scorer:
    """One of our models with one scoring, as a learner.

    scoring.py computes the surprisals. This class leaves out texts that are too long, and takes a
    large test in blocks.
    """

    trained: Trained
    scoring: str

    def __post_init__(self) -> None:
        require_trained_for(self.trained, self.scoring)

    def surprisal(self, texts: Sequence[str]) -> list[float | None]:
        model, tokenizer = self.trained.model, self.trained.tokenizer
        encoded = tokenizer.encode(texts)
        results: list[float | None] = [None] * len(texts)
        for rows in self._blocks(encoded):
            block = encoded.take(rows)
            owner = np.repeat(np.arange(len(block)), block.lengths)
            extra = np.bincount(owner, extra_nats(tokenizer, block), len(block))
            nats = _finite(text_surprisals(model, tokenizer, block, self.scoring)) + extra
            for row, value in zip(rows, nats.tolist(), strict=True):
                results[row] = value
        return results

    def token_surprisals(self, texts: Sequences) -> Sequence[TokenSurprisals | None]:
        model, tokenizer = self.trained.model, self.trained.tokenizer
        results: list[TokenSurprisals | None] = [None] * len(texts)
        first_value: dict[bytes, float] = {}
        for rows in self._blocks(texts):
            found = token_surprisals(model, tokenizer, texts.take(rows), self.scoring)
            for row, (places, nats) in zip(rows, found, strict=True):
                if self.scoring == "causal":
                    nats = _tied(np.append(texts[row], tokenizer.eos), nats, first_value, 1)
                extra = np.pad(extra_nats(tokenizer, texts.take(slice(row, row + 1))), 1)
                results[row] = TokenSurprisals(places, _finite(nats) + extra[places])
        return results

    def end_costs(self, texts: Sequences) -> list[np.ndarray] | None:
        if self.scoring != "causal":
            return None
        tokenizer = self.trained.tokenizer
        first_value: dict[bytes, float] = {}
        costs = self._read_logits(texts, lambda logits: boundary_costs(logits, tokenizer))
        return [
            _tied(ids, own, first_value) * word_ends(np.append(ids, tokenizer.eos), tokenizer)
            for ids, own in zip(texts, costs, strict=True)
        ]

    def entropies(self, texts: Sequences) -> list[np.ndarray]:
        return self._read_logits(texts, lambda z: torch.special.entr(z.softmax(dim=1)).sum(dim=1))

    def _read_logits(self, texts: Sequences, read: Callable[[Tensor], Tensor]) -> list[np.ndarray]:
        """A value for each token that is scored. `read` takes logits, [K, V], and returns [K]."""
        model, tokenizer = self.trained.model, self.trained.tokenizer
        sentences = ([tokenizer.bos, *ids.tolist(), tokenizer.eos] for ids in texts)
        by_text = [QUESTIONS[self.scoring](ids, tokenizer) for ids in sentences]
        questions = [question for own in by_text for question in own]
        lengths = np.array([len(question.shown) for question in questions], int)
        values: list[float] = []
        for part in in_batches(model, lengths):
            asked, starts = questions[part], lengths[part].cumsum() - lengths[part]
            ids = np.concatenate([question.shown for question in asked])
            keep = [start + at for start, q in zip(starts, asked, strict=True) for at in q.places]
            logits = predict(model, ids, lengths[part], np.array(keep, int), asked[0].causal)
            values += read(logits).tolist()
        counts = [sum(len(question.places) for question in own) for own in by_text]
        return np.split(np.array(values), np.cumsum(counts, dtype=int))[:-1]

    def _blocks(self, texts: Sequences) -> Iterable[np.ndarray]:
        """The rows that fit in the model, by length, in blocks whose questions fit in memory."""
        fitting = np.flatnonzero(texts.lengths <= self.trained.max_length)
        by_length = fitting[np.argsort(texts.lengths[fitting], kind="stable")]
        count = 1 + int((texts.lengths[fitting] ** 2).sum()) // _IDS_AT_ONCE
        return progress(np.array_split(by_length, count), "scoring")

    def next_logits(self, prefixes: np.ndarray) -> np.ndarray:
        """[N, length] ids that start with <s> -> [N, V]"""
        lengths = np.full(len(prefixes), prefixes.shape[1])
        last = lengths.cumsum() - 1
        return (
            predict(self.trained.model, prefixes.ravel(), lengths, last, causal=True).cpu().numpy()
        )


def _tied(
    ids: np.ndarray, values: np.ndarray, first_value: dict[bytes, float], ahead: int = 0
) -> np.ndarray:
    """Give texts that begin alike exactly the same values there, whatever their rounding.

    Value n depends on the first n + `ahead` of the ids. `first_value` remembers each beginning.
    """
    beginnings = (ids[: n + ahead].tobytes() for n in range(len(values)))
    return np.array(list(map(first_value.setdefault, beginnings, values)))


def in_batches(model: nn.Module, lengths: np.ndarray) -> list[slice]:
    """Runs of sequences with about as many tokens as the model should take at once."""
    firsts = np.unique(lengths.cumsum() // tokens_at_once(model), return_index=True)[1].tolist()
    return [slice(first, end) for first, end in pairwise([*firsts, len(lengths)])]


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise UserError(
            "The model's scores are not finite numbers (NaN or infinity). Its weights have "
            "diverged or been damaged. Use an earlier stage, or train again."
        )
    return values


def require_trained_for(trained: Trained, scoring: str) -> None:
    if scoring not in QUESTIONS:
        raise UserError(f"There is no scoring {scoring!r}. {suggest(scoring, QUESTIONS)}")
    if scoring == "causal":
        trained.require_next_tokens("Scoring `causal`")
    if scoring in MASKED_SCORINGS:
        trained.require_masks(f"Scoring `{scoring}`")
    if scoring == "holistic" and trained.looks_ahead:
        raise UserError(
            "Scoring `holistic` asks at each token which token belongs there. A hybrid with "
            "masking.random=0 answers with the next one. Use --scoring pll."
        )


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
