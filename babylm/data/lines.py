"""One utterance a line. `age_N` in the file's name means ages N to N + 1, as in Shah's files."""

import re
from collections import Counter
from collections.abc import Iterator

from babylm.config import DataConfig
from babylm.data.transcript import Transcript
from babylm.files import File

AGE = re.compile(r"(?<![a-z])age_(\d+)", re.IGNORECASE)  # but not page_3


def read_lines(file: File, settings: DataConfig, left_out: Counter[str]) -> Iterator[Transcript]:
    utterances = [line for line in file.lines() if line.strip()]
    if match := AGE.search(file.stem):
        yield Transcript(file.name, utterances, 12 * int(match[1]))
    else:
        yield Transcript(file.name, utterances, unit="undated")
