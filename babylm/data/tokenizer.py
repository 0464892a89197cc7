"""Byte-level BPE (Shah, section 3.1): BabyBERTa's, one trained here, or an imported model's."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from unicodedata import category

import numpy as np
import tokenizers
from tokenizers import decoders, models, pre_tokenizers, processors, trainers

from babylm.data.downloads import locate
from babylm.data.normal_form import NORMALIZER, is_word
from babylm.data.sequences import Sequences, positions
from babylm.files import find_files
from babylm.messages import UserError
from babylm.settings import require_text

SPECIAL = ["<mask>", "<pad>", "<unk>", "<s>", "</s>"]  # in BabyBERTa's order
SPACE = "Ġ"  # how byte-level BPE spells the space before a word
# It spells the bytes that can be printed as themselves, and the others with the next free letters.
_PRINTED = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTED}
_BYTES |= {chr(256 + n): byte for n, byte in enumerate(sorted({*range(256)} - {*_PRINTED}))}


class Tokenizer:
    """A `tokenizers` tokenizer that never pads or cuts, and reads `<mask>` in a text as text."""

    rare: int | None = None  # BPE can spell any word, so it has no token for rare ones.

    def __init__(self, source: str) -> None:
        self.json = source
        self._inner = tokenizers.Tokenizer.from_str(source)
        self._inner.no_padding()
        self._inner.no_truncation()
        self._inner.decoder = self._inner.decoder or decoders.ByteLevel()  # BabyBERTa's has none
        self._inner.encode_special_tokens = True
        self._items: dict[str, list[int]] = {}
        self.vocabulary: dict[str, int] = self._inner.get_vocab()
        if missing := [token for token in SPECIAL if token not in self.vocabulary]:
            raise UserError(f"The tokenizer lacks {' '.join(missing)}. Use a RoBERTa-style one.")
        self.size = max(self.vocabulary.values()) + 1
        self.mask, self.pad, self.unk, self.bos, self.eos = (self.vocabulary[t] for t in SPECIAL)
        self.ordinary = np.delete(np.arange(self.size), [self.vocabulary[t] for t in SPECIAL])

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.json,)

    def encode(self, texts: Sequence[str]) -> Sequences:
        """Any text's ids, without <s> and </s>. A run's tokenizer applies the normal form."""
        for text in texts:
            require_text(text)
        encodings = self._inner.encode_batch(list(texts), add_special_tokens=False)
        return Sequences.from_lists(encoding.ids for encoding in encodings)

    def encode_normal(self, texts: Iterable[str]) -> Sequences:
        """What `encode` gives for texts in the normal form, but looking up each word only once."""
        items = (map(self._encode_item, text.split(" ")) for text in texts)
        return Sequences.from_lists(map(chain.from_iterable, items))

    def _encode_item(self, item: str) -> list[int]:
        if item not in self._items:  # RoBERTa's tokenizer adds no space itself
            self._items[item] = self.encode([" " + item])[0].tolist()
        return self._items[item]

    def word_id(self, word: str) -> int | None:
        """The token of a word in mid-sentence, or None if it is not a single one."""
        ids = self._encode_item(word)
        return ids[0] if len(ids) == 1 else None

    def texts(self, sequences: Sequences) -> list[str]:
        """The text that each sequence was made from, in the normal form."""
        texts = []
        for block in sequences.blocks():
            lists = [block[index].tolist() for index in range(len(block))]
            texts += self._inner.decode_batch(lists, skip_special_tokens=False)
        return [text.strip() for text in texts]

    def items_of(self, sequences: Sequences) -> Sequences:
        """Every word and punctuation mark of the sequences, as a sequence of its own."""
        firsts = self.starts_item[sequences.flat()] | (positions(sequences.lengths) == 0)
        starts = np.flatnonzero(firsts)
        return sequences.regrouped(np.diff(starts, append=len(firsts)))

    def count_words(self, sequences: Sequences) -> np.ndarray:
        """How many words each sequence has, without its punctuation."""
        starts_word = self.starts_word[sequences.ids]
        if sequences.spellings is not None:  # A rare mark is <rare> too, and is no word.
            rare = np.flatnonzero(sequences.ids == self.rare)
            starts_word[rare] = [is_word(stem or "rare") for stem in sequences.spellings[rare]]
        return sequences.total(starts_word)

    def spelling_costs(self, spellings: Iterable[str]) -> np.ndarray:
        """The nats that it takes to say what each token leaves unsaid. BPE leaves nothing."""
        return np.array([0.0 for _ in spellings])

    def with_new_words(self, words: Sequence[str]) -> "Tokenizer":
        """Each of the words becomes one token. Other words, even `wugs`, keep their pieces."""
        source = json.loads(self.json)
        vocabulary = source["model"]["vocab"]
        size = self.size
        for word in words:
            pieces = self._inner.pre_tokenizer.pre_tokenize_str(" " + word)
            if len(pieces) != 1:
                raise UserError(f"BPE cannot make one token of {word!r}. Use letters only.")
            if pieces[0][0] not in vocabulary:
                vocabulary[pieces[0][0]] = size
                size += 1
        source["model"]["ignore_merges"] = True  # A word that is in the vocabulary is not cut up.
        return Tokenizer(json.dumps(source))

    def covering(self, words: Iterable[str]) -> "Tokenizer":
        """One that can say each of the words. BPE can say any word, in pieces."""
        return self

    def without_rare_words(self) -> "Tokenizer":
        """One that holds no word which has no token. BPE holds only its tokens."""
        return self

    def decode(self, ids: Iterable[int]) -> str:
        return str(self._inner.decode(list(map(int, ids)), skip_special_tokens=False)).strip()

    @cached_property
    def starts_item(self) -> np.ndarray:
        """For each token: does it start a word or a punctuation mark, rather than continue one?"""
        spaced = json.loads(self.json)["pre_tokenizer"].get("add_prefix_space")
        starts = np.zeros(self.size, dtype=bool)
        for token, index in self.vocabulary.items():  # RoBERTa's reads `dog.` with no space
            if token[0] == SPACE or spaced:
                starts[index] = token[0] == SPACE
            else:
                text = self._inner.decode([index], skip_special_tokens=False)
                starts[index] = (
                    not any(c.isalnum() or c == "\ufffd" or category(c)[0] == "M" for c in text)
                    and text != "-"
                )
        return starts

    @cached_property
    def starts_word(self) -> np.ndarray:
        """The same, without the punctuation marks. A part of a character counts as a letter."""
        texts = self._inner.decode_batch([[index] for index in range(self.size)])
        return self.starts_item & [is_word(t) or "\ufffd" in t or t == " " for t in texts]

    def spell(self, token: int) -> str:
        """A token alone. One that holds only part of a character shows its bytes, as <0xC3>."""
        text, letters = self.decode([token]), self._inner.id_to_token(token) or ""
        if "\ufffd" not in text or not set(letters) <= _BYTES.keys():
            return text
        raw = bytes(_BYTES[letter] for letter in letters)
        return re.sub(
            r"\\x(..)", lambda m: f"<0x{m[1].upper()}>", raw.decode(errors="backslashreplace")
        ).strip()

    def other_tokens(self, ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """For each id, any ordinary token but itself: 1 to n - 1 places on, around a circle."""
        steps = rng.integers(1, len(self.ordinary), size=len(ids))
        return self.ordinary[(np.searchsorted(self.ordinary, ids) + steps) % len(self.ordinary)]

    def same_tokens(self, other: "Tokenizer") -> bool:
        return self.vocabulary == other.vocabulary


def _with_our_conventions(inner: tokenizers.Tokenizer) -> Tokenizer:
    inner.normalizer = NORMALIZER
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    inner.decoder = decoders.ByteLevel()
    inner.no_padding()
    inner.no_truncation()
    plain = Tokenizer(inner.to_str())
    inner.post_processor = processors.RobertaProcessing(("</s>", plain.eos), ("<s>", plain.bos))
    return Tokenizer(inner.to_str())


def train_tokenizer(texts: Iterable[str], vocab_size: int) -> Tokenizer:
    """Learn from texts in the normal form. All 256 bytes are tokens, so no text is unknown."""
    inner = tokenizers.Tokenizer(models.BPE(unk_token="<unk>"))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        special_tokens=SPECIAL,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    inner.train_from_iterator(texts, trainer)
    return _with_our_conventions(inner)


def load_tokenizer(name: str) -> Tokenizer:
    """A named tokenizer, a tokenizer.json or a folder with one, made to use the normal form."""
    files = find_files(locate(name))
    for wanted in ("tokenizer.json", ".json"):
        files = [file for file in files if file.name.endswith(wanted)] or files
    source = "\n".join(files[0].lines()) if files else ""
    try:
        inner = tokenizers.Tokenizer.from_str(source)
    except Exception:  # the library raises no narrower kind
        raise UserError(f"{name} is not a tokenizer.json. Give one, or `train`.") from None
    if "ByteLevel" not in json.dumps(json.loads(source).get("pre_tokenizer")):
        raise UserError(f"{name} is not a byte-level BPE. Give one, or use --tokenizer train.")
    return _with_our_conventions(inner)
