"""`fill`: the likeliest words for a blank, or for a next-token model, the likeliest next words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from babylm.data.sequences import Sequences, enclose
from babylm.data.tokens import spell
from babylm.evaluation.learner import Scorer
from babylm.evaluation.punctuation import AS_TYPED, Punctuation, punctuation_of
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import predict
from babylm.evaluation.texts import ScoreOptions
from babylm.evaluation.words import boundaries
from babylm.messages import UserError
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.settings import require_count

MASK = "<mask>"
_STAND_IN = "zzmaskzz"
_SPARE_BEAMS = 10  # The search for the best n words follows this many more than n.
_LONGEST_WORD = 24  # tokens


@dataclass(frozen=True)
class FillOptions(ScoreOptions):
    top: int = 5


def fill(request: Request) -> Iterator[Result]:
    options = request.options(FillOptions())
    texts = list(filter(str.strip, request.texts(options.text)))
    for trained in request.models():
        punctuation = punctuation_of(trained, request, options.as_typed)
        rows = [
            row for text in texts for row in fill_masks(trained, text, options.top, punctuation)
        ]
        yield Result("fill", trained.stage, rows=[row | {"stage": trained.stage} for row in rows])


def encode_with_masks(trained: Trained, text: str) -> list[int]:
    """The ids of the text with a word in each <mask>'s place, and only that word replaced."""
    pieces = re.split(rf"\s*{MASK}", text)  # the space before a word belongs to that word's token
    encoded = trained.tokenizer.encode(pieces)
    ids = encoded[0].tolist()
    for index, piece in enumerate(pieces[1:], 1):
        after = encoded[index]
        if re.match(r"['’-]\w", piece):  # A made-up word stands in, so that 's stays an ending.
            alone, attached = (trained.tokenizer.encode([" zzzz" + end])[0] for end in ("", piece))
            after = attached[len(alone) :]
        ids += [trained.tokenizer.mask, *after.tolist()]
    return ids


def fill_masks(
    trained: Trained, text: str, top: int = 5, punctuation: Punctuation = AS_TYPED
) -> list[Row]:
    """The likeliest tokens for each <mask>. A next-token model gives words, for a last <mask>."""
    if MASK not in text:
        raise UserError(f"{text[:60]!r} has no {MASK}. Write one in place of a word.")
    if top < 1:
        raise UserError(f"top is {top}. Ask for 1 or more.")
    if trained.causal:
        before, _, after = text.partition(MASK)
        if after.strip():
            raise UserError(
                f"This is a next-token model, which cannot read past the {MASK}. Put it last, with "
                f"no mark after it, as in `the dogs {MASK}`."
            )
        guesses = next_words(trained, punctuation.inside([before])[0], top)
        return [{"text": text, "mask": 1, "rank": n} | row for n, row in enumerate(guesses, 1)]
    model, tokenizer = trained.model, trained.tokenizer
    as_words = text.replace(MASK, _STAND_IN)  # The rule would take < and > for marks.
    punctuation.announce([as_words])
    shown = punctuation.apply(as_words).replace(_STAND_IN, MASK)
    sequence = Sequences.from_lists([encode_with_masks(trained, shown)])
    trained.require_fit(len(sequence[0]))
    ids, lengths = enclose(sequence, tokenizer)
    logits = predict(model, ids, lengths, np.flatnonzero(ids == tokenizer.mask))
    best = logits.softmax(dim=-1).topk(min(top, tokenizer.size))
    return [
        {"text": text, "mask": mask + 1, "rank": rank + 1}
        | {"word": spell(tokenizer, token), "probability": best.values[mask, rank].item()}
        for mask, tokens in enumerate(best.indices.tolist())
        for rank, token in enumerate(tokens)
    ]


def next_words(trained: Trained, text: str, top: int = 5) -> list[Row]:
    """The likeliest whole words after a text. A mark counts as a word, and so does </s>.

    A word's probability is that of its tokens and of its ending there, as in words.py. So `dog` and
    `dogs` are rivals, though one begins with the other. The words are found by a beam search.
    """
    trained.require_next_tokens("next_words")
    require_count("top", top, 1)
    tokenizer, scorer = trained.tokenizer, Scorer(trained, "causal")
    start = [tokenizer.bos, *tokenizer.encode([text])[0].tolist()]
    trained.require_fit(len(start))
    is_boundary = boundaries(tokenizer)
    is_ordinary = np.isin(np.arange(tokenizer.size), tokenizer.ordinary)

    def next_tokens(beams: list[list[int]]) -> np.ndarray:
        """[beams, V]: the probability of each token after each of these unfinished words."""
        logits = scorer.next_logits(np.array([start + beam for beam in beams])).astype(float)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    beams: list[list[int]] = [[]]
    p = next_tokens(beams)
    if len(start) > 1:  # The text's last word is known to have ended.
        p /= p[:, is_boundary].sum()
    found = {"</s>": float(p[0, tokenizer.eos])}
    p *= is_boundary & is_ordinary
    for _ in range(min(_LONGEST_WORD, trained.config.model.max_tokens - len(start))):
        # A word is no likelier than its beginning, so a beam that is already too low is dropped.
        to_beat = sorted(found.values())[-top] if len(found) >= top else 0.0
        best = [n for n in _largest(p.ravel(), top + _SPARE_BEAMS) if p.flat[n] > to_beat]
        if not best:
            break
        beams = [[*beams[n // tokenizer.size], n % tokenizer.size] for n in best]
        p = p.flat[best][:, None] * next_tokens(beams)
        words = list(map(tokenizer.decode, beams))
        usual_tokens = tokenizer.encode([f" {word}" for word in words])
        for n, word in enumerate(words):
            if usual_tokens[n].tolist() == beams[n]:  # Other tokens for the word are never heard.
                found[word] = float(p[n, is_boundary].sum())
        p *= ~is_boundary & is_ordinary
    ranked = sorted(found, key=lambda word: -found[word])[:top]
    return [{"word": word, "probability": found[word]} for word in ranked]


def _largest(values: np.ndarray, count: int) -> list[int]:
    """The indices of the largest values, in no particular order."""
    count = min(count, len(values))
    return np.argpartition(values, -count)[-count:].tolist()
