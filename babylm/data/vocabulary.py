"""Which tokenizer a run gets: one that is learned from its training text, or a saved one."""

import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

import numpy as np

from babylm.config import DataConfig
from babylm.data.cache import Arrays, cached
from babylm.data.downloads import locate
from babylm.data.normal_form import normal_form
from babylm.data.stems import StemTokenizer, learn_stems
from babylm.data.tokenizer import Tokenizer, load_tokenizer, train_tokenizer
from babylm.files import digest_of
from babylm.messages import UserError

LEARNED = ("train", "stems")  # the values of data.tokenizer that are not a name or a path


def restore_tokenizer(source: str) -> Tokenizer:
    """From the text of a run's tokenizer.json."""
    return StemTokenizer(source) if json.loads(source).get("kind") == "stems" else Tokenizer(source)


def open_tokenizer(name: str) -> Tokenizer:
    """A run's stems, or any byte-level BPE, from a name, a file or a folder."""
    path = locate(name)
    with suppress(OSError, ValueError, KeyError, TypeError):
        file = path / "tokenizer.json" if path.is_dir() else path
        return StemTokenizer(file.read_text("utf-8-sig"))
    return load_tokenizer(name)


def learn_tokenizer(
    settings: DataConfig, counts: Mapping[str, int], texts: Callable[[], Iterable[str]]
) -> Tokenizer:
    """`counts` are of the words and marks in `texts`, which is only read for an uncached BPE."""
    if settings.tokenizer == "stems":
        return learn_stems(counts, settings.vocab_size)

    def train() -> Arrays:
        learned = train_tokenizer(texts(), settings.vocab_size)
        return {"json": np.frombuffer(learned.json.encode(), np.uint8)}

    key = digest_of([], sorted(counts.items()), settings.vocab_size)
    return Tokenizer(cached("tokenizer", key, train)["json"].tobytes().decode())


def new_words(settings: DataConfig) -> list[str]:
    words = list(dict.fromkeys(map(normal_form, settings.new_words)))
    for word in words:
        if len(word.split()) != 1:
            raise UserError(f"data.new_words has {word!r}. Give single words, such as wug,dax.")
    return words
