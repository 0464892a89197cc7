"""Turning text into token ids with a byte-level BPE (Shah, section 3.1).

Byte-pair encoding (BPE) starts with a token for each of the 256 bytes, and then repeatedly merges
the two tokens that most often stand side by side. A common word ends up as one token, and any other
word can still be spelled in pieces. The `tokenizers` library does the merging.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from unicodedata import category

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, processors, trainers

from babylm.data.normal_form import NORMALIZER
from babylm.data.sequences import Sequences
from babylm.messages import UserError, require_text

SPECIAL = ["<mask>", "<pad>", "<unk>", "<s>", "</s>"]  # in BabyBERTa's order
SPACE = "Ġ"  # A space belongs to the token after it, and byte-level BPE writes it as this letter.
MIN_COUNT = 5  # A merge needs this many uses, so a name that was heard once never becomes a token.
WORDS = pre_tokenizers.ByteLevel(add_prefix_space=True)  # It splits a text into words, for BPE.


class Tokenizer:
    """A thin wrapper that never pads or truncates, and reads `<mask>` in a text as plain text."""

    def __init__(self, source: str) -> None:
        """`source` is the content of a tokenizer.json file."""
        self.json = source
        self.bpe = tokenizers.Tokenizer.from_str(source)
        self.bpe.no_padding()
        self.bpe.no_truncation()
        self.bpe.decoder = self.bpe.decoder or decoders.ByteLevel()  # BabyBERTa's file has none.
        self.bpe.encode_special_tokens = True
        self._ids_of_item: dict[str, list[int]] = {}

        self.vocabulary: dict[str, int] = self.bpe.get_vocab()
        if missing := [token for token in SPECIAL if token not in self.vocabulary]:
            raise UserError(f"The tokenizer lacks {' '.join(missing)}. Use a RoBERTa-style one.")
        special = [self.vocabulary[token] for token in SPECIAL]
        self.mask, self.pad, self.unk, self.bos, self.eos = special  # bos is <s>, and eos is </s>.
        self.size = max(self.vocabulary.values()) + 1
        self.ordinary = np.delete(np.arange(self.size), special)  # the ids of all the other tokens

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """Pickle only the source, so that a copy in another process is set up as above."""
        return type(self), (self.json,)

    def encode(self, texts: Sequence[str]) -> Sequences:
        """Put each text in the normal form, and return its token ids, without <s> and </s>."""
        for text in texts:
            require_text(text)
        encodings = self.bpe.encode_batch(list(texts), add_special_tokens=False)
        return Sequences.from_lists(encoding.ids for encoding in encodings)

    def encode_normal(self, texts: Iterable[str]) -> Sequences:
        """A quicker `encode` for texts that are already in the normal form.

        Such a text is a list of *items*, which are words and punctuation marks, with spaces between
        them. No token spans two items, so each distinct item needs to be encoded only once.
        """
        items = (map(self._encode_item, text.split(" ")) for text in texts)
        return Sequences.from_lists(map(chain.from_iterable, items))

    def _encode_item(self, item: str) -> list[int]:
        if item not in self._ids_of_item:
            self._ids_of_item[item] = self.encode([" " + item])[0].tolist()
        return self._ids_of_item[item]

    def decode(self, ids: Iterable[int]) -> str:
        return str(self.bpe.decode(list(map(int, ids)), skip_special_tokens=False)).strip()

    @cached_property
    def starts_item(self) -> np.ndarray:
        """[V]: true for a token that starts a word or a mark, false for one that continues it."""
        # Our tokenizers put a space before every item. That of a published model, which
        # `evaluate.py --model` loads, reads `dog.` as typed, so a mark may start an item without
        # one.
        always_spaced = self.bpe.encode("a", add_special_tokens=False).tokens[0].startswith(SPACE)
        starts = np.zeros(self.size, bool)
        for token, index in self.vocabulary.items():
            starts[index] = token[0] == SPACE or (not always_spaced and self._is_mark(index))
        return starts

    def _is_mark(self, token: int) -> bool:
        """Is it punctuation? A hyphen, an accent and part of a character all belong to a word."""
        text = self.bpe.decode([token], skip_special_tokens=False)
        in_a_word = (c.isalnum() or c == "\ufffd" or category(c)[0] == "M" for c in text)
        return text != "-" and not any(in_a_word)


def train_tokenizer(
    texts: Iterable[str],
    vocab_size: int,
    min_count: int = MIN_COUNT,
    splitter: pre_tokenizers.PreTokenizer = WORDS,  # No token spans two of its pieces.
) -> Tokenizer:
    """Learn a BPE with up to `vocab_size` tokens, from texts that are in the normal form."""
    bpe = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
    bpe.pre_tokenizer = splitter
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=min_count,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),  # With every byte, nothing is <unk>.
        show_progress=False,
    )
    bpe.train_from_iterator(texts, trainer)
    return load_tokenizer(bpe.to_str(), splitter)


def load_tokenizer(source: str, splitter: pre_tokenizers.PreTokenizer = WORDS) -> Tokenizer:
    """Load the content of a tokenizer.json, such as BabyBERTa's, and give it our normal form."""
    plain = Tokenizer(source)
    bpe = plain.bpe
    bpe.normalizer = NORMALIZER
    bpe.pre_tokenizer = splitter
    bpe.decoder = decoders.ByteLevel()
    # We add <s> and </s> ourselves. This line is for other libraries that load the saved file.
    bpe.post_processor = processors.RobertaProcessing(("</s>", plain.eos), ("<s>", plain.bos))
    return Tokenizer(bpe.to_str())
