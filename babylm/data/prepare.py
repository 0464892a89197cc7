"""Read, select and tokenize: a corpus as token ids."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from babylm.config import DataConfig
from babylm.data import records, synthetic
from babylm.data.audit import describe_selection
from babylm.data.corpus import read_speech
from babylm.data.downloads import locate
from babylm.data.normal_form import ends_in_a_mark, normal_form
from babylm.data.select import Selection, select, select_any_age
from babylm.data.sequences import Sequences
from babylm.data.speech import Speech
from babylm.data.split import split_stages
from babylm.data.tokenizer import Tokenizer
from babylm.data.vocabulary import LEARNED, learn_tokenizer, new_words, open_tokenizer
from babylm.files import File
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
    second: "Prepared | None" = None  # the corpus of data.mix, as one stage
    added: Sequences | None = None  # the sentences of data.add

    def digest(self) -> str:
        """Changes with the corpus, but not with the seed, or when files are only moved."""
        digest = hashlib.sha256()
        for array in (self.utterances.ids, self.utterances.ends, self.stage, self.transcript):
            digest.update(np.ascontiguousarray(array, "<i4").data)
        if self.second:
            digest.update(self.second.digest().encode())
        if self.added is not None:
            digest.update(repr(self.tokenizer.texts(self.added)).encode())
        for cells in self.selection.speech.columns.values() if self.selection else ():
            digest.update("\n".join(cells.get(row, "") for row in self.selection.rows).encode())
        return digest.hexdigest()


def prepare(
    settings: DataConfig,
    tokenizer: Tokenizer | None = None,
    read: Callable[[DataConfig], Speech] = read_speech,
) -> Prepared:
    """Tokenize the corpus with `tokenizer`, or else with the one that the settings name."""
    if not (settings.remove or settings.remove_matched):
        settings = replace(settings, match_in="text")  # No tier is needed, so none is kept.
    selection = select(read(settings), settings)
    second = _select_second(settings)
    about = describe_selection(selection, settings)
    learn = settings.tokenizer in LEARNED
    if tokenizer is None:
        if learn:
            tokenizer = _learn([selection, second] if second else [selection], settings)
        else:
            tokenizer = open_tokenizer(settings.tokenizer)
        if settings.new_words:
            tokenizer = tokenizer.with_new_words(new_words(settings))
    if lacking := [word for word in new_words(settings) if tokenizer.word_id(word) is None]:
        raise UserError(
            f"data.new_words has {lacking[0]!r}, but --init-from brings a tokenizer without it. "
            "Give data.new_words to the first run too."
        )
    data = as_prepared(selection, tokenizer, about)
    about["notes"] += _check_whole_utterances(data)
    fit = len(data.utterances.ids) / selection.speech.items.take(selection.rows).lengths.sum()
    if fit > _POOR_FIT and not learn:
        about["notes"].append(
            f"Warning: the tokenizer fits this corpus badly, at {fit:.1f} tokens a word. To learn "
            "one from the corpus, use --tokenizer train."
        )
    if second:
        about["notes"] += second.notes
        if settings.remove:
            about["notes"].append("Warning: data.remove leaves the text of data.mix as it is.")
        data = replace(data, second=as_prepared(second, tokenizer, {}))
    if settings.add:
        added = tokenizer.encode(_read_added(settings.add, about))
        if rare := list(dict.fromkeys(filter(None, added.flat_spellings()))):
            about["notes"].append(
                f"Warning: these added words are heard only as <rare>: {', '.join(rare[:12])}. "
                "To give each a token of its own, list them in data.new_words."
            )
        data = replace(data, added=added)
    return data


def as_prepared(selection: Selection, tokenizer: Tokenizer, about: dict[str, Any]) -> Prepared:
    text = tokenize_selection(selection, tokenizer)
    return Prepared(tokenizer, text, selection.stage, selection.transcript(), about, selection)


def _select_second(settings: DataConfig) -> Selection | None:
    """The adults' speech, or the text, of data.mix. Its own ages play no part."""
    if not settings.mix:
        return None
    own = DataConfig(settings.mix, as_spoken=settings.as_spoken)
    return select_any_age(read_speech(own), own)


