"""Parts of speech and relations from spaCy, for a corpus that has no %mor or %gra tier."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from babylm.config import DataConfig
from babylm.data.audit import describe_selection
from babylm.data.corpus import read_speech
from babylm.data.records import has_columns, read_records
from babylm.data.select import select_any_age
from babylm.files import File
from babylm.lab.corpus.export import export
from babylm.messages import UserError, import_extra, notice, progress, quietly

_SPEECH = ["age_months", "role", "text"]


def tag_corpus(settings: DataConfig, path: Path, model: str = "en_core_web_sm") -> int:
    """Write what `export` does, with a column `tags`. Returns the number of rows."""
    language = describe_selection(select_any_age(read_speech(settings), settings), settings)[
        "language"
    ]
    if model.startswith("en_") and language not in ("eng", "en", "english"):
        raise UserError(
            f"{model} is for English, and this corpus is not ({language}). Name one of spaCy's "
            "models for its language, such as --model fr_core_news_sm."
        )
    so_far = path.with_name(f".{path.name}.tags")  # It lets a stopped run go on.
    rows = export(settings, path, partial(_tag_once, load_tagger(model), model, so_far))
    so_far.unlink(missing_ok=True)
    return rows


def load_tagger(model: str) -> Any:
    spacy = import_extra("spacy", "tags")
    try:
        return spacy.load(model, exclude=["ner", "lemmatizer"])
    except OSError:
        raise UserError(
            f"spaCy has no {model} here. Run: python -m spacy download {model}"
        ) from None


def tags_of(parsed: Iterable[Any]) -> str:
    """`it/PRON/nsubjpass was/AUX/auxpass broken/VERB/ROOT ./PUNCT/punct`"""
    return " ".join(f"{token.text}/{token.pos_}/{token.dep_}" for token in parsed)


def _tag_once(tagger: Any, model: str, so_far: Path, texts: Iterable[str]) -> dict[str, str]:
    """Each distinct text is tagged once, and saved at once."""
    tags = {}
    for line in so_far.read_bytes().splitlines() if so_far.exists() else ():
        with suppress(ValueError):  # The last line of a killed run may be torn.
            tagged_by, text, tagged = json.loads(line)
            if tagged_by == model:
                tags[text] = tagged
    to_do = [text for text in dict.fromkeys(texts) if text not in tags]
    notice(
        f"{len(to_do):,} distinct utterances are to be tagged, and {len(tags):,} are done. You can "
        "stop, and go on later with the same command."
    )
    so_far.parent.mkdir(parents=True, exist_ok=True)
    with so_far.open("a", encoding="utf-8", buffering=1) as file:
        for text, parsed in zip(progress(to_do, "tagging"), tagger.pipe(to_do), strict=True):
            tags[text] = tags_of(parsed)
            file.write("\n" + json.dumps([model, text, tags[text]]))
    return tags


def tag(corpus: str | Path, out: str | Path, model: str = "en_core_web_sm") -> Path:
    """The corpus as a table with a column `tags`, as `data tag` writes it. It is made only once.

    If `out` holds something else, it is left alone, and the table gets a number after its name.
    """
    settings, out = DataConfig(str(corpus)), Path(out)
    with TemporaryDirectory() as folder, quietly():
        export(settings, plain := Path(folder, "plain.csv"))
        wanted = _speech_in(plain)
    path, number = out, 1
    while path.exists():
        if has_columns(File.at(path), [*_SPEECH, "tags"]) and _speech_in(path) == wanted:
            return path
        path = out.with_stem(f"{out.stem}-{(number := number + 1)}")
    tag_corpus(settings, path, model)
    return path


def _speech_in(table: Path) -> list[list[str]]:
    return [[row[name] for name in _SPEECH] for _, row in read_records(File.at(table), _SPEECH)]
