"""Are Brown's morphemes learned in his order? Minimal pairs, from held-out speech."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from babylm.data.normal_form import words_in
from babylm.evaluation.heard import Heard
from babylm.evaluation.pairs import credits_by, require_english, score_suite
from babylm.evaluation.readers.pairs import Pair, Suite
from babylm.evaluation.request import Request
from babylm.evaluation.statistics import bootstrap, spearman
from babylm.evaluation.validation import are_new
from babylm.lab.children.brown import MORPHEMES
from babylm.messages import UserError, notice
from babylm.runs.results import Result
from babylm.seeds import generator


@dataclass(frozen=True)
class Options:
    min_pairs: int = 10  # a morpheme with fewer is left out


def morphemes(request: Request) -> Iterator[Result]:
    """`brown_order` is positive if the morphemes that children learn first are the best known."""
    options, first = request.options(Options()), request.load(request.stages[0])
    if request.data:
        raise UserError("morphemes makes its pairs from the run's held-out speech. Drop --data.")
    require_english(first, "morphemes", "Give pairs in its language to `pairs --data FILE`.")
    testable = _testable(morpheme_pairs(request.heard(first), request.seed), options)
    suite = {name: pairs[: request.limit or 200] for name, pairs in testable.items()}
    method = {"limit": request.limit, "seed": request.seed, "options": request.changed(Options())}
    for subject in request.subjects():
        result = Result("morphemes", subject.stage, subject.method | method)
        result.items, _ = score_suite(subject.learner, suite)
        scored = credits_by(result.items, "paradigm")
        for name, right in scored.items():
            result.add(name, "accuracy", float(np.mean(right)), len(right))
        result.add_means(lambda metric: True)
        columns = np.array(
            [(MORPHEMES[name].rank, -np.mean(right)) for name, right in scored.items()]
        ).T
        values = spearman(*columns), *bootstrap(spearman, list(columns), generator(request.seed))
        for end, value in zip(("", "_low", "_high"), values, strict=True):
            result.add(
                "brown_order", f"spearman{end}", value if len(scored) > 2 else np.nan, len(scored)
            )
        yield result


def morpheme_pairs(heard: Heard, seed: int = 0) -> Suite:
    """The good sentence is held out, and nowhere in training. The bad one has as many tokens.

    Every word of both is in the run's training text, at some age.
    """
    tokenizer, counts = heard.tokenizer, heard.word_counts(heard.stages[-1].number)
    parts = [part.utterances for stage in heard.stages for part in (stage.validation, stage.test)]
    new = [
        part.take(which) for part, which in zip(parts, are_new(parts, heard.stages), strict=True)
    ]
    texts = list(dict.fromkeys(text for part in new for text in tokenizer.texts(part)))
    texts = [texts[index] for index in generator(seed, "morphemes").permutation(len(texts))]

    def is_fair(good: str, bad: str) -> bool:
        lengths = tokenizer.encode_normal([good, bad]).lengths
        return (
            good != bad and lengths[0] == lengths[1] and all(counts[w] for w in words_in(good, bad))
        )

    return {
        name: [Pair(t, bad) for t in texts if (bad := morpheme.spoiled(t)) and is_fair(t, bad)]
        for name, morpheme in MORPHEMES.items()
    }


def _testable(suite: Suite, options: Options) -> Suite:
    kept = {name: pairs for name, pairs in suite.items() if len(pairs) >= max(1, options.min_pairs)}
    if not kept:
        raise UserError(
            "The held-out speech gives too few pairs for any morpheme. Use a larger corpus, or "
            "lower --set min_pairs=."
        )
    if few := [f"{name} ({len(pairs)})" for name, pairs in suite.items() if name not in kept]:
        notice(f"Left out, with too few pairs in the held-out speech: {', '.join(few)}.")
    return kept