def _read_added(name: str, about: dict[str, Any]) -> list[str]:
    path = locate(name)
    if not path.is_file():
        raise UserError(f"data.add is {name}, which is a folder. Give one file of sentences.")
    file = File.at(path)
    if file.suffix in records.SUFFIXES:
        column = "sentence" if records.has_columns(file, ["sentence"]) else "text"
        lines = [row[column] for _, row in records.read_records(file, [column])]
    else:
        lines = list(file.lines())
    if divided := [line for line in lines if "\t" in line.strip() or "|" in line]:
        raise UserError(
            f"{name} has columns or regions, as in {divided[0][:50]!r}. Give a sentence a line."
        )
    sentences = list(filter(None, map(normal_form, lines)))
    if not sentences:
        raise UserError(f"{name} has no sentences to add. Write one a line.")
    unmarked = sum(not ends_in_a_mark(sentence) for sentence in sentences)
    if unmarked and about["final_marks"] > 0.8:
        about["notes"].append(
            f"Warning: added sentences with no final mark, unlike the corpus's: {unmarked:,}."
        )
    return sentences


def tokenize_selection(selection: Selection, tokenizer: Tokenizer) -> Sequences:
    """Each distinct item is tokenized once, and an utterance is its items' tokens end to end."""
    tokens_of = tokenizer.encode([f" {item}" for item in selection.speech.vocabulary])
    parts = []
    for block in selection.speech.blocks(selection.rows):
        tokens = tokens_of.take(block.flat())
        lengths = np.add.reduceat(tokens.lengths, block.lengths.cumsum() - block.lengths)
        parts.append(tokens.regrouped(lengths))
    return Sequences.join(parts)


def _check_whole_utterances(data: Prepared) -> list[str]:
    """Tests give the tokenizer whole texts, so it must give those the tokens of their words."""
    sample = np.arange(0, len(data.utterances), 1 + len(data.utterances) // 500)
    texts = data.selection.speech.texts(data.selection.rows[sample])
    for index, text in zip(sample.tolist(), texts, strict=True):
        if not np.array_equal(data.tokenizer.encode([f" {text}"])[0], data.utterances[index]):
            return [
                f"Warning: the tokenizer gives {text[:50]!r} other tokens than it gives its words "
                "one by one, which is how training reads them. To move or join words, use a "
                "data.transform, or the RULES of normal_form.py."
            ]
    return []


def _learn(selections: list[Selection], settings: DataConfig) -> Tokenizer:
    """From the training text of all ages. Held-out text and added sentences have no part in it."""
    training = [(chosen.speech, _training_rows(chosen, settings)) for chosen in selections]
    heard = Counter[str]()
    for speech, rows in training:
        counts = np.zeros(len(speech.vocabulary), int)
        for block in speech.blocks(rows):
            counts += np.bincount(block.flat(), minlength=len(counts))
        heard += Counter(dict(zip(speech.vocabulary, counts.tolist(), strict=True)))

    def texts() -> Iterator[str]:
        for speech, rows in training:
            yield from speech.texts(rows)

    return learn_tokenizer(settings, heard, texts)


def _training_rows(selection: Selection, settings: DataConfig) -> np.ndarray:
    if settings.corpus == synthetic.NAME and not settings.mix:
        return selection.rows  # Its few words are all in its training text anyway.
    lengths = selection.speech.items.take(selection.rows).lengths
    usable = (lengths >= settings.min_items) | settings.chunks
    splits = split_stages(usable, selection.stage, selection.transcript(), settings)
    return selection.rows[np.concatenate([train for train, _, _ in splits.values()])]
