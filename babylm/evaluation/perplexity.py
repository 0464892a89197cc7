"""Perplexity on a run's held-out text: all of it, what is new in it, and its short utterances."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from babylm.data.sequences import Sequences
from babylm.evaluation.ngrams import NGram
from babylm.evaluation.request import Request
from babylm.messages import UserError
from babylm.runs.perplexity import HeldOutLosses, are_new, held_out_losses, validation_sample
from babylm.runs.results import Result
from babylm.seeds import generator

_SHORT = 5  # an utterance of under this many tokens, which `fast` never hears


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
        stages = request.heard(trained).stages
        texts = Sequences.join([validation_sample(stage, request.limit)[0] for stage in stages])
        if not len(texts):
            raise UserError("The run held out no text. Give it a larger corpus.")
        [new] = are_new([texts], stages)
        if isinstance(subject.learner, NGram):
            nats = subject.learner.token_surprisals(texts)
            losses = HeldOutLosses(
                np.array(list(map(np.sum, nats))), np.array(list(map(len, nats)))
            )
        else:
            model, rng = trained.model, generator("perplexity")
            losses = held_out_losses(
                model, trained.tokenizer, texts, rng, causal, options.masks_only
            )
        method = {"scoring": "causal" if causal else "masked", "limit": request.limit}
        method |= {"options": changes} if (changes := request.changed(_Options())) else {}
        result = Result("perplexity", trained.stage, subject.method | method)
        for subset, among in (("all", texts.lengths > 0), ("short", texts.lengths < _SHORT)):
            for metric, which in (("perplexity", among), ("perplexity_new", among & new)):
                result.add(subset, metric, losses.perplexity(which) or np.nan, which.sum())
        if causal:  # Unlike a perplexity, this can be compared between tokenizers.
            words = int(trained.tokenizer.starts_word[texts.flat()].sum())
            result.add("all", "nats_per_word", losses.nats.sum() / max(1, words), words)
        result.add("all", "share_new", new.mean(), len(new))
        yield result
