"""Fung et al.'s word-order benchmark: held-out sentences of a set length, with and without a swap.

head              the order head judges each sentence alone
surprisal         a sentence is an error if its surprisal is over a threshold, fitted on validation
*_pairs           the same two measures, but only ranking a sentence against its swapped self
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from babylm.data.normal_form import count_words
from babylm.data.sequences import Sequences, enclose
from babylm.data.swaps import CORRUPTIONS
from babylm.data.tokens import texts_of
from babylm.evaluation.learner import Learner, checked_surprisals
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import credit, evaluating
from babylm.messages import UserError, notice, suggest
from babylm.model.batch import make_batch
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import generator

TextPairs = list[tuple[str, str]]  # (original, swapped)


@dataclass(frozen=True)
class Options:
    lengths: tuple[int, ...] = (6, 24)  # in words
    method: Literal["all", "head", "surprisal"] = "all"  # all that the model allows
    corruption: str = "swap"
    format: str | None = None  # of a corpus given as --data
    as_typed: bool = False  # Keep its marks that the model never heard.


def word_order(request: Request) -> Iterator[Result]:
    options = request.options(Options())
    if options.corruption not in CORRUPTIONS:
        raise UserError(f"No such corruption. {suggest(options.corruption, CORRUPTIONS)}")
    method: Row = {"limit": request.limit, "seed": request.seed}
    method |= {"data": request.data_name(), "options": request.changed(Options())}
    benchmark: dict[int, tuple[TextPairs, TextPairs]] = {}
    for subject in request.subjects():
        trained = subject.trained or request.load(subject.stage)
        has_head = trained.config.word_order.enabled and not request.baseline
        if options.method == "head" and not has_head:
            raise UserError(
                "This model has no word-order head. Use --set method=surprisal, or train with "
                "--set word_order.enabled=true."
            )
        if not benchmark:
            benchmark, sentences = build_benchmark(trained, request, options)
        result = Result("word-order", trained.stage, subject.method | method)
        for length, (validation, test) in benchmark.items():
            subset = f"{length} words"
            items = [{"subset": subset, "original": good, "swapped": bad} for good, bad in test]
            measures: dict[str, tuple[np.ndarray, np.ndarray | float]] = {}
            if has_head and options.method != "surprisal":
                measures["head"] = head_log_odds(trained, _flat(test)).reshape(-1, 2), 0.0
            if options.method != "head":
                values = checked_surprisals(subject.learner, _flat(test)).reshape(-1, 2)
                thresholds = _thresholds(subject.learner, validation, values)
                measures["surprisal"] = values, thresholds[:, None]
                result.add(subset, "threshold", thresholds.mean(), len(validation or test))
            for name, (values, threshold) in measures.items():
                right = (values > threshold) == [False, True]
                result.add(subset, f"{name}_accuracy", right.mean(), right.size)
                result.add(subset, f"{name}_pairs_accuracy", credit(*values.T).mean(), len(test))
                for item, (good, bad) in zip(items, values.tolist(), strict=True):
                    item |= {f"{name}_original": good, f"{name}_swapped": bad}
            result.items += items
        result.add_means(lambda metric: metric != "threshold")
        result.add("all", "sentences_used", len(result.items), sentences)
        yield result


def build_benchmark(
    trained: Trained, request: Request, options: Options
) -> tuple[dict[int, tuple[TextPairs, TextPairs]], int]:
    """Validation and test pairs for each length, and how many test sentences have any length."""
    keeps = punctuation_of(trained, request, options.as_typed).without_unheard
    held_out = request.held_out(trained, request.data, options.format, keeps=keeps)
    validation = _by_length(trained, held_out.validation.utterances)
    test = _by_length(trained, held_out.test.utterances)
    if held_out.validation is held_out.test:  # It is the user's corpus, which is all tested.
        validation = {}
    for length, texts in validation.items():  # Speech repeats itself, so the two may overlap.
        judged = set(test.get(length, []))
        validation[length] = [text for text in texts if text not in judged]

    def swapped(texts: list[str], length: int, split: str) -> TextPairs:
        rng = generator(request.seed, length, split)
        shuffled = [texts[index] for index in rng.permutation(len(texts))]
        found = [(text, CORRUPTIONS[options.corruption](text, rng, 0.0)) for text in shuffled]
        pairs = [(good, bad) for good, bad in found if bad is not None]
        lengths = trained.tokenizer.encode(_flat(pairs)).lengths.reshape(-1, 2).max(axis=1)
        return [p for p, n in zip(pairs, lengths, strict=True) if n <= trained.max_length]

    benchmark = {}
    for length in options.lengths:
        fit = swapped(validation.get(length, []), length, "validation")[: request.limit]
        scored = swapped(test.get(length, []), length, "test")[: request.limit]
        if len(scored) > (0 if fit else 1):
            benchmark[length] = fit, scored
        else:
            notice(f"Skipping {length} words: too few held-out sentences have that length.")
    if not benchmark:
        raise UserError("No length has enough held-out sentences. Try others: --set lengths=4,5.")
    return benchmark, sum(map(len, test.values()))


def _thresholds(learner: Learner, validation: TextPairs, values: np.ndarray) -> np.ndarray:
    """One for each test pair, which is never fitted to that pair itself.

    Without validation pairs, each half of the test gets the threshold that fits the other half.
    """
    if validation:
        fitting = checked_surprisals(learner, _flat(validation)).reshape(-1, 2)
        return np.full(len(values), fit_threshold(*fitting.T))
    of_the_other_half = [fit_threshold(*values[1::2].T), fit_threshold(*values[::2].T)]
    return np.resize(of_the_other_half, len(values))


def fit_threshold(original: np.ndarray, swapped: np.ndarray) -> float:
    """The value with the most originals at or under it, plus swapped sentences over it."""
    values = np.unique(np.concatenate([original, swapped]))
    candidates = np.append((values[:-1] + values[1:]) / 2, values[-1])
    under = [np.searchsorted(np.sort(x), candidates, side="right") for x in (original, swapped)]
    return float(candidates[np.argmax(under[0] - under[1])])


def head_log_odds(trained: Trained, texts: Sequence[str]) -> np.ndarray:
    """Above 0, the head takes a text for an error."""
    model = trained.transformer("The word-order head")
    tokenizer = trained.tokenizer
    odds = []
    with evaluating(model):
        for start in range(0, len(texts), 128):
            ids, lengths = enclose(tokenizer.encode(texts[start : start + 128]), tokenizer)
            keep = np.flatnonzero(ids == tokenizer.bos)
            logits = model.order_logits(make_batch(ids, lengths, keep, trained.device))
            odds += (logits[:, 1] - logits[:, 0]).tolist()
    return np.array(odds)


def _by_length(trained: Trained, sentences: Sequences) -> dict[int, list[str]]:
    by_length: dict[int, list[str]] = {}
    for text in dict.fromkeys(texts_of(trained.tokenizer, sentences)):
        by_length.setdefault(count_words(text), []).append(text)
    return by_length


def _flat(pairs: TextPairs) -> list[str]:
    return [text for pair in pairs for text in pair]
