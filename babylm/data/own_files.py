"""One rule for a user's own table or list, whichever task or setting reads it.

It is read in the layouts that docs/inputs.md lists. Its first item is shown as it was read, with
whatever was assumed. Files that are skipped are named. Anything else is refused, with its line.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from babylm.data import records
from babylm.data.downloads import TERMS, data_home, locate
from babylm.data.normal_form import normal_form, words_in
from babylm.files import File, find_files, is_inside, other_kind
from babylm.messages import UserError, notice
from babylm.spreadsheets import cell_as_typed

TEXT_COLUMNS = (
    *("text", "sentence", "utterance", "stimulus"),
    *("texts", "sentences", "utterances", "stimuli"),
)
_NEVER_IN_A_SENTENCE = re.compile(r"[\t*#|{}=\\]|<(?!mask>)")
_A_LAYOUT = re.compile(  # One sentence may show one of these by chance, but not line after line.
    r"""^[^\w"'“‘«¿¡<] | ^\w*[\d_] | ^\w[.)]\s | ^\S+[:;]\s  # a bullet, a number or a speaker
    | [,;](?![\s\d"”]|$) | [,;]\s*\d+$                      # columns
    | [(\[].*[)\]] | \w/\w | \s[-–—+/~](\s|$) | \?\?$       # notes and alternatives
    | [\u2190-\u2bff\U0001f300-\U0001faff]                  # arrows, ticks and emoji
    """,
    re.VERBOSE,
)
NOT_DATA = ".png .jpg .jpeg .gif .mp3 .mp4 .wav .mov .m4a .cdc .db .ini".split()  # noqa: SIM905


def skipped(files: Iterable[File], advice: str) -> list[str]:
    """A note for each kind of file that is not read, apart from pictures and sounds."""
    files = [file for file in files if file.suffix not in NOT_DATA]
    notes = []
    for suffix, count in Counter(file.suffix for file in files).items():
        example = next(file for file in files if file.suffix == suffix)
        more = f" and {count - 1} like it" if count > 1 else ""
        notes.append(f"Not read: {example.name}{more}. {other_kind(example) or advice}")
    return notes


def files_in(path: Path, suffixes: Collection[str]) -> list[File]:
    """The file, or those of a folder that can be read. Any others are named."""
    found = find_files(path)
    advice = f"Only files that end in {', '.join(suffixes)} are."
    notes = skipped((file for file in found if file.suffix not in suffixes), advice)
    files = [file for file in found if file.suffix in suffixes]
    if not files:
        raise UserError(f"{path} has nothing to read. {notes[0] if notes else 'It is empty.'}")
    for note in notes:
        notice(note)
    return files


def one_file(path: Path, suffixes: Collection[str]) -> File:
    first, *others = files_in(path, suffixes)
    if others:
        raise UserError(f"{path} has several files, such as {first.name}. Give one of them.")
    return first


def by_name(files: Sequence[File]) -> dict[str, File]:
    """Each file under its name in the results, where `all` is the summary's."""
    uses = Counter(["all", *(file.stem for file in files)])
    return {file.stem if uses[file.stem] == 1 else file.name: file for file in files}


def text_column(file: File) -> str | None:
    """The column of its sentences, if it is a table that has one."""
    if file.suffix in (".jsonl", ".ndjson"):
        first = next(filter(str.strip, file.lines()), "").lower()
        return next((name for name in TEXT_COLUMNS if f'"{name}"' in first), "text")
    is_table = file.suffix in records.SUFFIXES or "\t" in next(file.lines(), "")
    return next((n for n in TEXT_COLUMNS if is_table and records.has_columns(file, [n])), None)


def without_a_star(sentence: str) -> str:
    """A linguist's *, ? or # before a sentence is a judgement on it, and no part of it."""
    return re.sub(r"^\s*[*?#]+\s*(?=\w)", "", sentence)


def read_texts(file: File, fix: str, column: str | None = None) -> list[tuple[str, records.Record]]:
    """A table's texts, each with its other columns, or else a text from each line."""
    if column := records.column_name(column) if column else text_column(file):
        rows = records.read_records(file, [column])
        return [(without_a_star(cell_as_typed(row.pop(column))), row) for _, row in rows]
    lines = list(file.lines())
    if file.suffix == ".csv" and all("," in line for line in lines if line.strip()) and lines[1:]:
        raise UserError(f"{file.name} has columns, but none called `text` or `sentence`. {fix}")
    if file.suffix == ".csv":  # It has one column, in which a spreadsheet quotes some cells.
        cells = (records.cells_between_tabs(file, *numbered) for numbered in enumerate(lines, 1))
        lines = list(map("\t".join, cells))
    require_bare(file, list(enumerate(lines, 1)), fix)
    return [(line, {}) for line in lines]


def require_bare(file: File, lines: Sequence[tuple[int, str]], fix: str) -> None:
    """A label or a number that is taken for part of a sentence gives a wrong result unnoticed."""
    lines = [(number, line.strip()) for number, line in lines if line.strip()]
    laid_out = [(number, line) for number, line in lines[:300] if _A_LAYOUT.search(line)]
    odd = [(number, line) for number, line in lines if _NEVER_IN_A_SENTENCE.search(line)]
    for number, line in laid_out if 3 * len(laid_out) > len(lines[:300]) else odd:
        raise UserError(
            f"{file.name}, line {number} has more than a sentence: {line[:70]!r}. {fix}"
        )


def show_first(path: Path, item: str, texts: Sequence[str] = (), assumed: str = "") -> None:
    """A data set that we fetch is known to be read rightly, and so goes unremarked."""
    if any(is_inside(path, data_home() / name) for name in TERMS):
        return
    notice(f"The first item of {path.name} was read as {item}. {assumed}".strip())
    if len(texts) > 1 and all(len(words_in(text)) <= 1 for text in texts):
        notice(
            "Warning: each of its sentences is a single word, and is scored alone. If the table "
            "has a row for each word, or a prefix in another column, join them into sentences."
        )


def sentences_to_add(name: str) -> list[str]:
    """Those of data.add, in the normal form."""
    path = locate(name)
    if not path.is_file():
        raise UserError(f"{name} is a folder. Give one file of sentences.")
    fix = "Give only a sentence a line, or a table with a column `sentence`."
    file = File.at(path)
    texts = [text for text, _ in read_texts(file, fix)]
    if not text_column(file):  # What is added is heard, so here even one odd line is refused.
        for number, line in enumerate(map(str.strip, texts), 1):
            is_odd = _A_LAYOUT.search(line) and line != normal_form(line)
            if is_odd or line.endswith(":") or line.lower() in TEXT_COLUMNS:
                raise UserError(
                    f"{name}, line {number} is not only a sentence: {line[:70]!r}. {fix}"
                )
    if divided := [text for text in texts if "|" in text]:
        raise UserError(f"{name} has regions, as in {divided[0][:50]!r}. {fix}")
    sentences = list(filter(None, map(normal_form, texts)))
    if not sentences:
        raise UserError(f"{name} has no sentences. Write one a line.")
    show_first(path, repr(sentences[0]))
    return sentences
