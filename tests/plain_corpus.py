"""What was read from a corpus, in a form that a test can compare with lists of texts."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from babylm.config import DataConfig
from babylm.data.corpus import read_speech
from babylm.data.normal_form import count_words
from babylm.data.select import describe_selection, select
from babylm.data.transcript import Transcript


@dataclass
class Corpus:
    """A selection as plain texts. Ages are in months."""

    stages: dict[int, list[Transcript]] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # utterances (or files), by reason
    notes: list[str] = field(default_factory=list)
    stage_count: int = 1  # empty ones included

    def audit(self) -> list[dict[str, int]]:
        return [
            {
                "stage": stage,
                "transcripts": len({transcript.name for transcript in transcripts}),
                "utterances": sum(len(transcript.utterances) for transcript in transcripts),
                "words": sum(count_words(str(u)) for t in transcripts for u in t.utterances),
            }
            for stage, transcripts in self.stages.items()
        ]


def read_corpus(settings: DataConfig) -> Corpus:
    """Each stage's transcripts, in the order of the files."""
    chosen = select(speech := read_speech(settings), settings)
    corpus = Corpus(
        {}, chosen.left_out, describe_selection(chosen, settings)["notes"], chosen.stage_count
    )
    order = np.lexsort((chosen.rows, chosen.stage))
    rows, stages = chosen.rows[order], chosen.stage[order].tolist()
    texts, pieces = list(speech.texts(rows)), speech.transcript[rows]
    starts = np.flatnonzero(np.diff(pieces, prepend=-1)).tolist()
    for start, end in zip(starts, [*starts[1:], None], strict=True):
        found = replace(speech.transcripts[pieces[start]], utterances=texts[start:end])
        if found.age is not None:
            found = replace(found, age=float(chosen.months[pieces[start]]), unit="months")
        corpus.stages.setdefault(stages[start], []).append(found)
    return corpus
