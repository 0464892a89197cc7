"""Sampling utterances, a token at a time. By stage, it shows babble turning into sentences."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from babylm.evaluation.learner import TokenLearner
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import Request
from babylm.messages import UserError
from babylm.runs.results import Result
from babylm.seeds import generator
from babylm.settings import require_count

_AT_ONCE, _MOST = 64, 100_000  # utterances


@dataclass(frozen=True)
class Options:
    text: str = ""  # how each utterance begins
    count: int = 10
    temperature: float = 1.0  # lower is safer; 0 always takes the likeliest token
    as_typed: bool = False  # Keep marks in `text` that the model never heard.


def generate(request: Request) -> Iterator[Result]:
    options = request.options(Options())
    if request.scoring not in (None, "causal"):
        raise UserError("generate samples next tokens, and takes no other scoring. Drop --scoring.")
    if not request.baseline:
        request.load(request.stages[0]).require_next_tokens("generate")
    for subject in replace(request, scoring="causal").subjects():
        assert isinstance(subject.learner, TokenLearner)
        [text] = punctuation_of(subject.trained, request, options.as_typed).inside([options.text])
        texts = sample_utterances(subject.learner, replace(options, text=text), request.seed)
        named = {"baseline": request.baseline} if request.baseline else {}
        rows = [{"stage": subject.stage, "text": text} | named for text in texts]
        yield Result("generate", subject.stage, rows=rows)


def sample_utterances(
    learner: TokenLearner, options: Options, seed: int, most_tokens: int | None = None
) -> list[str]:
    """With `most_tokens`, an utterance that needs more new tokens is cut off, and ends in …."""
    require_count("count", options.count, 1)
    if options.count > _MOST or not 0 <= options.temperature < math.inf:
        raise UserError(f"count must be {_MOST:,} at most, and temperature 0 or more.")
    trained = learner.trained
    tokenizer, rng = trained.tokenizer, generator(seed, "generate")
    start = [tokenizer.bos, *tokenizer.encode([options.text])[0]]
    trained.require_fit(len(start) - 1)
    allowed = np.append(tokenizer.ordinary, tokenizer.eos)
    longest = min(trained.max_length, len(start) - 1 + (most_tokens or trained.max_length))
    texts = []
    for first in range(0, options.count, _AT_ONCE):
        said = [list(start) for _ in range(min(_AT_ONCE, options.count - first))]
        while going := [s for s in said if s[-1] != tokenizer.eos and len(s) <= longest]:
            logits = learner.next_logits(np.array(going))[:, allowed]
            # The largest of logit / temperature + Gumbel noise is a draw from their softmax.
            drawn = (logits + options.temperature * rng.gumbel(size=logits.shape)).argmax(axis=1)
            for utterance, token in zip(going, allowed[drawn], strict=True):
                utterance.append(token)
        for ids in said:
            text = tokenizer.decode(token for token in ids[1:] if token != tokenizer.eos)
            texts.append(f"{text} …" if most_tokens and ids[-1] != tokenizer.eos else text)
    return texts
