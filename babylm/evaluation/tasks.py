"""Every task of evaluate.py that measures a model. To add a benchmark, add its function here."""

from collections.abc import Callable, Iterator

from babylm.evaluation.acquisition import acquisition
from babylm.evaluation.attention import attention
from babylm.evaluation.embeddings import embeddings
from babylm.evaluation.function_words import function_words
from babylm.evaluation.glue import glue
from babylm.evaluation.pairs import blimp, pairs, zorro
from babylm.evaluation.request import Request
from babylm.evaluation.texts import fill, score
from babylm.evaluation.word_order import word_order
from babylm.runs.results import Result

TASKS: dict[str, Callable[[Request], Iterator[Result]]] = {
    "zorro": zorro,
    "blimp": blimp,
    "pairs": pairs,
    "glue": glue,
    "word-order": word_order,
    "function-words": function_words,
    "attention": attention,
    "embeddings": embeddings,
    "acquisition": acquisition,
    "score": score,
    "fill": fill,
}
