"""The first step: find a corpus's files, give each to its reader, and gather all that they hold."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from babylm.config import DataConfig
from babylm.data import records, synthetic
from babylm.data.cache import cached
from babylm.data.downloads import TERMS, locate
from babylm.data.normal_form import normal_form
from babylm.data.readers.chat import chat_transcripts
from babylm.data.readers.childes_db import childes_db_transcripts
from babylm.data.readers.lines import lines_transcripts
from babylm.data.readers.prose import read_prose
from babylm.data.readers.table import table_transcripts
from babylm.data.speech import Speech, SpeechBuilder
from babylm.data.transcript import Transcript
from babylm.files import File, digest_of, find_files, source_files
from babylm.legacy import reading as old_rules
from babylm.legacy.moved import old_names
from babylm.messages import UserError, progress, suggest
from babylm.settings import flatten

Reader = Callable[[File, DataConfig, Counter[str]], Iterable[Transcript]]

# Each format's reader and extensions. Where two share an extension, the first is the default.
FORMATS: dict[str, tuple[Reader, tuple[str, ...]]] = {
    "chat": (chat_transcripts, (".cha",)),
    "table": (table_transcripts, records.SUFFIXES),
    "childes-db": (childes_db_transcripts, records.SUFFIXES),
    "lines": (lines_transcripts, (".txt", ".train", ".dev", ".test")),
    "prose": (read_prose, (".txt",)),
}
# The settings that only later steps use. Any other, a new one too, is part of the cache's key.
_AFTER_READING = """
    corpus tokenizer vocab_size order age_edges min_items distinct train_fractions test_fraction
    chunks train_tokens include roles language remove remove_matched thin_under new_words
    train_words add add_count add_stage mix mix_share transform
