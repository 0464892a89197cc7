"""The first step: find a corpus's files, give each to its reader, and gather all that they hold."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from babylm.config import DataConfig
from babylm.data import records, synthetic
from babylm.data.downloads import TERMS, cached, locate
from babylm.data.letters import PHONEMES, text_form
from babylm.data.normal_form import normal_form
from babylm.data.read_chat import chat_transcripts
from babylm.data.read_tables import childes_db_transcripts, table_transcripts
from babylm.data.read_text import lines_transcripts, read_prose
from babylm.data.records import NOT_DATA, skipped
from babylm.data.speech import Speech, SpeechBuilder
from babylm.data.transcript import Transcript
from babylm.files import File, digest_of, find_files, other_kind
from babylm.messages import UserError, progress, suggest
from babylm.settings import flatten

Reader = Callable[[File, DataConfig, Counter[str]], Iterable[Transcript]]
Formats = dict[str, tuple[Reader, tuple[str, ...]]]

# Each format's reader and extensions. Where two share an extension, the first is the default.
FORMATS: Formats = {
    "chat": (chat_transcripts, (".cha",)),
    "table": (table_transcripts, records.SUFFIXES),
    "childes-db": (childes_db_transcripts, records.SUFFIXES),
    "lines": (lines_transcripts, (".txt", ".train", ".dev", ".test")),
    "prose": (read_prose, (".txt",)),
}
# The settings that only later steps use. Any other, a new one too, is part of the cache's key.
_AFTER_READING = """
    corpus tokenizer vocab_size order age_edges min_items distinct train_fractions test_fraction
    chunks train_tokens include roles language remove remove_matched new_words
    train_words add add_count add_stage mix mix_share transform
