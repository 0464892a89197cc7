"""Which tokenizer a run gets: one that is learned from its training text, or a saved one."""

import json
import re
from contextlib import suppress

import numpy as np

from babylm.config import DataConfig
from babylm.data.cache import Arrays, cached
from babylm.data.downloads import locate
from babylm.data.normal_form import normal_form, words_in
from babylm.data.select import Selection
from babylm.data.sequences import Sequences
from babylm.data.sources import CORPUS
from babylm.data.stems import StemTokenizer, learn_stems
from babylm.data.tokenizer import Tokenizer, load_tokenizer, train_tokenizer
from babylm.data.utterances import Context
from babylm.files import digest_of
from babylm.messages import UserError

LEARNED = ("train", "stems")  # the values of data.tokenizer that are not a name or a path
_POOR_FIT = 1.6  # tokens per item. BabyBERTa's tokenizer takes about 1.1 on speech in English.
_MOST_RARE = 0.5  # of the tokens. On speech in English or French, a few in a hundred are <rare>.
# These are the scripts of Thai, Lao, Burmese, Khmer, Japanese and Chinese.
_WRITTEN_WITHOUT_SPACES = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff]")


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


def learn_tokenizer(context: Context, text: Sequences) -> Tokenizer:
    settings, vocabulary = context.config.data, context.sources.vocabulary
    heard = sum(np.bincount(block.flat(), minlength=len(vocabulary)) for block in text.blocks())
    counts = {vocabulary[number]: int(np.take(heard, number)) for number in np.flatnonzero(heard)}
    if settings.tokenizer == "stems":
        return learn_stems(counts, settings.vocab_size)

    def train() -> Arrays:
        learned = train_tokenizer(context.texts(text), settings.vocab_size)
        return {"json": np.frombuffer(learned.json.encode(), np.uint8)}

    key = digest_of([], sorted(counts.items()), settings.vocab_size)
    return Tokenizer(cached("tokenizer", key, train)["json"].tobytes().decode())


def require_spaces(chosen: Selection, name: str) -> None:
    """A word is what lies between spaces, so every count of words would be wrong without them."""
    texts = list(chosen.speech.texts(chosen.rows[:: 1 + len(chosen.rows) // 500]))
    words = words_in(*texts)
    unspaced = [word for word in words if _WRITTEN_WITHOUT_SPACES.match(word)]
    are_phrases = len(words) < 1.5 * len(texts) or len("".join(words)) > 8 * len(words)
    if are_phrases and 2 * len(unspaced) > len(words):
        raise UserError(
            f"{name} has no spaces between its words, as in {unspaced[0][:30]!r}. Divide it into "
            "words first, with a segmenter for its language."
        )


def judge_fit(context: Context, training: list[Sequences]) -> list[str]:
    """Refuse a tokenizer that hides much of the text, and return notes on one that suits badly."""
    tokenizer, items = context.tokenizer, context.sources.items[CORPUS]
    assert tokenizer
    if tokenizer.rare is not None:
        rare = np.concatenate([text.flat() == tokenizer.rare for text in training]).mean()
        if rare > _MOST_RARE:
            raise UserError(
                f"Stems do not suit this text: {rare:.0%} of its tokens would be <rare>. Use "
                "--tokenizer train, which can spell any word, or raise data.vocab_size."
            )
    sample = items.take(slice(None, None, 1 + len(items) // 500))
    by_item = context.tokenize(sample)
    fit = len(by_item.ids) / sample.lengths.sum()
    if fit > _POOR_FIT and context.config.data.tokenizer not in LEARNED:
        return [
            f"Warning: the tokenizer fits this corpus badly, at {fit:.1f} tokens a word. To learn "
            "one from the corpus, use --tokenizer train."
        ]
    for index, text in enumerate(context.texts(sample)):  # Tests give the tokenizer whole texts.
        if not np.array_equal(tokenizer.encode([f" {text}"])[0], by_item[index]):
            return [
                f"Warning: the tokenizer gives {text[:50]!r} other tokens than it gives its words "
                "one by one, which is how training reads them. To move or join words, use a "
                "data.transform, or the RULES of normal_form.py."
            ]
    return []


def new_words(settings: DataConfig) -> list[str]:
    words = list(dict.fromkeys(map(normal_form, settings.new_words)))
    for word in words:
        if len(word.split()) != 1:
            raise UserError(f"data.new_words has {word!r}. Give single words, such as wug,dax.")
    return words
