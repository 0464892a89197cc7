"""How a corpus was found and read under data.reading_rules=1, and normalised under 1 and 2.

A run can only resume, or be tested on its held-out text, if its corpus gives the text that it gave
then. So nothing here may be mended. These readers drop excluded speakers themselves.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import tokenizers

from babylm.config import DataConfig
from babylm.data import normal_form
from babylm.data.readers.childes_db import COLUMNS, final_mark
from babylm.data.records import optional, parse_number, read_records
from babylm.data.tokenizer import Tokenizer
from babylm.data.transcript import ROLE, LeftOut, Transcript
from babylm.files import File, find_files
from babylm.legacy.chat import clean_words, read_chat


def _normal_form_of(rules: Iterator[tuple[str, str]]) -> Callable[[str], str]:
    whole = normal_form.make_normalizer(rules).normalize_str
    piece = lru_cache(maxsize=1 << 17)(whole)

    def normalise(text: str) -> str:
        by_piece = " ".join(map(piece, text.split(" ")))
        return whole(text) if normal_form.MAY_JOIN.search(f" {by_piece} ") else by_piece

    return normalise


_RULES_2 = [rule for rule in normal_form.RULES if rule[0] not in normal_form.OTHER_SCRIPTS]
# Elisions were not joined, full-width marks stayed, and only ' and - could be inside a word.
old_normal_form = _normal_form_of(
    (pattern.replace(normal_form.JOINERS, "['-]"), replacement)
    for pattern, replacement in _RULES_2
    if pattern not in (normal_form.ELISION, *normal_form.WIDE_MARKS)
)
NORMAL_FORMS = {1: old_normal_form, 2: _normal_form_of(iter(_RULES_2))}
UNKNOWN_SUFFIXES = {1: {".train", ".dev", ".test"}, 2: {".dev", ".test"}}


def with_old_normalizer(tokenizer: Tokenizer) -> Tokenizer:
    """For a new run of an old study, which must get the tokenizer that its other runs got."""
    if tokenizer.rare is not None:
        return tokenizer
    inner = tokenizers.Tokenizer.from_str(tokenizer.json)
    inner.normalizer = normal_form.make_normalizer(_RULES_2)
    return Tokenizer(inner.to_str())


def _was_found(file: File, top: Path) -> bool:
    """Zips inside zips, and linked folders, were passed over."""
    folders = Path(file.name).parents[:-1]
    zips = sum(f.suffix.lower() == ".zip" and not (top / f).is_dir() for f in folders)
    linked = any((top / folder).is_symlink() and (top / folder).is_dir() for folder in folders)
    return zips <= top.is_dir() and not linked


def files_found(top: Path) -> list[File]:
    return [file for file in find_files(top, skipped=[]) if _was_found(file, top)]


def _read_childes_db(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    excluded = {role.lower() for role in settings.exclude_roles}
    transcripts: dict[tuple[str, float | None], list[tuple[float, str]]] = defaultdict(list)
    for line, row in read_records(file, COLUMNS, wary=False):
        where = f"{file.name}, line {line}:"
        age = parse_number(row["target_child_age"], f"{where} target_child_age")
        order = parse_number(row["utterance_order"], f"{where} utterance_order") or 0
        utterances = transcripts[row["transcript_id"].strip(), age]
        try:
            if row["speaker_role"].strip().lower() in excluded:
                raise LeftOut(ROLE)
            words = clean_words(row["gloss"].split())
            utterances.append((order, f"{words} {final_mark(row['type'])}"))
        except LeftOut as reason:
            left_out[str(reason)] += 1
    for name, age in sorted(transcripts, key=lambda key: key[0].zfill(20)):  # 9 before 10
        texts = [text for _, text in sorted(transcripts[name, age], key=lambda pair: pair[0])]
        yield Transcript(f"{file.name}/{name}", texts, age, unit="days or months")


def _read_table(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    rows = (
        (
            optional(row, "transcript"),
            parse_number(row["age_months"], f"{file.name}, line {line}: age_months"),
            row["text"],
        )
        for line, row in read_records(file, ["age_months", "text"], wary=False)
    )
    for (name, age), group in groupby(rows, key=lambda row: row[:2]):
        yield Transcript(f"{file.name}/{name}", [text for _, _, text in group], age)


def _read_lines(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    utterances = [line for line in file.lines() if line.strip()]
    if match := re.search(r"(?<![a-z])age_(\d+)", file.stem, re.IGNORECASE):
        yield Transcript(file.name, utterances, 12 * int(match[1]))
    else:
        yield Transcript(file.name, utterances, unit="undated")


READERS = {
    "chat": read_chat,
    "childes-db": _read_childes_db,
    "table": _read_table,
    "lines": _read_lines,
}
