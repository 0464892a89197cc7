"""Perplexity on a run's held-out text: all of it, what is new in it, and its short utterances."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from babylm.config import DataConfig
from babylm.data.sequences import Sequences
from babylm.data.stages import Stage
from babylm.evaluation.learner import Scorer, TokenLearner
from babylm.evaluation.request import Request
from babylm.evaluation.validation import HeldOutLosses, are_new, held_out_losses, validation_sample
from babylm.messages import UserError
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
        samples = [validation_sample(stage, request.limit)[0] for stage in stages]
        from_first = sum(map(len, samples))
        if mixed := stages[0].mix_validation:
            samples.append(validation_sample(Stage(0, mixed, mixed, mixed), request.limit)[0])
        texts = Sequences.join(samples)
        if not len(texts):
            raise UserError("The run held out no text. Give it a larger corpus.")
        [new] = are_new([texts], stages)
        assert isinstance(subject.learner, TokenLearner)
        if not isinstance(subject.learner, Scorer):  # It is a baseline.
            nats = [v for v in subject.learner.token_surprisals(texts) if v is not None]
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
        subsets = {"all": texts.lengths > 0, "short": texts.lengths < _SHORT}
        if mixed:
            first, second = _corpus_names(trained.config.data)
            subsets[first] = np.arange(len(texts)) < from_first
            subsets[second] = ~subsets[first]
        words = trained.tokenizer.count_words(texts)
        for subset, among in subsets.items():
            for suffix, which in (("", among), ("_new", among & new)):
                value = losses.perplexity(which) or np.nan
                result.add(subset, f"perplexity{suffix}", value, which.sum())
                if causal and subset != "short":  # Unlike a perplexity, it compares tokenizers.
                    per_word = losses.nats[which].sum() / (words[which].sum() or np.nan)
                    result.add(subset, f"nats_per_word{suffix}", per_word, which.sum())
        result.add("all", "share_new", new.mean(), len(new))
        yield result


def _corpus_names(settings: DataConfig) -> tuple[str, str]:
    first, second = Path(settings.corpus).name, Path(settings.mix or "").name
    return f"corpus:{first}", f"corpus:{second}" if second != first else f"mix:{second}"