"""
_NOT_TEXT = ".png .jpg .jpeg .gif .mp3 .mp4 .wav .mov .m4a .cdc .db .ini"
_FIXES = dict.fromkeys([".xlsx", ".xls", ".ods", ".numbers"], "Save each sheet as CSV (UTF-8).")
_FIXES |= dict.fromkeys([".docx", ".doc", ".odt", ".rtf", ".pdf"], "Save each as plain text.")
_FIXES |= dict.fromkeys([".tar", ".gz", ".tgz", ".xz", ".bz2", ".7z", ".rar"], "Unpack them first.")


def read_speech(settings: DataConfig) -> Speech:
    settings = pinned(settings)
    if settings.corpus == synthetic.NAME:  # quicker to make than to cache
        builder = SpeechBuilder(normal_form)
        for transcript in synthetic.transcripts():
            builder.add(transcript)
        return builder.finish(Counter(), [])
    files, notes, left_out = _find(settings)
    reading = {k: v for k, v in flatten(settings).items() if k not in _AFTER_READING.split()}
    key = digest_of([*files, *source_files("data", "legacy")], reading, list(FORMATS))
    speech = Speech.from_arrays(cached("speech", key, lambda: _read(files, settings).to_arrays()))
    return replace(speech, notes=notes + speech.notes, left_out=left_out + speech.left_out)


def pinned(settings: DataConfig) -> DataConfig:
    """What a named data set says about itself."""
    if settings.corpus == "aochildes":
        return replace(settings, age_unit=settings.age_unit or "days")
    if settings.corpus == "books":
        return replace(settings, format=settings.format or "prose")
    return settings


def corpus_files(settings: DataConfig) -> list[File]:
    return _find(settings)[0]


def _find(settings: DataConfig) -> tuple[list[File], list[str], Counter[str]]:
    """The files to read, and notes and counts of those that are not."""
    if settings.format and settings.format not in FORMATS:
        raise UserError(f"{settings.format!r} is not a format. {suggest(settings.format, FORMATS)}")
    formats = [FORMATS[settings.format]] if settings.format else FORMATS.values()
    suffixes = {suffix for _, suffixes in formats for suffix in suffixes}
    path, torn = locate(settings.corpus), list[UserError]()
    suffixes -= old_rules.UNKNOWN_SUFFIXES.get(settings.reading_rules, set())
    if settings.reading_rules == 1:
        found = old_rules.files_found(path)
    else:
        found = find_files(path, None if settings.corpus in TERMS else torn)
    named = settings.format and len(found) == 1 and found[0].suffix not in _FIXES
    files = found if named else [file for file in found if file.suffix in suffixes]
    others = [f for f in found if not named and f.suffix not in (*suffixes, *_NOT_TEXT.split())]
    notes = [f"Skipped a file: {error}" for error in torn]
    for suffix, count in Counter(file.suffix for file in others).items():
        example = next(file.name for file in others if file.suffix == suffix)
        fix = _FIXES.get(suffix, "If it is speech, give it alone, with its --format.")
        more = f" and {count - 1} like it" if count > 1 else ""
        notes.append(f"Not read: {example}{more}. {fix}")
    if not files:
        raise UserError(
            f"{settings.corpus} has no file that ends in {', '.join(sorted(suffixes))}. "
            + (notes[0] if notes else "Check the path, or give one file and its --format.")
        )
    return (
        files,
        notes,
        +Counter({"unreadable file": len(torn), "file of another kind": len(others)}),
    )


def _read(files: list[File], settings: DataConfig) -> Speech:
    old, left_out, notes = settings.reading_rules == 1, Counter[str](), list[str]()
    builder = SpeechBuilder(old_rules.NORMAL_FORMS.get(settings.reading_rules, normal_form))
    seen: dict[int, tuple[str, str]] = {}  # by content: the first file and transcript to have it
    repeats = []
    for file, transcript in _transcripts(files, settings, left_out, notes):
        said = (u if isinstance(u, str) else u[:5] for u in transcript.utterances)  # not the tiers
        content = hash((transcript.age, *said))
        first_file, first = seen.setdefault(content, (file.name, transcript.name))
        namesake = first.rpartition("/")[2] == transcript.name.rpartition("/")[2]
        # Two lines may be the same by chance. More, or the same name too, make a copy.
        if not old and first_file != file.name and (namesake or len(transcript.utterances) > 2):
            repeats.append(f"{transcript.name} repeats {first}")
        elif len(files) == 1:  # a lone table's transcripts keep their own names
            name = transcript.name.removeprefix(f"{file.name}/") or transcript.name
            builder.add(replace(transcript, name=name))
        else:
            builder.add(transcript)
    if repeats:
        left_out["repeated transcript"] = len(repeats)
        notes.append(f"Repeated transcripts, read once: {len(repeats):,}. {repeats[0]}.")
    return builder.finish(left_out, notes)


def _transcripts(
    files: list[File], settings: DataConfig, left_out: Counter[str], notes: list[str]
) -> Iterator[tuple[File, Transcript]]:
    """One unreadable file among a user's is named and skipped. A named data set is read whole."""
    failures = []
    for file in progress(files, "reading", unit="file"):
        counted: Counter[str] = Counter()
        try:
            found = list(_reader(file, settings)(file, settings, counted))
        except UserError as error:
            failures.append(error)
            notes.append(f"Skipped a file: {error}")
            found, counted = [], Counter({"unreadable file": 1})
        left_out += counted
        yield from ((file, transcript) for transcript in found if transcript.utterances)
    if len(failures) == len(files) or (failures and settings.corpus in TERMS):
        raise failures[0]


def _reader(file: File, settings: DataConfig) -> Reader:
    name = settings.format
    if not name and file.suffix in records.SUFFIXES:
        name = "childes-db" if records.has_columns(file, ["gloss", "target_child_age"]) else None
    name = name or next(name for name, (_, ends) in FORMATS.items() if file.suffix in ends)
    old = old_rules.READERS if settings.reading_rules == 1 else {}
    return old.get(name, FORMATS[name][0])


__getattr__ = old_names(__name__)
