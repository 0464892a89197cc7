"""Read, select and tokenize: a corpus as token ids."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from babylm.legacy.moved import old_names
from babylm.config import DataConfig
from babylm.data import synthetic
from babylm.data.audit import describe_selection
from babylm.data.cache import Arrays, cached
from babylm.data.corpus import read_speech
from babylm.data.select import Selection, select
from babylm.data.sequences import Sequences
from babylm.data.split import split_stages
from babylm.data.tokenizer import Tokenizer, load_tokenizer, train_tokenizer
from babylm.files import digest_of, source_files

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
    about, learn = describe_selection(selection, settings), settings.tokenizer == "train"
    if tokenizer is None:
        tokenizer = _learn(selection, settings) if learn else load_tokenizer(settings.tokenizer)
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
    speech, ids, lengths = selection.speech, [], []
    tokens_of = tokenizer.encode_normal(speech.vocabulary)
    for block in speech.blocks(selection.rows):
        tokens = tokens_of.take(block.flat())
        ids.append(tokens.flat())
        lengths.append(np.add.reduceat(tokens.lengths, block.lengths.cumsum() - block.lengths))
    return Sequences.end_to_end(np.concatenate(ids), np.concatenate(lengths).cumsum())


def _learn(selection: Selection, settings: DataConfig) -> Tokenizer:
    """From the training text of all ages. Held-out text has no part in it."""
    speech, rows = selection.speech, selection.rows
    if settings.corpus == synthetic.NAME:  # whose few words are all in its training text anyway
        return train_tokenizer(speech.texts(rows), settings.vocab_size)
    usable = (speech.items.take(rows).lengths >= settings.min_items) | settings.chunks
    splits = split_stages(usable, selection.stage, selection.transcript(), settings)
    rows = rows[np.concatenate([train for train, _, _ in splits.values()])]

    def train() -> Arrays:
        learned = train_tokenizer(speech.texts(rows), settings.vocab_size)
        return {"json": np.frombuffer(learned.json.encode(), np.uint8)}

    counts = sum(
        np.bincount(b.flat(), minlength=len(speech.vocabulary)) for b in speech.blocks(rows)
    )
    words = speech.vocabulary, np.asarray(counts).tolist()
    key = digest_of(source_files("data"), words, settings.vocab_size)
    return Tokenizer(cached("tokenizer", key, train)["json"].tobytes().decode())


__getattr__ = old_names(__name__)
