"""A corpus as token ids, cached under a key made of its files' content and the settings."""

import hashlib
import json
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from babylm.config import DataConfig
from babylm.data import synthetic
from babylm.data.corpus import Corpus, corpus_files, pinned, read_corpus
from babylm.data.downloads import data_home
from babylm.data.sequences import Sequences
from babylm.data.tokenizer import Tokenizer, load_tokenizer, train_tokenizer
from babylm.files import atomic_write
from babylm.messages import UserError

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Prepared:
    """Every utterance, youngest first."""

    tokenizer: Tokenizer
    utterances: Sequences
    stage: np.ndarray  # of each utterance
    transcript: np.ndarray  # of each utterance, numbered from 0
    about: dict[str, Any]  # stage_count, audit, left_out and notes, as in Corpus

    def digest(self) -> str:
        """Changes whenever a run would see different data, and not when files are only moved."""
        arrays = self.utterances.ids, self.utterances.ends, self.stage, self.transcript
        return hashlib.sha256(b"".join(x.astype("<i4").tobytes() for x in arrays)).hexdigest()


def prepare(settings: DataConfig, tokenizer: Tokenizer | None = None) -> Prepared:
    """Tokenize the corpus with `tokenizer`, or else with the one that the settings name."""
    corpus = cache(lambda: read_corpus(settings))  # read at most once, and only on a cache miss
    key = _corpus_key(settings)
    if tokenizer is None and settings.tokenizer == "train":
        trained = _cached(key, str(settings.vocab_size), lambda: _train(corpus(), settings))
        tokenizer = Tokenizer(trained["json"].tobytes().decode())
    chosen = tokenizer or load_tokenizer(settings.tokenizer)
    arrays = _cached(key, chosen.json, lambda: _tokenize(corpus(), chosen))
    utterances = Sequences(arrays["ids"], arrays["starts"], arrays["ends"])
    about = json.loads(arrays["about"].tobytes())
    return Prepared(chosen, utterances, arrays["stage"], arrays["transcript"], about)


def _train(corpus: Corpus, settings: DataConfig) -> Arrays:
    texts = (" ".join(t.utterances) for stage in corpus.stages.values() for t in stage)
    return {"json": _as_bytes(train_tokenizer(texts, settings.vocab_size).json)}


def _tokenize(corpus: Corpus, tokenizer: Tokenizer) -> Arrays:
    by_age = [
        (stage, transcript)
        for stage, transcripts in corpus.stages.items()
        for transcript in sorted(transcripts, key=lambda transcript: transcript.age or 0)
    ]
    numbers: dict[str, int] = {}
    sizes = [len(t.utterances) for _, t in by_age]
    utterances = tokenizer.encode_normal(text for _, t in by_age for text in t.utterances)
    about = {"stage_count": corpus.stage_count, "audit": corpus.audit()}
    about |= {"left_out": corpus.left_out, "notes": corpus.notes}
    return {
        "ids": utterances.ids,
        "starts": utterances.starts,
        "ends": utterances.ends,
        "stage": np.repeat([stage for stage, _ in by_age], sizes),
        "transcript": np.repeat(
            [numbers.setdefault(t.name, len(numbers)) for _, t in by_age], sizes
        ),
        "about": _as_bytes(json.dumps(about)),
    }


def _as_bytes(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), dtype=np.uint8)


def _corpus_key(settings: DataConfig) -> str | None:
    if settings.corpus == synthetic.NAME:
        return None  # quicker to make than to cache
    s = pinned(settings)
    reading = s.format, s.age_edges, s.age_unit, s.exclude_roles, s.as_spoken
    digest = hashlib.sha256(repr(reading).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):  # so that editing a reader counts
        digest.update(source.read_bytes())
    for file in corpus_files(s):
        digest.update(ascii((file.name, file.size)).encode())
        with suppress(UserError), file.open() as stream:  # the reader reports what it cannot open
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _cached(corpus_key: str | None, detail: str, compute: Callable[[], Arrays]) -> Arrays:
    """A cache that is torn, full or read-only costs only time."""
    if corpus_key is None:
        return compute()
    name = hashlib.sha256((corpus_key + detail).encode()).hexdigest()[:24]
    path = data_home() / "cache" / f"{name}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as stream:
        return dict(np.load(stream))
    arrays: dict[str, Any] = compute()
    with suppress(OSError), atomic_write(path) as output:
        np.savez(output, **arrays)
    return arrays
