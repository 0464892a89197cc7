"""The tasks of evaluate.py, and how one is run and its results are saved.

To add a benchmark, add an entry to TASKS. These are the two papers' tests, and lab/tasks.py adds
the others. A task's rows of subset `all` get a chart in the run's report, with no further code.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from babylm.data.corpus import FORMATS
from babylm.data.downloads import TERMS
from babylm.data.swaps import CORRUPTIONS
from babylm.data.transforms import TRANSFORMS
from babylm.evaluation.fill import fill
from babylm.evaluation.function_words import function_words
from babylm.evaluation.glue import check_glue, glue, glue_seconds
from babylm.evaluation.inspection import attention, embeddings
from babylm.evaluation.pairs import blimp, pairs, zorro
from babylm.evaluation.perplexity import perplexity
from babylm.evaluation.request import Request, content_digest, own_path
from babylm.evaluation.scoring import QUESTIONS
from babylm.evaluation.texts import score
from babylm.evaluation.word_order import word_order
from babylm.messages import UserError, suggest
from babylm.model.registry import MODELS
from babylm.runs.results import (
    BASELINES_FOLDER,
    Result,
    Row,
    detail_path,
    flags_of,
    method_of,
    read_rows,
    rows_for_request,
    save_details,
    save_rows,
    tidy,
    with_request,
)
from babylm.runs.trained import weights_name
from babylm.settings import require_count
from babylm.source import source_digest


@dataclass(frozen=True)
class Task:
    """A function from a request to results, and how run_task and studies should treat it."""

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
    seconds: Callable[[Request], float] | None = None  # for one model, if a few items cannot tell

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
        seconds=glue_seconds,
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


# Running a task on a model, and saving its results.
#
# Each row records its *provenance*: digests of the weights, the test's files and the code. A saved
# row is used again only if all three, and the flags, are the same as now.

Provenance = dict[str, str | None]  # a row's weights, data_digest and code


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # those that were computed
    reused: list[int | None] = field(default_factory=list)  # stages
    unsaved: OSError | UserError | None = None  # why they could not be saved


def run_task(
    name: str, request: Request, folder: Path | None = None, reuse: bool = False
) -> Outcome:
    """Run a task on each stage. With a `folder`, each result is saved there as it comes.

    With `reuse`, a stage whose saved rows are up to date is not computed again.
    """
    task = task_named(name)
    require_count("limit", request.limit, 1)
    asked, request = request, replace(request, load=lru_cache(2)(request.load))
    if task.last_stage_only:
        request.stages = request.stages[-1:]
    weights, marks = _check_models(name, request)
    if not task.kept:
        results = [replace(r, rows=[row | marks[r.stage] for row in r.rows]) for r in task(request)]
        return Outcome([row for result in results for row in result.rows], results)

    store = _Store(name, request, folder, weights, marks)
    request.name = _name_for_data(request, store.earlier, store.flags, store.sources["data_digest"])
    if folder and reuse:
        request.saved = store.saved_part
        request.stages = [stage for stage in request.stages if not store.reuse(stage, folder)]
    if request.stages:
        for result in task(request):
            if request.baseline and not all(row.get("baseline") for row in result.rows):
                raise UserError(f"{name} does not take a baseline. Drop --baseline.")
            store.add(result, with_details=not request.brief)
            store.save(result.stage, is_complete=not task.in_parts)
    if task.in_parts:
        for stage in request.stages:
            store.save(stage, is_complete=True)
    asked.text = request.text  # The caller's next task then need not load it again.
    store.outcome.rows = [row for rows in store.rows.values() for row in rows]
    return store.outcome


class _Store:
    """Collects a task's rows by stage, labels them with their provenance, and saves them."""

    def __init__(
        self, name: str, request: Request, folder: Path | None, weights: dict, marks: dict[Any, Row]
    ) -> None:
        self.name, self.folder, self.weights, self.marks = name, folder, weights, marks
        self.flags, self.sources = flags_digest(name, request), todays_sources(name, request)
        self.rows: dict[int | None, list[Row]] = {stage: [] for stage in request.stages}
        self.outcome = Outcome()
        self.earlier: list[Row] = []
        with self._saving():
            self.earlier = read_rows(folder, name) if folder else []

    def reuse(self, stage: int | None, folder: Path) -> bool:
        """Take a stage's saved rows, if they are up to date."""
        saved = rows_for_request(self.earlier, self._flags(stage), stage)
        if is_current := can_reuse(self.name, saved, self._provenance(stage), folder):
            self.rows[stage] = saved
            self.outcome.reused.append(stage)
        return is_current

    def saved_part(self, result: Result) -> list[Row]:
        """The up-to-date rows of one part of a stage, such as one of GLUE's tasks."""
        wanted = result.stage, method_of(result.method)
        rows = (row for row in self.earlier if (row["stage"], method_of(row)) == wanted)
        return [row for row in rows if _is_from(row, self._provenance(result.stage))]

    def add(self, result: Result, with_details: bool) -> None:
        result.method |= self.marks[result.stage]
        labels = self.marks[result.stage] | self._provenance(result.stage)
        self.rows.setdefault(result.stage, []).extend(tidy(row | labels) for row in result.rows)
        self.outcome.results.append(result)
        if self.folder and with_details:
            with self._saving():
                save_details(self.folder, result)

    def save(self, stage: int | None, is_complete: bool) -> None:
        if is_complete:  # Only a stage that has all of its rows can be reused.
            self.rows[stage] = with_request(self.rows[stage], self._flags(stage))
        if self.folder:
            with self._saving():
                save_rows(self.folder, self.name, self.rows[stage])

    def _flags(self, stage: int | None) -> str:
        return self.flags + "e" if self.marks[stage] else self.flags

    def _provenance(self, stage: int | None) -> Provenance:
        return self.sources | {"weights": self.weights[stage]}

    @contextmanager
    def _saving(self) -> Iterator[None]:
        """If a file cannot be written, the results must still be printed. The caller reports it."""
        try:
            yield
        except (OSError, UserError) as error:
            self.outcome.unsaved = error


