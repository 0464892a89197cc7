"""Files -> one corpus in the normal form, with a stage for each transcript (Shah, section 3.1)."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from babylm.config import DataConfig
from babylm.data import records, synthetic
from babylm.data.chat import read_chat
from babylm.data.childes_db import read_childes_db
from babylm.data.downloads import locate
from babylm.data.lines import read_lines
from babylm.data.normal_form import count_words, is_word, normal_form
from babylm.data.prose import read_prose
from babylm.data.table import read_table
from babylm.data.transcript import DAYS_PER_MONTH, NO_WORDS, Transcript
from babylm.files import File, find_files
from babylm.messages import UserError, progress, suggest

Reader = Callable[[File, DataConfig, Counter[str]], Iterable[Transcript]]

# Each format's reader and extensions. Where two share an extension, the first is the default.
FORMATS: dict[str, tuple[Reader, tuple[str, ...]]] = {
    "chat": (read_chat, (".cha",)),
    "table": (read_table, records.SUFFIXES),
    "childes-db": (read_childes_db, records.SUFFIXES),
    "lines": (read_lines, (".txt",)),
    "prose": (read_prose, (".txt",)),
}


@dataclass
class Corpus:
    stages: dict[int, list[Transcript]] = field(default_factory=dict)  # ages are in months
    left_out: Counter[str] = field(default_factory=Counter)  # utterances (or files), by reason
    notes: list[str] = field(default_factory=list)  # what the user should be told
    stage_count: int = 1  # empty ones included

    def audit(self) -> list[dict[str, int]]:
        return [
            {
                "stage": stage,
                "transcripts": len({transcript.name for transcript in transcripts}),
                "utterances": sum(len(transcript.utterances) for transcript in transcripts),
                "words": sum(count_words(u) for t in transcripts for u in t.utterances),
            }
            for stage, transcripts in self.stages.items()
        ]


def pinned(settings: DataConfig) -> DataConfig:
    """What a named data set says about itself."""
    if settings.corpus == "aochildes":
        return replace(settings, age_unit=settings.age_unit or "days")
    if settings.corpus == "books":
        return replace(settings, format=settings.format or "prose")
    return settings


def corpus_files(settings: DataConfig) -> list[File]:
    if settings.format and settings.format not in FORMATS:
        raise UserError(f"{settings.format!r} is not a format. {suggest(settings.format, FORMATS)}")
    files = find_files(locate(settings.corpus))
    if settings.format and len(files) == 1:
        return files
    formats = [FORMATS[settings.format]] if settings.format else FORMATS.values()
    suffixes = sorted({suffix for _, suffixes in formats for suffix in suffixes})
    files = [file for file in files if file.suffix in suffixes]
    if not files:
        raise UserError(
            f"{settings.corpus} has no file that ends in {', '.join(suffixes)}. "
            "Check the path, or give one file and its --format."
        )
    return files


def read_corpus(settings: DataConfig) -> Corpus:
    settings, corpus = pinned(settings), Corpus()
    if settings.corpus == synthetic.NAME:
        transcripts = synthetic.transcripts()
    else:
        transcripts = _read_files(corpus_files(settings), settings, corpus)
    _sort_into_stages(_ages_in_months(transcripts, settings, corpus), settings, corpus)
    return corpus


def _format_of(file: File) -> str:
    if file.suffix in records.SUFFIXES and records.has_columns(file, ["gloss", "target_child_age"]):
        return "childes-db"
    return next(name for name, (_, suffixes) in FORMATS.items() if file.suffix in suffixes)


def _read_files(files: list[File], settings: DataConfig, corpus: Corpus) -> list[Transcript]:
    transcripts, failures = [], []
    for file in progress(files, "reading", unit="file"):
        left_out: Counter[str] = Counter()
        try:
            reader, _ = FORMATS[settings.format or _format_of(file)]
            found = list(reader(file, settings, left_out))
        except UserError as error:
            failures.append(error)
            corpus.notes.append(f"Skipped a file: {error}")
            corpus.left_out["unreadable file"] += 1
            continue
        for transcript in found:
            kept = [text for text in map(normal_form, transcript.utterances) if is_word(text)]
            left_out[NO_WORDS] += len(transcript.utterances) - len(kept)
            transcripts.append(replace(transcript, utterances=kept))
        corpus.left_out += left_out
    if len(failures) == len(files):
        raise failures[0]
    return transcripts


def _ages_in_months(
    transcripts: list[Transcript], settings: DataConfig, corpus: Corpus
) -> list[Transcript]:
    """childes-db has given ages in days and in months. Decide once, for the whole corpus."""
    ages = [t.age for t in transcripts if t.unit == "days or months" and t.age is not None]
    unit = settings.age_unit
    if ages and not unit:
        unit = "days" if max(ages) > 240 else "months"
        corpus.notes.append(
            f"Reading target_child_age as {unit}, since its largest value is {max(ages):g}. "
            "To change that, use --set data.age_unit=days or months."
        )
    per_month = DAYS_PER_MONTH if unit == "days" else 1
    return [
        replace(t, age=t.age / per_month, unit="months")
        if t.unit == "days or months" and t.age is not None
        else t
        for t in transcripts
    ]


def _sort_into_stages(transcripts: list[Transcript], settings: DataConfig, corpus: Corpus) -> None:
    transcripts = [transcript for transcript in transcripts if transcript.utterances]
    undated = [transcript for transcript in transcripts if transcript.unit == "undated"]
    how = "To give ages, put age_N in a file's name (N in years), or use a table with age_months."
    if undated and len(undated) == len(transcripts):
        corpus.stages[1] = transcripts
        if settings.format != "prose":
            corpus.notes.append(f"The files have no ages, so they form one stage. {how}")
        return
    if undated:
        corpus.notes.append(f"Left out {len(undated)} undated, such as {undated[0].name}. {how}")

    edges = [12 * years for years in settings.age_edges]
    corpus.stage_count = len(edges) - 1
    for transcript in transcripts:
        if transcript.age is None:
            corpus.left_out["no age"] += len(transcript.utterances)
        elif not edges[0] <= transcript.age < edges[-1]:
            corpus.left_out["age out of range"] += len(transcript.utterances)
        else:
            corpus.stages.setdefault(bisect_right(edges, transcript.age), []).append(transcript)
    corpus.stages = dict(sorted(corpus.stages.items()))
    if not corpus.stages:
        reasons = ", ".join(f"{reason}: {count}" for reason, count in corpus.left_out.items())
        raise UserError(
            f"{settings.corpus} has no utterances to train on ({reasons or 'it is empty'}). "
            "Check its text, its speakers and its ages."
        )
