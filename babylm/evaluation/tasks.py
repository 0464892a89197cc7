"""Every task of evaluate.py that measures a model. To add a benchmark, add its function here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from babylm.evaluation.attention import attention
from babylm.evaluation.children.acquisition import acquisition, ratings_digest
from babylm.evaluation.children.child_speech import child_speech
from babylm.evaluation.children.morphemes import morphemes
from babylm.evaluation.embeddings import embeddings
from babylm.evaluation.function_words import function_words
from babylm.evaluation.generate import generate
from babylm.evaluation.glue import glue
from babylm.evaluation.pairs import blimp, pairs, zorro
from babylm.evaluation.perplexity import perplexity
from babylm.evaluation.readers.glue import read_every_task
from babylm.evaluation.readers.wordbank import read_wordbank
from babylm.evaluation.request import Request
from babylm.evaluation.texts import fill, score
from babylm.evaluation.word_order import word_order
from babylm.runs.results import Result

TASKS: dict[str, Callable[[Request], Iterator[Result]]] = {
    "zorro": zorro,
    "blimp": blimp,
    "pairs": pairs,
    "perplexity": perplexity,
    "glue": glue,
    "word-order": word_order,
    "function-words": function_words,
    "attention": attention,
    "embeddings": embeddings,
    "acquisition": acquisition,
    "morphemes": morphemes,
    "child-speech": child_speech,
    "score": score,
    "fill": fill,
    "generate": generate,
}


@dataclass(frozen=True)
class _Traits:
    """How runner.py treats a task. The defaults suit one that a student adds."""

    data: str | None = None  # the data set that it reads without --data
    also_reads: Callable[[Request], object] = field(default=lambda request: None)  # a digest
    kept: bool = True  # else it answers about the user's own texts, and is no part of the report
    last_stage: bool = False  # by default; else every stage
    together: bool = False  # it is given all the stages at once
    rehearsed: bool = True  # a study tries it on the untrained model first
    read: Callable[[Path], object] = field(default=lambda path: None)  # else it tries this
    needs_training: bool = False
    whole_run: bool = False  # it also reads checkpoints of stages that it was not asked about


_TRAITS = {
    "zorro": _Traits("zorro"),
    "blimp": _Traits("blimp"),
    "glue": _Traits("glue", last_stage=True, together=True, rehearsed=False, read=read_every_task),
    "embeddings": _Traits(whole_run=True),
    "acquisition": _Traits(
        "wordbank",
        ratings_digest,
        together=True,
        rehearsed=False,
        read=read_wordbank,
        needs_training=True,
        whole_run=True,
    ),
    "score": _Traits(kept=False, last_stage=True),
    "fill": _Traits(kept=False, last_stage=True),
    "generate": _Traits(kept=False, last_stage=True),
}


def task_named(task: str) -> _Traits:
    return _TRAITS.get(task, _Traits())
