"""How surprising a model finds a sentence, in nats, and which of a minimal pair it prefers.

A scoring is a function that turns one sentence's ids, with <s> and </s>, into questions for the
model. The sentence's surprisal is the sum of the surprisals of the right answers. To add a scoring,
put its function in QUESTIONS.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from torch import nn

from babylm.data.sequences import Sequences
from babylm.data.tokenizer import Tokenizer
from babylm.messages import UserError, progress, suggest
from babylm.model.inference import in_batches, surprisals
from babylm.runs.trained import Trained

TIE = 1e-6  # Two surprisals that are within this many nats are equal.
IDS_AT_ONCE = 4_000_000  # Questions are asked when they hold this many ids, to limit the memory.


class Question(NamedTuple):
    """Shown these ids, how surprised is the model by each answer, at its place?"""

    shown: Sequence[int]
    places: Sequence[int]
    answers: Sequence[int]
    causal: bool = False

    def answered(self) -> list[int]:
        """The places of the answers in the sentence. A causal model gives each one place early."""
        return [place + 1 if self.causal else place for place in self.places]


def causal(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """Each token and </s>, given those before it."""
    return [Question(ids[:-1], range(len(ids) - 1), ids[1:], causal=True)]


def holistic(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """The unmasked sentence in one pass, <s> and </s> included (Shah; Huebner et al. 2021).

    It only suits a model that was trained without unmasking, which cannot have learned to copy.
    """
    return [Question(ids, range(len(ids)), ids)]


def pll(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """Pseudo-log-likelihood: each token is masked in turn (Salazar et al. 2020)."""
    return [masked_up_to(ids, place, place + 1, tokenizer) for place in range(1, len(ids) - 1)]


def pll_word(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """As `pll`, with the rest of the token's word masked too (Kauf and Ivanova 2023)."""
    questions = []
    for place in range(1, len(ids) - 1):
        end = place + 1
        while end < len(ids) - 1 and not tokenizer.starts_item[ids[end]]:
            end += 1
        questions.append(masked_up_to(ids, place, end, tokenizer))
    return questions


def masked_up_to(ids: list[int], place: int, end: int, tokenizer: Tokenizer) -> Question:
    """Ask for the token at `place`, with the tokens from there to just before `end` masked."""
    shown = ids[:place] + [tokenizer.mask] * (end - place) + ids[end:]
    return Question(shown, [place], [ids[place]])


QUESTIONS: dict[str, Callable[[list[int], Tokenizer], list[Question]]] = {
    "holistic": holistic,
    "pll": pll,
    "pll-word": pll_word,
    "causal": causal,
}
SCORINGS = ("holistic", "pll", "pll-word")  # These are the ones for masked models.


def credit(good: np.ndarray | float, bad: np.ndarray | float) -> np.ndarray:
    """1 where the good sentence is less surprising, 0 where it is more, and half for a tie."""
    return np.where(abs(good - bad) <= TIE, 0.5, good < bad)


def text_surprisals(trained: Trained, texts: Sequence[str], scoring: str) -> np.ndarray:
    """The sum for each text; NaN if it is over the model's limit."""
    values = token_surprisals(trained, trained.tokenizer.encode(texts), scoring)
    return np.array([np.nan if v is None else v.sum(dtype=np.float64) for v in values])


def token_surprisals(trained: Trained, texts: Sequences, scoring: str) -> list[np.ndarray | None]:
    """For each text, a value for each answer, or None if it is over the model's limit."""
    found = placed_surprisals(trained, texts, scoring)
    return [None if placed is None else placed.nats for placed in found]


class Placed(NamedTuple):
    places: np.ndarray  # which token each value is for, where <s> is 0
    nats: np.ndarray


def placed_surprisals(trained: Trained, texts: Sequences, scoring: str) -> list[Placed | None]:
    require_trained_for(trained, scoring)
    tokenizer = trained.tokenizer
    results: list[Placed | None] = [None] * len(texts)
    fitting = np.flatnonzero(texts.lengths <= trained.max_length)
    # Sentences of one length stay together, so that those which share a question share its cost.
    by_length = fitting[np.argsort(texts.lengths[fitting], kind="stable")]
    blocks = 1 + int((texts.lengths[fitting] ** 2).sum()) // IDS_AT_ONCE
    for block in progress(np.array_split(by_length, blocks), "scoring"):
        sentences = [[tokenizer.bos, *texts[index].tolist(), tokenizer.eos] for index in block]
        questions = [QUESTIONS[scoring](ids, tokenizer) for ids in sentences]
        answers = iter(ask(trained.model, [question for own in questions for question in own]))
        for index, own in zip(block, questions, strict=True):
            places = np.array([place for question in own for place in question.answered()], int)
            nats = np.concatenate([np.zeros(0, np.float32), *(next(answers) for _ in own)])
            if texts.spellings is not None:
                spelling = tokenizer.spelling_costs(["", *texts.spellings_of(index), ""])
                nats = nats + spelling[places]
            results[index] = Placed(places, nats)
    return results


def ask(model: nn.Module, questions: Sequence[Question]) -> list[np.ndarray]:
    """The surprisals of each question's answers. Nothing is computed twice.

    Questions that show the same ids share one pass through the model, and masking the word in which
    two sentences differ makes them the same. A causal model sees nothing after a place, so there
    two sentences share their answers for as long as they begin alike.
    """
    number_of: dict[tuple, int] = {}  # of each distinct thing that is asked
    asked_of = defaultdict(list)  # by the ids that are shown: (number, place, answer)
    numbers = []
    for question in questions:
        shown, own = tuple(question.shown), []
        for place, answer in zip(question.places, question.answers, strict=True):
            key = question.causal, shown[: place + 1] if question.causal else shown, place, answer
            if key not in number_of:
                number_of[key] = len(number_of)
                asked_of[question.causal, shown].append((number_of[key], place, answer))
            own.append(number_of[key])
        numbers.append(own)

    values = np.zeros(len(number_of), np.float32)
    for is_causal in (False, True):
        inputs = [shown for kind, shown in asked_of if kind == is_causal]
        lengths = np.array([len(shown) for shown in inputs], int)
        for part in progress(list(in_batches(model, lengths)), "batches"):
            ids: list[int] = []
            asked = []
            for shown in inputs[part]:
                asked += [(n, len(ids) + place, a) for n, place, a in asked_of[is_causal, shown]]
                ids += shown
            wanted, keep, answers = np.array(asked).T
            values[wanted] = surprisals(
                model, np.array(ids), lengths[part], keep, answers, is_causal
            )
    _require_finite(values)
    return [values[own] for own in numbers]


def _require_finite(values: np.ndarray) -> None:
    if not np.isfinite(values).all():
        raise UserError(
            "The model's scores are not finite numbers (NaN or infinity). Its weights have "
            "diverged or been damaged. Use an earlier stage, or train again."
        )


def require_trained_for(trained: Trained, scoring: str) -> None:
    if scoring not in QUESTIONS:
        raise UserError(f"There is no scoring {scoring!r}. {suggest(scoring, QUESTIONS)}")
    if scoring == "causal":
        trained.require_next_tokens("Scoring `causal`")
    if scoring in SCORINGS:
        trained.require_masks(f"Scoring `{scoring}`")
    if scoring == "holistic" and trained.looks_ahead:
        raise UserError(
            "Scoring `holistic` asks at each token which token belongs there. A hybrid with "
            "masking.random=0 answers with the next one. Use --scoring pll."
        )
