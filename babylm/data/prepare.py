"""Read, select and tokenize: a corpus as token ids."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from babylm.config import DataConfig
from babylm.data import synthetic
from babylm.data.audit import describe_selection
from babylm.data.corpus import read_speech
from babylm.data.select import Selection, select
from babylm.data.sequences import Sequences
from babylm.data.split import split_stages
from babylm.data.tokenizer import Tokenizer
from babylm.data.vocabulary import LEARNED, learn_tokenizer, new_words, open_tokenizer
from babylm.legacy.moved import old_names
from babylm.messages import UserError

_POOR_FIT = 1.6  # tokens per item. BabyBERTa's tokenizer takes about 1.1 on speech in English.


@dataclass(frozen=True)
class Prepared:
    """Every selected utterance, youngest first."""

    tokenizer: Tokenizer
    utterances: Sequences
    stage: np.ndarray  # of each utterance
    transcript: np.ndarray  # of each utterance, numbered from 0
    about: dict[str, Any]  # counts and notes, from audit.py
    selection: Selection = field(default=None, repr=False)  # type: ignore[assignment]

    def digest(self) -> str:
        """Changes whenever a run would see different data, and not when files are only moved."""
        digest = hashlib.sha256()
        for array in (self.utterances.ids, self.utterances.ends, self.stage, self.transcript):
            digest.update(np.ascontiguousarray(array, "<i4").data)
        return digest.hexdigest()


def prepare(settings: DataConfig, tokenizer: Tokenizer | None = None) -> Prepared:
    """Tokenize the corpus with `tokenizer`, or else with the one that the settings name."""
    selection = select(read_speech(settings), settings)
    about = describe_selection(selection, settings)
    learn = settings.tokenizer in LEARNED
    if tokenizer is None:
        tokenizer = _learn(selection, settings) if learn else open_tokenizer(settings.tokenizer)
        if settings.new_words:
            tokenizer = tokenizer.with_new_words(new_words(settings))
    if lacking := [word for word in new_words(settings) if tokenizer.word_id(word) is None]:
        raise UserError(
            f"data.new_words has {lacking[0]!r}, but --init-from brings a tokenizer without it. "
            "Give data.new_words to the first run too."
        )
    utterances = tokenize_selection(selection, tokenizer)
    fit = len(utterances.ids) / selection.speech.items.take(selection.rows).lengths.sum()
    if fit > _POOR_FIT and not learn:
        about["notes"].append(
            f"Warning: the tokenizer fits this corpus badly, at {fit:.1f} tokens a word. To learn "
            "one from the corpus, use --tokenizer train."
        )
    return Prepared(
        tokenizer, utterances, selection.stage, selection.transcript(), about, selection
    )


def tokenize_selection(selection: Selection, tokenizer: Tokenizer) -> Sequences:
    """Each distinct item is tokenized once, and an utterance is its items' tokens end to end."""
    tokens_of = tokenizer.encode_normal(selection.speech.vocabulary)
    parts = []
    for block in selection.speech.blocks(selection.rows):
        tokens = tokens_of.take(block.flat())
        lengths = np.add.reduceat(tokens.lengths, block.lengths.cumsum() - block.lengths)
        parts.append(tokens.regrouped(lengths))
    return Sequences.join(parts)


def _learn(selection: Selection, settings: DataConfig) -> Tokenizer:
    """From the training text of all ages. Held-out text has no part in it."""
    speech, rows = selection.speech, selection.rows
    if settings.corpus != synthetic.NAME:  # Its few words are all in its training text anyway.
        usable = (speech.items.take(rows).lengths >= settings.min_items) | settings.chunks
        splits = split_stages(usable, selection.stage, selection.transcript(), settings)
        rows = rows[np.concatenate([train for train, _, _ in splits.values()])]
    counts = np.zeros(len(speech.vocabulary), int)
    for block in speech.blocks(rows):
        counts += np.bincount(block.flat(), minlength=len(counts))
    heard = {word: int(n) for word, n in zip(speech.vocabulary, counts, strict=True) if n}
    return learn_tokenizer(settings, heard, lambda: speech.texts(rows))


__getattr__ = old_names(__name__)
