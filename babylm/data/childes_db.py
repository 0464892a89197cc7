"""Utterance tables from childes-db (Sanchez et al. 2019), as in AO-CHILDES or from childesr."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from babylm.config import DataConfig
from babylm.data.chat_words import clean_words
from babylm.data.records import parse_number, read_records
from babylm.data.transcript import ROLE, LeftOut, Transcript
from babylm.files import File

COLUMNS = ["gloss", "type", "speaker_role", "target_child_age", "transcript_id", "utterance_order"]


def read_childes_db(
    file: File, settings: DataConfig, left_out: Counter[str]
) -> Iterator[Transcript]:
    excluded = {role.lower() for role in settings.exclude_roles}
    transcripts: dict[tuple[str, float | None], list[tuple[float, str]]] = defaultdict(list)
    for line, row in read_records(file, COLUMNS):
        where = f"{file.name}, line {line}:"
        age = parse_number(row["target_child_age"], f"{where} target_child_age")
        order = parse_number(row["utterance_order"], f"{where} utterance_order") or 0
        utterances = transcripts[row["transcript_id"].strip(), age]
        try:
            if row["speaker_role"].strip().lower() in excluded:
                raise LeftOut(ROLE)
            words = clean_words(row["gloss"].split())
            utterances.append((order, f"{words} {_final_mark(row['type'])}"))
        except LeftOut as reason:
            left_out[str(reason)] += 1
    for name, age in sorted(transcripts, key=lambda key: key[0].zfill(20)):  # 9 before 10
        texts = [text for _, text in sorted(transcripts[name, age], key=lambda pair: pair[0])]
        yield Transcript(f"{file.name}/{name}", texts, age, unit="days or months")


def _final_mark(kind: str) -> str:
    kind = kind.strip().lower()
    return "?" if "question" in kind else "!" if kind == "imperative_emphatic" else "."