"""
_MARKER = re.compile(
    r"[<\[]\|?(?:/?s|[be]os|sos|unk|pad|sep|cls|mask|endoftext)\|?[>\]]", re.IGNORECASE
)


def read_speech(settings: DataConfig) -> Speech:
    settings = pinned(settings)
    if settings.corpus == synthetic.NAME:  # quicker to make than to cache
        return toy_speech(synthetic.CONSTRUCTIONS)
    files, notes, left_out = find_corpus(settings)
    reading = {k: v for k, v in flatten(settings).items() if k not in _AFTER_READING.split()}
    reading["as written"] = settings.tokenizer == PHONEMES
    arrays = cached(
        "speech",
        digest_of(files, reading, settings.corpus == "aochildes"),  # Its reader drops some rows.
        lambda: _read(files, settings).to_arrays(),
        using=[reader for reader, _ in FORMATS.values()],
    )
    speech = Speech.from_arrays(arrays)
    return replace(speech, notes=notes + speech.notes, left_out=left_out + speech.left_out)


def toy_speech(constructions: Collection[str]) -> Speech:
    builder = SpeechBuilder(normal_form)
    for transcript in synthetic.transcripts(constructions):
        builder.add(transcript)
    return builder.finish(Counter(), [])


def pinned(settings: DataConfig) -> DataConfig:
    """What a named data set says about itself."""
    if settings.corpus == "aochildes":
        return replace(settings, age_unit=settings.age_unit or "days")
    if settings.corpus == "books":
        return replace(settings, format=settings.format or "prose")
    return settings


def find_corpus(settings: DataConfig) -> tuple[list[File], list[str], Counter[str]]:
    """The files to read, and notes and counts of those that are not."""
    if settings.format and settings.format not in FORMATS:
        raise UserError(f"{settings.format!r} is not a format. {suggest(settings.format, FORMATS)}")
    formats = [FORMATS[settings.format]] if settings.format else FORMATS.values()
    suffixes = {suffix for _, suffixes in formats for suffix in suffixes}
    path, unreadable = locate(settings.corpus), list[UserError]()
    if (path / "text.npz").exists() and (path / "config.json").exists():
        raise UserError(f"{settings.corpus} is a run's folder. Give the corpus that it trained on.")
    found = find_files(path, None if settings.corpus in TERMS else unreadable)
    named = settings.format and len(found) == 1 and not other_kind(found[0])
    files = found if named else [file for file in found if file.suffix in suffixes]
    others = [] if named else [f for f in found if f.suffix not in (*suffixes, *NOT_DATA)]
    notes = [f"Skipped a file: {error}" for error in unreadable]
    notes += skipped(others, "If it is speech, give it alone, with its --format.")
    if not files:
        raise UserError(
            f"{settings.corpus} has no file that ends in {', '.join(sorted(suffixes))}. "
            + (notes[0] if notes else "Check the path, or give one file and its --format.")
        )
    return (
        files,
        notes,
        +Counter({"unreadable file": len(unreadable), "file of another kind": len(others)}),
    )


def _read(files: list[File], settings: DataConfig) -> Speech:
    left_out, notes = Counter[str](), list[str]()
    builder, marked = SpeechBuilder(text_form(settings)), list[str]()
    found = read_files(files, settings, FORMATS, left_out, notes)
    for file, transcript in without_copies(found, left_out, notes):
        name = transcript.name
        if len(files) == 1:  # A lone table's transcripts keep their own names.
            name = name.removeprefix(f"{file.name}/") or name
        builder.add(replace(transcript, name=name))
        texts = (said if isinstance(said, str) else said.text for said in transcript.utterances)
        marked += [marker[0] for marker in map(_MARKER.search, texts) if marker]
    if marked:
        notes.append(
            f"Warning: {len(marked):,} lines have a marker such as {marked[0]}, which is read as "
            "plain text. The model adds its own start and end, so take these out of the corpus."
        )
    return builder.finish(left_out, notes)


def read_files(
    files: list[File],
    settings: DataConfig,
    formats: Formats,
    left_out: Counter[str],
    notes: list[str],
) -> Iterator[tuple[File, Transcript]]:
    """One unreadable file among a user's is named and skipped. A named data set is read whole."""
    failures = []
    for file in progress(files, "reading", unit="file"):
        counted: Counter[str] = Counter()
        try:
            reader, _ = formats[settings.format or _format_of(file)]
            found = list(reader(file, settings, counted))
        except UserError as error:
            failures.append(error)
            notes.append(f"Skipped a file: {error}")
            found, counted = [], Counter({"unreadable file": 1})
        left_out += counted
        yield from ((file, transcript) for transcript in found if transcript.utterances)
    if len(failures) == len(files) or (failures and settings.corpus in TERMS):
        raise failures[0]


def _format_of(file: File) -> str:
    if file.suffix in records.SUFFIXES and records.has_columns(file, ["gloss", "target_child_age"]):
        return "childes-db"
    return next(name for name, (_, suffixes) in FORMATS.items() if file.suffix in suffixes)


def without_copies(
    found: Iterable[tuple[File, Transcript]], left_out: Counter[str], notes: list[str]
) -> Iterator[tuple[File, Transcript]]:
    """A transcript that another file has too is read once."""
    seen: dict[int, tuple[str, str]] = {}  # by content: the first file and transcript to have it
    copies = []
    for file, transcript in found:
        said = (u if isinstance(u, str) else u[:5] for u in transcript.utterances)  # not the tiers
        content = hash((transcript.age, *said))
        first_file, first = seen.setdefault(content, (file.name, transcript.name))
        namesake = first.rpartition("/")[2] == transcript.name.rpartition("/")[2]
        # Two lines may be the same by chance. More, or the same name too, make a copy.
        if first_file != file.name and (namesake or len(transcript.utterances) > 2):
            copies.append(f"{transcript.name} repeats {first}")
        else:
            yield file, transcript
    if copies:
        left_out["repeated transcript"] = len(copies)
        notes.append(f"Repeated transcripts, read once: {len(copies):,}. {copies[0]}.")
