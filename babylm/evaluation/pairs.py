"""Minimal pairs: is the grammatical sentence the less surprising? Zorro, BLiMP, or your own."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from babylm.data import synthetic
from babylm.data.downloads import locate
from babylm.data.normal_form import is_word, normal_form
from babylm.data.tokenizer import Tokenizer
from babylm.evaluation.pair_files import Pair, Suite, read_suite
from babylm.evaluation.request import NoOptions, Request
from babylm.evaluation.scoring import text_surprisals
from babylm.messages import UserError, notice
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained

PARADIGMS = {"zorro": 23, "blimp": 67}  # in the whole suites
TIE = 1e-6  # nats
MERGED = {"s-selection": "argument_structure"}  # categories, as in BLiMP's paper


def zorro(request: Request) -> Iterator[Result]:
    return evaluate_suite("zorro", read_suite(locate(request.data or "zorro")), request)


def blimp(request: Request) -> Iterator[Result]:
    return evaluate_suite("blimp", read_suite(locate(request.data or "blimp")), request)


def pairs(request: Request) -> Iterator[Result]:
    suite = read_suite(locate(request.data)) if request.data else built_in_suite()
    return evaluate_suite("pairs", suite, request)


def built_in_suite() -> Suite:
    return {name: [Pair(*pair) for pair in found] for name, found in synthetic.pairs().items()}


def evaluate_suite(task: str, suite: Suite, request: Request) -> Iterator[Result]:
    request.options(NoOptions())
    suite = {paradigm: found[: request.limit] for paradigm, found in suite.items()}
    data = request.data_name() or (synthetic.NAME if task == "pairs" else task)
    for trained in request.models():
        like_shah = task == "zorro" and trained.config.masking.unchanged == 0
        scoring = request.scoring or ("holistic" if like_shah else "pll")
        result = Result(
            task, trained.stage, {"scoring": scoring, "limit": request.limit, "data": data}
        )
        result.items = score_pairs(trained, suite, scoring)
        _summarise(result, suite)
        result.add(
            "all", "paradigms", len(_scored_by_paradigm(result)), PARADIGMS.get(task, len(suite))
        )
        result.add("all", "coverage", *coverage(trained.tokenizer, suite))
        yield result


def credit(good: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """1 where the good sentence is less surprising, 0 where it is more, and half for a tie."""
    return np.where(abs(good - bad) <= TIE, 0.5, good < bad)


def score_pairs(trained: Trained, suite: Suite, scoring: str) -> list[Row]:
    listed = [(name, index, pair) for name in suite for index, pair in enumerate(suite[name], 1)]
    texts = [text for _, _, pair in listed for text in (pair.good, pair.bad)]
    goods, bads = text_surprisals(trained, texts, scoring).reshape(-1, 2).T
    items = []
    for (name, index, pair), good, bad, right in zip(
        listed, goods, bads, credit(goods, bads), strict=True
    ):
        item: Row = {"paradigm": name, "pair": index}
        item |= {"sentence_good": pair.good, "sentence_bad": pair.bad}
        if np.isnan(good + bad):
            item.update(surprisal_good=None, surprisal_bad=None, correct=None, flag="too_long")
        else:
            same = right == 0.5 and normal_form(pair.good) == normal_form(pair.bad)
            item.update(surprisal_good=float(good), surprisal_bad=float(bad), correct=float(right))
            item["flag"] = "identical" if same else "tie" if right == 0.5 else ""
        items.append(item | {f"user_{k}" if k in item else k: v for k, v in pair.extra.items()})
    return items


def coverage(tokenizer: Tokenizer, suite: Suite) -> tuple[float, int]:
    """The share of the suite's distinct words that are one token, and how many words there are."""
    texts = (
        normal_form(text) for found in suite.values() for p in found for text in (p.good, p.bad)
    )
    words = sorted(filter(is_word, {item for text in texts for item in text.split()}))
    whole = sum(tokenizer.word_id(word) is not None for word in words)
    return whole / len(words) if words else np.nan, len(words)


def _scored_by_paradigm(result: Result) -> dict[str, list[float]]:
    scored = defaultdict(list)
    for item in result.items:
        if item["correct"] is not None:
            scored[item["paradigm"]].append(item["correct"])
    return scored


def _summarise(result: Result, suite: Suite) -> None:
    """A category and `all` are means over paradigms, whatever the paradigms' sizes."""
    scored = _scored_by_paradigm(result)
    if not scored:
        raise UserError("Every pair is longer than the model's limit. Give shorter sentences.")
    groups = {name: [name] for name in scored}
    for name in scored if result.task == "blimp" else ():
        if category := suite[name][0].extra.get("linguistics_term"):
            groups.setdefault(f"category:{MERGED.get(category, category)}", []).append(name)
    for subset, names in (groups | {"all": list(scored)}).items():
        accuracy = float(np.mean([np.mean(scored[name]) for name in names]))
        result.add(subset, "accuracy", accuracy, sum(len(scored[name]) for name in names))

    flags = [item["flag"] for item in result.items]
    result.add("all", "ties", flags.count("tie") + flags.count("identical"), len(flags))
    for flag in ("identical", "too_long"):
        result.add("all", flag, flags.count(flag), len(flags))
    if "too_long" in flags:
        notice(f"Pairs over the model's limit, and not scored: {flags.count('too_long')}.")
