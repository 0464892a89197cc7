"""Every task of evaluate.py that measures a model. To add a benchmark, add an entry to TASKS.

These are the two papers' tests, and lab/tasks.py adds the others. Rows of subset `all` get a chart
by stage in the run's report, with no further code.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from babylm.evaluation.attention import attention
from babylm.evaluation.embeddings import embeddings
from babylm.evaluation.function_words import function_words
from babylm.evaluation.glue import check_glue, glue
from babylm.evaluation.pairs import blimp, pairs, zorro
from babylm.evaluation.perplexity import perplexity
from babylm.evaluation.request import Request
from babylm.evaluation.texts import fill, score
from babylm.evaluation.word_order import word_order
from babylm.messages import UserError, suggest
from babylm.runs.results import Result


@dataclass(frozen=True)
class Task:
    """A function from a request to results, and how runner.py and studies should treat it."""

    function: Callable[[Request], Iterator[Result]]
    data: str | None = None  # the data set that it reads without --data
    also_fetches: tuple[str, ...] = ()  # further data sets, which a study fetches ahead
    chance: float | None = None  # the accuracy of guessing. Such a task is set beside n-grams too.
    balanced: bool = False  # No liking for one word over another can move it from chance.
    kept: bool = True  # Its rows are saved and reported. Answers about a user's texts are not.
    reusable: bool = False  # It reads only its model, its data and the run's text.
    has_details: bool = True  # It saves items or arrays, without which its rows are not reused.
    in_parts: bool = False  # It yields several results for one stage.
    last_stage: bool = False  # Without --stage it tests the last stage, and not every one.
    last_stage_only: bool = False  # It gives one result, for the last stage that is asked for.
    takes_rows: bool = False  # In Python, its data may be the rows of a table.
    needs_training: bool = False  # It cannot test stage 0.
    needs_transformer: bool = False
    needs_real_order: bool = False  # It has no form for a language that data.transform has made.
    # A study checks a task by running it on the untrained model, or else by calling this with
    # its data and its options.
    check_data: Callable[[Path, Mapping[str, Any]], object] | None = None

    def __call__(self, request: Request) -> Iterator[Result]:
        return self.function(request)


# A bare function may stand for a Task with the defaults.
TASKS: dict[str, Callable[[Request], Iterator[Result]]] = {
    "zorro": Task(zorro, data="zorro", chance=0.5, reusable=True),
    "blimp": Task(blimp, data="blimp", chance=0.5, reusable=True),
    "pairs": Task(pairs, chance=0.5, takes_rows=True, reusable=True),
    "perplexity": Task(perplexity, reusable=True, has_details=False),
    "glue": Task(
        glue,
        data="glue",
        reusable=True,
        in_parts=True,
        last_stage=True,
        needs_transformer=True,
        needs_real_order=True,
        check_data=check_glue,
    ),
    "word-order": Task(word_order, reusable=True),
    "function-words": Task(function_words, reusable=True, needs_real_order=True),
    "attention": Task(attention, reusable=True, in_parts=True, needs_transformer=True),
    "embeddings": Task(embeddings),
    "score": Task(score, kept=False, last_stage=True),
    "fill": Task(fill, kept=False, last_stage=True),
}


# Tasks that are made from another, by the ending that they add to its name.
VARIANTS: dict[str, Callable[[str], Task]] = {}


def task_named(task: str) -> Task:
    for ending, variant in VARIANTS.items():
        if task not in TASKS and task.endswith(ending):
            return variant(task.removesuffix(ending))
    if task not in TASKS:
        raise UserError(f"There is no task {task!r}. {suggest(task, TASKS)}")
    entry = TASKS[task]
    return entry if isinstance(entry, Task) else Task(entry)
