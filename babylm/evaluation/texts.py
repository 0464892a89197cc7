"""`score`: how surprising a model finds your own texts, and each of their words or tokens."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

import numpy as np

from babylm.data.letters import PHONEMES
from babylm.data.normal_form import normal_form
from babylm.data.sequences import Sequences
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import items_of, spell, texts_of
from babylm.evaluation.artefacts import warn_of_unheard_words
from babylm.evaluation.learner import TokenLearner, word_surprisals
from babylm.evaluation.punctuation import AS_TYPED, Punctuation, punctuation_of
from babylm.evaluation.request import Request, rows_given
from babylm.evaluation.scoring import TokenSurprisals
from babylm.messages import notice
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained


@dataclass(frozen=True)
class ScoreOptions:
    text: str | None = None  # or one text a line in --data
    as_typed: bool = False  # Do not give it the punctuation of the model's training text.


@dataclass(frozen=True)
class _ScoreTable(ScoreOptions):
    column: str | None = None  # of a table's texts, if it is not `text` or `sentence`
    per: Literal["text", "word", "token"] = "text"  # what each row is about


def score(request: Request) -> Iterator[Result]:
    options = request.options(_ScoreTable())
    trained = request.load(request.stages[0])  # This refuses a student's learner.
    keep_stars = trained.config.data.tokenizer == PHONEMES  # There, * and # may be sounds.
    given = rows_given(request.data, options.text, None, options.column, keep_stars)[
        : request.limit
    ]
    texts = [text for text, _ in given]
    for subject in request.subjects():
        assert subject.trained and isinstance(subject.learner, TokenLearner)
        if subject.transform and request.is_last(subject):
            notice(f"The texts are scored as typed, without the transform {subject.transform}.")
        punctuation = punctuation_of(subject.trained, request, options.as_typed)
        if options.per == "token":
            by_text = token_rows(subject.learner, texts, punctuation)
        else:
            scored = score_texts(subject.learner, texts, punctuation)
            by_text = [[row] for row in scored]
            if options.per == "word":
                by_text = [_word_rows(row, subject.trained, punctuation) for row in scored]
            warn_of_unheard_words(request, subject, list(map(punctuation.apply, texts)))
        rows = []
        for found, (_, columns) in zip(by_text, given, strict=True):
            for own in found:
                ours = own | {"stage": subject.stage} | subject.method
                rows.append({f"user_{k}" if k in ours else k: v for k, v in columns.items()} | ours)
        yield Result("score", subject.stage, rows=rows)


def token_rows(
    learner: TokenLearner, texts: Sequence[str], punctuation: Punctuation = AS_TYPED
) -> list[list[Row]]:
    """For each text, a row for each token. A text that is too long keeps one empty row.

    `entropy` is the surprisal that the learner expected there, before it saw which token came.
    """
    tokenizer = learner.trained.tokenizer
    punctuation.announce(texts)
    encoded = tokenizer.encode(list(map(punctuation.apply, texts)))
    scored = learner.token_surprisals(encoded)
    fits = np.array([found is not None for found in scored], bool)
    if not fits.all():
        notice(f"Texts over the model's limit, and not scored: {(~fits).sum()}.")
    entropies, spelled = (
        iter(learner.entropies(encoded.take(fits))),
        cache(partial(spell, tokenizer)),
    )
    columns, by_text = ("position", "token", "surprisal", "entropy"), []
    for text, ids, found in zip(texts, encoded, scored, strict=True):
        cells: Iterable[tuple] = [(None,) * len(columns)]
        if found is not None:
            places, tokens = found.places.tolist(), [tokenizer.bos, *ids.tolist(), tokenizer.eos]
            names = [spelled(tokens[place]) for place in places]
            cells = zip(places, names, found.nats.tolist(), next(entropies).tolist(), strict=True)
        by_text.append([{"text": text} | dict(zip(columns, own, strict=True)) for own in cells])
    return by_text


def _word_rows(row: Row, trained: Trained, punctuation: Punctuation) -> list[Row]:
    """`position` counts what lies between spaces as typed, so a comma has that of its word.

    <s> is 0, and what follows the last of them, such as </s>, has the next number. A text that was
    not scored keeps one empty row.
    """
    tokenizer, typed = trained.tokenizer, row["text"].split() if row["words"] else []
    starts = (" ".join(typed[: n + 1]) for n in range(len(typed)))
    prefixes = tokenizer.encode(list(map(punctuation.without_unheard, starts)))
    sizes = [len(items_of(tokenizer, prefixes.take(slice(n, n + 1)))) for n in range(len(typed))]
    # A prefix can have more items than a longer one: `l'` has two, and `l' ami` has one.
    scored = sum(word["word"] not in ("<s>", "</s>") for word in row["words"])
    ends = np.minimum.accumulate([*sizes[::-1], 0])[::-1].clip(max=scored)
    words = row["words"] or [{"word": None, "surprisal": None}]
    first = 0 if words[0]["word"] == "<s>" else 1
    return [
        {"text": row["text"], "position": int(np.searchsorted(ends, n))} | word
        for n, word in enumerate(words, first)
    ]


def score_texts(
    learner: TokenLearner, texts: Sequence[str], punctuation: Punctuation = AS_TYPED
) -> list[Row]:
    """A row for each text. One that is over the model's limit has a surprisal of None."""
    trained, rows = learner.trained, []
    tokenizer = trained.tokenizer
    punctuation.announce(texts)
    encoded = tokenizer.encode(list(map(punctuation.apply, texts)))
    heard_singly = trained.origin and not trained.config.data.chunks
    if heard_singly and any(re.search(r"\w [.?!] \w", normal_form(text)) for text in texts):
        notice(
            "A text has several sentences. This model was trained on one utterance at a time, and "
            "never heard two together, so all but the first will surprise it. Score each alone."
        )
    for index, placed in enumerate(word_surprisals(learner, encoded)):
        row: Row = {"text": texts[index], "surprisal": None, "tokens": 0, "words": []}
        if placed is not None:
            row["surprisal"] = float(placed.nats.sum(dtype=np.float64))
            row["tokens"] = len(placed.nats)
            row["words"] = _words(tokenizer, encoded.take(slice(index, index + 1)), placed)
        rows.append(row)
    if too_long := sum(row["surprisal"] is None for row in rows):
        notice(f"Texts over the model's {trained.max_length} tokens, and not scored: {too_long}.")
    return rows


def _words(tokenizer: Tokenizer, text: Sequences, placed: TokenSurprisals) -> list[Row]:
    """Sum the values of each word's tokens. Some scorings have one for <s> or </s> too."""
    items = items_of(tokenizer, text)
    names = ["<s>", *texts_of(tokenizer, items), "</s>"]
    word_of_place = np.repeat(np.arange(len(names)), [1, *items.lengths, 1])[placed.places]
    totals = np.bincount(word_of_place, placed.nats.astype(np.float64), len(names))
    rows: list[Row] = []
    carried = 0.0
    for word in np.unique(word_of_place):
        carried += float(totals[word])
        if names[word]:  # RoBERTa makes a token of a spare space, which goes with the next word.
            rows.append({"word": names[word], "surprisal": carried})
            carried = 0.0
    if rows:
        rows[-1]["surprisal"] += carried
    return rows
