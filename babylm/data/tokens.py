"""Helpers for tokenized text that the tests and the data pipeline need, and training does not.

A few of them are `singledispatch` functions, so that the tokenizer of a run from an earlier release
can bring its own version. That is all in upgrade/stems.py, and you need not read it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, singledispatch

import numpy as np

from babylm.data.normal_form import is_word, normal_form
from babylm.data.sequences import Sequences, positions
from babylm.data.tokenizer import SPACE, Tokenizer

# Byte-level BPE writes a printable byte as itself, and each other byte as the next unused letter.
_PRINTED = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTED}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(sorted({*range(256)} - {*_PRINTED}))}


def end_to_end(ids: np.ndarray, ends: np.ndarray) -> Sequences:
    """The sequences that lie one after another in `ids`, and end at these indices."""
    return Sequences(ids, np.append(0, ends)[:-1], ends)


def join(parts: Sequence[Sequences]) -> Sequences:
    """The sequences of all the parts, in order."""
    if all(part.ids is parts[0].ids for part in parts):  # Subsets of one array need no copy.
        starts = np.concatenate([part.starts for part in parts])
        return replace(parts[0], starts=starts, ends=np.concatenate([part.ends for part in parts]))
    return _copy(parts, np.concatenate([part.lengths for part in parts]))


def regroup(sequences: Sequences, lengths: np.ndarray) -> Sequences:
    """The same tokens in the same order, in an array of their own, cut at these lengths."""
    return _copy([sequences], lengths)


def _copy(parts: Sequence[Sequences], lengths: np.ndarray) -> Sequences:
    """Copy the parts' ids, and anything else that their class keeps for each token."""
    names = vars(parts[0]).keys() - {"starts", "ends"}
    copied = {
        name: np.concatenate([vars(part)[name][part.token_indices()] for part in parts])
        for name in names
    }
    ends = lengths.cumsum()
    return replace(parts[0], starts=ends - lengths, ends=ends, **copied)


def in_blocks(sequences: Sequences, size: int = 100_000) -> Iterator[Sequences]:
    """For work that would take too much memory if it were done all at once."""
    for start in range(0, len(sequences) or 1, size):
        yield sequences.take(slice(start, start + size))


def as_keys(sequences: Sequences) -> Iterator[bytes]:
    """Each sequence's ids as bytes, which can go in a set or a dictionary."""
    raw, size = sequences.ids.tobytes(), sequences.ids.itemsize
    spans = zip((sequences.starts * size).tolist(), (sequences.ends * size).tolist(), strict=True)
    return (raw[start:end] for start, end in spans)


@singledispatch
def texts_of(tokenizer: Tokenizer, sequences: Sequences) -> list[str]:
    """The text that each sequence was made from, in the normal form."""
    texts = []
    for block in in_blocks(sequences):
        lists = [ids.tolist() for ids in block]
        texts += tokenizer.bpe.decode_batch(lists, skip_special_tokens=False)
    return [text.strip() for text in texts]


def items_of(tokenizer: Tokenizer, sequences: Sequences) -> Sequences:
    """Every word and punctuation mark of the sequences, as a sequence of its own."""
    is_first = tokenizer.starts_item[sequences.flat()] | (positions(sequences.lengths) == 0)
    return regroup(sequences, np.diff(np.flatnonzero(is_first), append=len(is_first)))


@singledispatch
def count_items(tokenizer: Tokenizer, sequences: Sequences) -> Counter[str]:
    """How often each word and punctuation mark occurs in the sequences."""
    items, counts = items_of(tokenizer, sequences), Counter[str]()
    # Most items are one token, and are counted by their ids.
    by_token = np.bincount(items.take(items.lengths == 1).flat())
    for token in np.flatnonzero(by_token).tolist():
        counts[tokenizer.decode([token])] += int(by_token[token])
    for key, count in Counter(as_keys(items.take(items.lengths > 1))).items():
        counts[tokenizer.decode(np.frombuffer(key, items.ids.dtype))] += count
    return counts


@singledispatch
def words_per_sequence(tokenizer: Tokenizer, sequences: Sequences) -> np.ndarray:
    """How many words each sequence has, not counting punctuation."""
    return sequences.total(starts_word(tokenizer)[sequences.ids])


@lru_cache(maxsize=4)
def starts_word(tokenizer: Tokenizer) -> np.ndarray:
    """[V]: does each token start a word? A bare space or part of a character is taken to."""
    texts = (tokenizer.decode([token]) for token in range(tokenizer.size))
    is_a_word = [is_word(text) or "\ufffd" in text for text in texts]
    if SPACE in tokenizer.vocabulary:
        is_a_word[tokenizer.vocabulary[SPACE]] = True
    return (
        tokenizer.starts_item & is_a_word & np.isin(np.arange(tokenizer.size), tokenizer.ordinary)
    )


def word_id(tokenizer: Tokenizer, word: str) -> int | None:
    """The token of a word in mid-sentence, or None if it does not have a single one of its own."""
    ids = tokenizer.encode([" " + word])[0]
    return int(ids[0]) if len(ids) == 1 and can_spell(tokenizer, word) else None


def can_spell(tokenizer: Tokenizer, word: str) -> bool:
    """Do the word's tokens give the word back? With a byte-level BPE, they always do."""
    return normal_form(tokenizer.decode(tokenizer.encode([word])[0])) == normal_form(word)


def spell(tokenizer: Tokenizer, token: int) -> str:
    """A token as it is shown alone. One that holds part of a character shows its bytes: <0xC3>."""
    text = tokenizer.decode([token])
    if "\ufffd" not in text:
        return text
    letters = next(letters for letters, index in tokenizer.vocabulary.items() if index == token)
    if not set(letters) <= _BYTES.keys():
        return text
    escaped = bytes(_BYTES[letter] for letter in letters).decode(errors="backslashreplace")
    return re.sub(r"\\x(..)", lambda match: f"<0x{match[1].upper()}>", escaped).strip()


@singledispatch
def extra_nats(tokenizer: Tokenizer, sequences: Sequences) -> np.ndarray:
    """[T]: the nats for spelling out a <rare> stem. Only an earlier release's stems have any."""
    return np.zeros(sequences.lengths.sum())


@singledispatch
def to_arrays(tokenizer: Tokenizer, sequences: Sequences) -> dict[str, np.ndarray]:
    """The form in which sequences are saved."""
    ids = sequences.flat().astype(np.min_scalar_type(tokenizer.size))
    return {"ids": ids, "lengths": sequences.lengths}


@singledispatch
def from_arrays(tokenizer: Tokenizer, arrays: Mapping[str, np.ndarray]) -> Sequences:
    return end_to_end(arrays["ids"].astype(np.int32), arrays["lengths"].cumsum())
