"""Helpers for tokenized text that the tests and the data pipeline need, and training does not.

Text from the stems tokenizer is `Spelled`: it keeps the letters of each <rare> stem beside its ids.
Every function here carries those letters along.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from babylm.data.normal_form import is_word
from babylm.data.sequences import Sequences, positions
from babylm.data.stems import Spelled, StemTokenizer
from babylm.data.tokenizer import SPACE, Tokenizer

# Byte-level BPE writes a printable byte as itself, and each other byte as the next unused letter.
_PRINTED = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTED}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(sorted({*range(256)} - {*_PRINTED}))}


def end_to_end(ids: np.ndarray, ends: np.ndarray, spellings: np.ndarray | None = None) -> Sequences:
    """The sequences that lie one after another in `ids`, and end at these indices."""
    starts = np.append(0, ends)[:-1]
    return (
        Sequences(ids, starts, ends) if spellings is None else Spelled(ids, starts, ends, spellings)
    )


def join(parts: Sequence[Sequences]) -> Sequences:
    """The sequences of all the parts, in order."""
    if all(part.ids is parts[0].ids for part in parts):  # Subsets of one array need no copy.
        starts = np.concatenate([part.starts for part in parts])
        return replace(parts[0], starts=starts, ends=np.concatenate([part.ends for part in parts]))
    ids = np.concatenate([part.flat() for part in parts])
    ends = np.concatenate([part.lengths for part in parts]).cumsum()
    if not any(isinstance(part, Spelled) for part in parts):
        return end_to_end(ids, ends)
    return end_to_end(ids, ends, np.concatenate([spellings_of(part) for part in parts]))


def regroup(sequences: Sequences, lengths: np.ndarray) -> Sequences:
    """The same tokens in the same order, in an array of their own, cut at these lengths."""
    spellings = spellings_of(sequences) if isinstance(sequences, Spelled) else None
    return end_to_end(sequences.flat(), lengths.cumsum(), spellings)


def in_blocks(sequences: Sequences, size: int = 100_000) -> Iterator[Sequences]:
    """For work that would take too much memory if it were done all at once."""
    for start in range(0, len(sequences) or 1, size):
        yield sequences.take(slice(start, start + size))


def as_keys(sequences: Sequences) -> Iterator[bytes]:
    """Each sequence's ids as bytes, which can go in a set or a dictionary."""
    raw, size = sequences.ids.tobytes(), sequences.ids.itemsize
    spans = zip((sequences.starts * size).tolist(), (sequences.ends * size).tolist(), strict=True)
    return (raw[start:end] for start, end in spans)


def texts_of(tokenizer: Tokenizer, sequences: Sequences) -> list[str]:
    """The text that each sequence was made from, in the normal form."""
    if isinstance(tokenizer, StemTokenizer):
        return tokenizer.texts(sequences)
    texts = []
    for block in in_blocks(sequences):
        lists = [ids.tolist() for ids in block]
        texts += tokenizer.bpe.decode_batch(lists, skip_special_tokens=False)
    return [text.strip() for text in texts]


def items_of(tokenizer: Tokenizer, sequences: Sequences) -> Sequences:
    """Every word and punctuation mark of the sequences, as a sequence of its own."""
    is_first = tokenizer.starts_item[sequences.flat()] | (positions(sequences.lengths) == 0)
    return regroup(sequences, np.diff(np.flatnonzero(is_first), append=len(is_first)))


def words_per_sequence(tokenizer: Tokenizer, sequences: Sequences) -> np.ndarray:
    """How many words each sequence has, not counting punctuation."""
    starts_word = _starts_word(tokenizer)[sequences.ids]
    if isinstance(sequences, Spelled):  # A rare punctuation mark is <rare> too, but is no word.
        rare = np.flatnonzero(sequences.ids == rare_token(tokenizer))
        starts_word[rare] = [is_word(stem or "rare") for stem in sequences.spellings[rare]]
    return sequences.total(starts_word)


@lru_cache(maxsize=4)
def _starts_word(tokenizer: Tokenizer) -> np.ndarray:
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
    return int(ids[0]) if len(ids) == 1 and ids[0] != rare_token(tokenizer) else None


def spell(tokenizer: Tokenizer, token: int) -> str:
    """A token as it is shown alone. One that holds part of a character shows its bytes: <0xC3>."""
    text = tokenizer.decode([token])
    if isinstance(tokenizer, StemTokenizer):
        return f"-{text}" if tokenizer.tokens[token] in tokenizer.endings else text
    letters = tokenizer.bpe.id_to_token(token) or ""
    if "\ufffd" not in text or not set(letters) <= _BYTES.keys():
        return text
    escaped = bytes(_BYTES[letter] for letter in letters).decode(errors="backslashreplace")
    return re.sub(r"\\x(..)", lambda match: f"<0x{match[1].upper()}>", escaped).strip()


def rare_token(tokenizer: Tokenizer) -> int | None:
    """The id of <rare>. A BPE can spell any word, and so has none."""
    return tokenizer.rare if isinstance(tokenizer, StemTokenizer) else None


def spellings_of(sequences: Sequences) -> np.ndarray:
    """[T]: the letters of each token that is <rare>, and "" for every other token."""
    if isinstance(sequences, Spelled):
        return sequences.spellings[sequences.token_indices()]
    return np.full(sequences.lengths.sum(), "", object)


def spelling_costs(tokenizer: Tokenizer, sequences: Sequences) -> np.ndarray:
    """[T]: the nats that it takes to spell each <rare> stem out, and 0 for every other token."""
    if not isinstance(tokenizer, StemTokenizer):
        return np.zeros(sequences.lengths.sum())
    letters = np.array([len(stem) for stem in spellings_of(sequences)])
    return np.where(letters > 0, (letters + 1) * tokenizer.letter_cost, 0.0)