def _check_models(name: str, request: Request) -> tuple[dict[Any, Any], dict[Any, Row]]:
    """Every stage is loaded before any is scored, so that a refusal leaves the results as they are.

    Returns the name of each stage's weights, and the mark that its rows get under --edited.
    """
    weights: dict[Any, Any] = defaultdict(lambda: None)
    marks: dict[Any, Row] = defaultdict(dict)
    if request.learner is not None:
        return weights, marks
    for stage in request.stages:
        trained = request.load(stage)
        weights[stage] = weights_name(trained)
        if trained.origin and trained.origin.edited:
            marks[stage] = {"edited": "yes"}
        if task_named(name).needs_transformer:
            trained.transformer(name)
        if task_named(name).needs_real_order and trained.config.data.transform:
            raise UserError(f"{name} needs words in their real order, not a data.transform.")
    return weights, marks


def flags_digest(name: str, request: Request) -> str:
    path = Path(request.data or "").expanduser()
    data = str(own_path(request.data) or (path if request.data else None))
    options = {
        k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in request.settings.items()
    }
    flags = name, data, request.scoring, request.limit, request.seed, request.baseline
    return "r" + hashlib.sha256(ascii((flags, sorted(options.items()))).encode()).hexdigest()[:11]


def todays_sources(name: str, request: Request) -> Provenance:
    """The digests of the task's data and of the code, where they can be had."""
    task = task_named(name)
    options = [str(value) for key, value in request.settings.items() if key != "text"]
    files = [text for text in options if text in TERMS or ("." in text and _is_file(text))]
    data = None
    with suppress(UserError):  # The task itself will say what is wrong, in its own order.
        data = content_digest(filter(None, [request.data or task.data, *files]))
    registries: list[Mapping[str, Any]] = [QUESTIONS, MODELS, TRANSFORMS, CORRUPTIONS]
    using = [
        getattr(task.function, "func", task.function),
        *(entry for registry in registries for entry in registry.values()),
    ]
    using += [reader for reader, _ in FORMATS.values()]
    return {"data_digest": data, "code": source_digest(using)}


def _is_file(name: str) -> bool:
    return len(name) < 250 and Path(name).expanduser().is_file()


def can_reuse(name: str, rows: list[Row], today: Provenance, folder: Path) -> bool:
    """When in doubt, the answer is no."""
    task = task_named(name)
    if not (task.reusable and rows and all(_is_from(row, today) for row in rows)):
        return False
    details = detail_path(folder, name, rows[0]["stage"], method_of(rows[0]))
    has_details = any(details.with_suffix(suffix).exists() for suffix in (".csv", ".npz"))
    return has_details or not task.has_details or folder.name == BASELINES_FOLDER


def _is_from(row: Row, today: Provenance) -> bool:
    return today["code"] is not None and all(row.get(key) == today[key] for key in today)


def _name_for_data(
    request: Request, earlier: list[Row], flags: str, digest: str | None
) -> str | None:
    """`folder/file`, with more of its path if the saved rows give that name to another file."""
    path = own_path(request.data)
    parts = path.parts if path else ()
    for count in range(2, len(parts)):
        name = "/".join(parts[-count:])
        rows = [row for row in earlier if row.get("data") == name]
        is_ours = any(flags_of(row) == flags or row.get("data_digest") == digest for row in rows)
        if is_ours or not rows:
            return name
    return None
