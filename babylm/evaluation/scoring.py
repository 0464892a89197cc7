"""How surprising a model finds a sentence, and which of a minimal pair it prefers (Shah, 3.2).

A token's *surprisal* is minus the log of the probability that the model gives it, in nats. A
sentence's surprisal is the sum over its tokens. A *minimal pair* is a grammatical sentence and an
ungrammatical one that differ in one place, and the model should find the first less surprising.

A masked model gives no probability to a whole sentence, so there are several ways to score one.
Each is a function that turns a sentence's ids, with <s> and </s>, into Questions for the model. To
add a way, put its function in QUESTIONS, and evaluate with --scoring NAME.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from babylm.data.sequences import Sequences
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import device_of, to_device
from babylm.model.batch import make_batch

TIE = 1e-6  # Two surprisals that differ by no more than this many nats count as equal.


class Question(NamedTuple):
    """If the model is shown these ids, how surprising is each answer at its place?"""

    shown: Sequence[int]
    places: Sequence[int]  # indices into `shown`
    answers: Sequence[int]  # the right token for each place
    causal: bool = False


def holistic(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """Shah's method (Huebner et al. 2021): show the whole sentence unmasked, and score every token.

    The model can see each answer. But if training never left a selected token unchanged, it was
    never rewarded for copying, and so still judges each token by how well it fits the others.
    """
    return [Question(ids, range(len(ids)), ids)]


def pll(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """Pseudo-log-likelihood (Salazar et al. 2020): mask each token in turn, and score it."""
    return [masked_question(ids, place, place + 1, tokenizer) for place in range(1, len(ids) - 1)]


def pll_word(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """As `pll`, but the rest of the token's word is masked too (Kauf and Ivanova 2023)."""
    questions = []
    for place in range(1, len(ids) - 1):
        end = place + 1
        while end < len(ids) - 1 and not tokenizer.starts_item[ids[end]]:
            end += 1
        questions.append(masked_question(ids, place, end, tokenizer))
    return questions


def masked_question(ids: list[int], place: int, end: int, tokenizer: Tokenizer) -> Question:
    """Ask for the token at `place`, with ids[place:end] masked."""
    shown = ids[:place] + [tokenizer.mask] * (end - place) + ids[end:]
    return Question(shown, [place], [ids[place]])


def causal(ids: list[int], tokenizer: Tokenizer) -> list[Question]:
    """For a next-token model: score each token and </s>, given the tokens before it."""
    return [Question(ids[:-1], range(len(ids) - 1), ids[1:], causal=True)]


QUESTIONS: dict[str, Callable[[list[int], Tokenizer], list[Question]]] = {
    "holistic": holistic,
    "pll": pll,
    "pll-word": pll_word,
    "causal": causal,
}


def pair_accuracy(
    model: nn.Module, tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]], scoring: str
) -> float:
    """The share of the (good, bad) pairs in which the model prefers the good sentence.

    evaluate.py makes the same two calls, and keeps each pair's result as well.
    """
    texts = tokenizer.encode([text for pair in pairs for text in pair])
    good, bad = text_surprisals(model, tokenizer, texts, scoring).reshape(-1, 2).T
    return float(credit(good, bad).mean())


def credit(good: np.ndarray | float, bad: np.ndarray | float) -> np.ndarray:
    """1 where the good sentence is the less surprising, 0 where the bad one is, 0.5 for a tie."""
    return np.where(abs(good - bad) <= TIE, 0.5, good < bad)


def text_surprisals(
    model: nn.Module, tokenizer: Tokenizer, texts: Sequences, scoring: str
) -> np.ndarray:
    """[N]: the surprisal of each text."""
    return np.array([nats.sum() for _, nats in token_surprisals(model, tokenizer, texts, scoring)])


class TokenSurprisals(NamedTuple):
    places: np.ndarray  # which of the sentence's tokens were scored, where <s> is 0
    nats: np.ndarray  # the surprisal of each


def token_surprisals(
    model: nn.Module, tokenizer: Tokenizer, texts: Sequences, scoring: str
) -> list[TokenSurprisals]:
    sentences = ([tokenizer.bos, *ids.tolist(), tokenizer.eos] for ids in texts)
    questions = [QUESTIONS[scoring](ids, tokenizer) for ids in sentences]
    answers = iter(ask(model, [question for own in questions for question in own]))
    results = []
    for own in questions:
        # A causal model predicts each token from the place before it.
        places = [place + 1 if q.causal else place for q in own for place in q.places]
        nats = [value for _ in own for value in next(answers)]
        results.append(TokenSurprisals(np.array(places, int), np.array(nats)))
    return results


def ask(model: nn.Module, questions: Sequence[Question]) -> list[list[float]]:
    """For each question, the surprisal of each of its answers. A repeat is computed only once."""
    hashable = [Question(tuple(a), tuple(b), tuple(c), causal) for a, b, c, causal in questions]

    def kind(question: Question) -> tuple[bool, int]:
        return question.causal, len(question.shown)

    # Questions of the same length go through the model together, so there is no padding at all.
    nats: dict[Question, list[float]] = {}
    for (is_causal, length), group in groupby(sorted(dict.fromkeys(hashable), key=kind), kind):
        same_length = list(group)
        count = max(1, tokens_at_once(model) // length)
        for first in range(0, len(same_length), count):
            asked = same_length[first : first + count]
            ids = np.array([question.shown for question in asked])  # [N, length]
            keep = [row * length + place for row, q in enumerate(asked) for place in q.places]
            lengths = np.full(len(asked), length)
            logits = predict(model, ids.ravel(), lengths, np.array(keep, int), is_causal)  # [K, V]
            answers = np.array([answer for question in asked for answer in question.answers])
            losses = F.cross_entropy(logits, to_device(answers, logits.device), reduction="none")
            values = iter(losses.tolist())
            nats |= {question: [next(values) for _ in question.places] for question in asked}
    return [nats[question] for question in hashable]


def tokens_at_once(model: nn.Module) -> int:
    """This many tokens keep the model's device busy. On a CPU, their logits fit in its cache."""
    return 768 if device_of(model).type == "cpu" else 15_360


def predict(
    model: nn.Module, ids: np.ndarray, lengths: np.ndarray, keep: np.ndarray, causal: bool = False
) -> Tensor:
    """The model's logits, [K, V], at the kept tokens. The arguments are those of `make_batch`."""
    with evaluating(model):
        return model(make_batch(ids, lengths, keep, device_of(model), causal, min_width=0))


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Turn off dropout and gradients. Afterwards the model is in the mode that it was in before."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)
