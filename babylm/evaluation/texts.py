"""`score` and `fill`: what a model makes of your own sentences."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from babylm.data.sequences import Sequences, with_ends
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import token_surprisals
from babylm.messages import UserError, notice
from babylm.model.batch import make_batch
from babylm.model.inference import evaluating
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained

MASK = "<mask>"


@dataclass(frozen=True)
class ScoreOptions:
    text: str | None = None  # or one text a line in --data


@dataclass(frozen=True)
class FillOptions(ScoreOptions):
    top: int = 5


def score(request: Request) -> Iterator[Result]:
    texts, scoring = request.texts(request.options(ScoreOptions()).text), request.scoring or "pll"
    for trained in request.models():
        rows = score_texts(trained, texts, scoring)
        named = [row | {"stage": trained.stage, "scoring": scoring} for row in rows]
        yield Result("score", trained.stage, rows=named)


def fill(request: Request) -> Iterator[Result]:
    options = request.options(FillOptions())
    texts = list(filter(str.strip, request.texts(options.text)))
    for trained in request.models():
        rows = [row for text in texts for row in fill_masks(trained, text, options.top)]
        yield Result("fill", trained.stage, rows=[row | {"stage": trained.stage} for row in rows])


def score_texts(trained: Trained, texts: Sequence[str], scoring: str = "pll") -> list[Row]:
    """A row for each text. One that is over the model's limit has a surprisal of None."""
    tokenizer, rows = trained.tokenizer, []
    encoded = tokenizer.encode(texts)
    for index, values in enumerate(token_surprisals(trained, encoded, scoring)):
        row: Row = {"text": texts[index], "surprisal": None, "tokens": 0, "words": []}
        if values is not None:
            ids, starts = encoded[index], tokenizer.starts_item[encoded[index]]
            if scoring == "holistic":  # <s> and </s> are scored too
                ids = np.array([tokenizer.bos, *ids, tokenizer.eos])
                starts = np.array([True, True, *starts[1:], True])[: len(ids)]
            cuts = np.flatnonzero(starts[1:]) + 1
            row |= {"surprisal": float(values.sum(dtype=np.float64)), "tokens": len(values)}
            row["words"] = [
                {"word": tokenizer.decode(word), "surprisal": float(part.sum(dtype=np.float64))}
                for word, part in zip(np.split(ids, cuts), np.split(values, cuts), strict=True)
                if len(word)
            ]
        rows.append(row)
    if too_long := sum(row["surprisal"] is None for row in rows):
        notice(f"Texts over the model's {trained.max_length} tokens, and not scored: {too_long}.")
    return rows


def encode_with_masks(trained: Trained, text: str) -> list[int]:
    """The ids of the text with a word in each <mask>'s place, and only that word replaced."""
    pieces = re.split(rf"\s*{MASK}", text)  # the space before a word belongs to that word's token
    encoded = trained.tokenizer.encode(pieces)
    ids = encoded[0].tolist()
    for index, piece in enumerate(pieces[1:], 1):  # `a` stands in, so that 's stays a clitic
        attached = re.match(r"['’-]\w", piece)
        after = trained.tokenizer.encode([" a" + piece])[0][1:] if attached else encoded[index]
        ids += [trained.tokenizer.mask, *after.tolist()]
    return ids


def fill_masks(trained: Trained, text: str, top: int = 5) -> list[Row]:
    """The likeliest tokens for each <mask> in the text."""
    if MASK not in text:
        raise UserError(f"{text[:60]!r} has no {MASK}. Write one in place of a word.")
    if top < 1:
        raise UserError(f"top is {top}. Ask for 1 or more.")
    model, tokenizer = trained.model, trained.tokenizer
    sequence = Sequences.from_lists([encode_with_masks(trained, text)])
    trained.require_fit(len(sequence[0]))
    ids = with_ends(sequence, tokenizer.bos, tokenizer.eos)
    with evaluating(model):
        keep = np.flatnonzero(ids == tokenizer.mask)
        logits = model.word_logits(make_batch(ids, sequence.lengths + 2, keep, model.device))
    best = logits.softmax(dim=-1).topk(min(top, tokenizer.size))
    return [
        {"text": text, "mask": mask + 1, "rank": rank + 1}
        | {"word": tokenizer.decode([token]), "probability": best.values[mask, rank].item()}
        for mask, tokens in enumerate(best.indices.tolist())
        for rank, token in enumerate(tokens)
    ]
