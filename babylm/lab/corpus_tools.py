"""The commands that look into a corpus: `data search`, `data export` and `data tag`."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from babylm.config import Config, DataConfig
from babylm.data import synthetic
from babylm.data.corpus import pinned, read_speech
from babylm.data.downloads import place_of
from babylm.data.prepare import with_tokenizer
from babylm.data.read_tables import UNDATED
from babylm.data.records import has_columns, read_records
from babylm.data.select import (
    Selection,
    ages_in_months,
    choose_rows,
    describe_selection,
    select,
    select_any_age,
)
from babylm.data.sources import CORPUS, Sources
from babylm.data.speech import check_pattern
from babylm.data.stages import TRAIN, apply_curriculum
from babylm.data.steps import follow_steps
from babylm.data.transcript import EVERY_COLUMN
from babylm.files import File, atomic_write, is_inside, require_ours
from babylm.messages import UserError, import_extra, notice, progress, quietly
from babylm.tables import csv_text

# How often, from what age, and in which utterances a child hears a pattern.

_EXAMPLES = 10


def search(corpus: str | Path, pattern: str, column: str = "text") -> list[str]:
    """The distinct utterances that match, in the normal form, as they are first heard."""
    config = Config(data=DataConfig(str(corpus), match_in=column))
    return list(search_by_age(config, pattern)["utterances"])


def search_by_age(config: Config, pattern: str, as_trained: bool = False) -> dict[str, Any]:
    """In all that is selected, or if `as_trained` in only what the run would train on.

    `per_million_words` is of matching utterances. The examples are spread from first to last.
    """
    column = config.data.match_in
    check_pattern(pattern, column)
    if as_trained:
        chosen, rows, stage = _training_rows(config)
    else:
        chosen = select(read_speech(config.data), config.data)
        rows, stage = chosen.rows, chosen.stage
    speech = chosen.speech
    matches = speech.matches(rows, pattern, column)
    words = np.bincount(stage, speech.words[rows])
    counts = np.bincount(stage[matches], minlength=len(words))
    ages = chosen.months[speech.transcript[rows[matches]]]
    spread = np.unique(np.linspace(0, len(ages) - 1, min(len(ages), _EXAMPLES)).round().astype(int))
    examples = rows[matches][spread]
    found = {
        "stages": [
            {
                "stage": n,
                "utterances": int(counts[n]),
                "per_million_words": 1e6 * counts[n] / words[n],
            }
            for n in np.flatnonzero(words).tolist()
        ],
        "first_age_months": float(np.nanmin(ages)) if np.isfinite(ages).any() else None,
        "examples": list(speech.texts(examples)),
        "utterances": list(dict.fromkeys(speech.texts(rows[matches]))),
    }
    if column != "text":
        found["matched_in"] = list(speech.column(column, examples))
    return found


def _training_rows(config: Config) -> tuple[Selection, np.ndarray, np.ndarray]:
    """The rows of the first corpus that the run trains on, and the stage in which it hears each."""
    sources = Sources(config.data)
    context = with_tokenizer(sources, config, None)
    utterances, _ = follow_steps(context)
    training = utterances.take(utterances.part == TRAIN)
    assert context.tokenizer
    training = replace(training, text=context.tokenize(training.text))
    heard, _ = apply_curriculum(training, context.tokenizer, config)
    own = heard.source == CORPUS
    selection = replace(sources.corpus, speech=read_speech(config.data))  # This one has the tier.
    return selection, selection.rows[heard.index[own]], heard.stage[own]


# A corpus as one table that any tool can tag or filter, and that reads back unchanged.

_COLUMNS = "transcript", "age_months", "role", "language", "text"
Tagger = Callable[[Iterable[str]], Mapping[str, str]]  # It gives the tags of each of the texts.


def export(settings: DataConfig, path: Path, tagger: Tagger | None = None) -> int:
    """Every age, and every speaker unless `roles` names some. Returns the number of rows."""
    require_new_table(settings, path)
    if settings.remove or settings.remove_matched:
        raise UserError("Removal comes after the split, so it is not exported. Set it to train.")
    speech = read_speech(replace(settings, match_in=EVERY_COLUMN))
    left_out = Counter[str]()
    rows = np.flatnonzero(choose_rows(speech, replace(settings, exclude_roles=()), left_out))
    notes = list(speech.notes)
    months = ages_in_months(speech, pinned(settings), notes).tolist()
    heads = [
        (t.name, UNDATED if t.unit == "undated" else None if t.age is None else age)
        for t, age in zip(speech.transcripts, months, strict=True)
    ]
    tags = tagger(speech.texts(rows)) if tagger else None
    others = [name for name in speech.columns if tags is None or name != "tags"]

    def cells(row: int, text: str) -> list[object]:
        kind = speech.kinds[speech.kind[row]]
        own = [*heads[speech.transcript[row]], kind.role, kind.language, text]
        own += [speech.columns[name].get(row, "") for name in others]
        return [*own] if tags is None else [*own, tags[text]]

    header = [*_COLUMNS, *others] if tags is None else [*_COLUMNS, *others, "tags"]
    with atomic_write(path) as stream:
        stream.write(csv_text([header]).encode("utf-8-sig"))  # Excel then takes it for UTF-8.
        for block in np.array_split(rows, 1 + len(rows) // 100_000):
            stream.write(csv_text(map(cells, block.tolist(), speech.texts(block))).encode())
    if left_out := left_out + speech.left_out:
        notes.append("Left out: " + "; ".join(f"{n:,} {why}" for why, n in left_out.items()) + ".")
    for note in notes:
        notice(note)
    return len(rows)


def require_new_table(
    settings: DataConfig, path: Path, *may_replace: str, suffixes: tuple[str, ...] = (".csv",)
) -> None:
    """A table that we write must not replace, or join, any text that the settings read."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise UserError(f"{path} is no {' or '.join(suffixes)} file. Choose another name.")
    for name in (settings.corpus, settings.mix, settings.add):
        if name not in (None, synthetic.NAME) and is_inside(path, place_of(str(name))):
            raise UserError(
                f"{path} would overwrite the corpus, or become part of it. Choose another place."
            )

    require_ours(path, *may_replace)


# Parts of speech and relations from spaCy, for a corpus that has no %mor or %gra tier.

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
    if so_far.exists():
        for line in so_far.read_bytes().splitlines():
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
