"""Every task runs through here, which ties results to their weights and data, and keeps them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from babylm.config import Config
from babylm.data.downloads import TERMS
from babylm.data.transforms import TRANSFORMS
from babylm.evaluation.inputs import content_digest, own_path
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import QUESTIONS
from babylm.evaluation.tasks import TASKS, task_named
from babylm.files import File, digest_of
from babylm.messages import UserError, notice, suggest
from babylm.model.registry import MODELS
from babylm.runs import code, reads
from babylm.runs.results import Result, Row
from babylm.runs.store import Store, weights_digest
from babylm.settings import flatten, override, require_count


@dataclass
class Outcome:
    rows: list[Row] = field(default_factory=list)
    results: list[Result] = field(default_factory=list)  # those that were computed, and not kept
    reused: list[int | None] = field(default_factory=list)  # stages
    unsaved: OSError | UserError | None = None  # why the store did not take them


def require_task(task: str, *others: str) -> None:
    if task not in (*TASKS, *others):
        raise UserError(f"There is no task {task!r}. {suggest(task, [*TASKS, *others])}")


def run_task(
    task: str, request: Request, store: Store | None = None, again: bool = False
) -> Outcome:
    """A stage at a time, each saved as it ends. One that the store has is not computed again."""
    require_task(task)
    require_count("limit", request.limit, 1)
    code.notice_edits_since_import()
    if not task_named(task).kept:
        store = None
    outcome = Outcome()
    read: set[str] = set()  # Later stages use what earlier ones have read, so it adds up.
    for part in _parts(task, request, store):
        if store is None:
            outcome.results += part.results(None)
            outcome.rows = [row for result in outcome.results for row in result.rows]
        elif not again and (rows := store.recall(part.key())) is not None:
            outcome.rows += rows
            outcome.reused += part.request.stages
        else:
            _compute_and_save(part, store, again, read, outcome)
    return outcome


def _compute_and_save(
    part: "_Part", store: Store, again: bool, read: set[str], outcome: Outcome
) -> None:
    results = []
    with reads.watching(read):
        for result in part.results(None if again else store):
            results.append(result)
            outcome.rows += result.rows
            outcome.unsaved = outcome.unsaved or store.attempt(store.save, result, part.source())
    if not outcome.unsaved:
        run = part.request.run
        checkpoints = [*run.path.glob("*.pt"), *run.snapshots()] if run else []
        settings = [run.path / "config.json", run.path / "meta.json"] if run else []
        inputs = reads.digests(read, store.folder, *checkpoints, *settings)  # The key covers these.
        outcome.unsaved = store.attempt(store.remember, part.key(), results, inputs)


def saved_rows(task: str, request: Request, store: Store) -> list[Row] | None:
    """What `run_task` would give, if it has nothing left to compute."""
    found = [store.recall(part.key()) for part in _parts(task, request, store)]
    return None if None in found else [row for rows in found for row in rows or ()]


@dataclass(frozen=True)
class _Part:
    """As much of a request as is computed, saved and reused in one piece: usually a stage."""

    task: str
    request: Request
    weights: dict[int | None, str]  # a digest, by stage
    data: str | None  # a digest

    def results(self, store: Store | None) -> Iterator[Result]:
        request = self.request
        if store:
            request = replace(request, saved=lambda r: store.find(r, self.weights[r.stage]))
        for result in TASKS[self.task](request):
            if request.baseline and not all(row.get("baseline") for row in result.rows):
                raise UserError(f"{self.task} does not take a baseline. Drop --baseline.")
            identity = {"weights": self.weights.get(result.stage), "data_digest": self.data}
            if task_named(self.task).kept:
                result.rows = [
                    row | {k: v for k, v in identity.items() if v} for row in result.rows
                ]
            yield replace(result, items=[]) if request.brief else result

    def source(self) -> code.Code:
        """The package, and what a script has registered for this task, model and scoring."""
        config = self.request.load(self.request.stages[0]).config
        registered = [task_named(self.task).function, *_registered_for(config)]
        registered += [QUESTIONS[name] for name in QUESTIONS if name == self.request.scoring]
        return code.testing_code() | code.outside_code(registered)

    def key(self) -> str:
        """Of the weights, the data, the method and the code. The store checks other inputs."""
        request = self.request
        task = task_named(self.task)
        files = []
        if request.run and task.whole_run:
            saved = [*map(request.run.stage_path, request.run.stages()), *request.run.snapshots()]
            files = [File.at(path, path.name) for path in saved]
        models = [request.load(stage) for stage in request.stages]
        origins = [model.origin for model in models if model.origin]
        trained_on = [(o.data_digest, o.stage, _as_saved(o.config)) for o in origins]
        asked = request.data_name(), request.scoring, request.limit, request.seed, request.baseline
        settings = sorted((key, str(value)) for key, value in request.settings.items())
        content = self.weights, self.data, trained_on, self.source()
        return digest_of(files, self.task, content, asked, settings, request.brief)[:24]


def _parts(task: str, request: Request, store: Store | None) -> Iterator[_Part]:
    traits = task_named(task)
    data = None
    with suppress(UserError):  # the task itself will say what is wrong, in its own order
        data = content_digest(_data_names(task, request)) if traits.kept else None
    request = replace(request, load=lru_cache(2)(request.load))
    if store and data and (path := own_path(request.data)):
        request = replace(request, name=store.name_for(path, data))
    for stages in [request.stages] if traits.together else [[stage] for stage in request.stages]:
        weights = {}
        for stage in stages if request.learner is None else ():
            trained = request.load(stage)
            weights[stage] = weights_digest(trained)
            if traits.needs_transformer:
                trained.transformer(task)
            if traits.needs_real_order and trained.config.data.transform:
                raise UserError(f"{task} needs words in their real order, not a data.transform.")
            if trained.origin:
                code.notice_other_code(
                    trained.origin.code, "scoring", _registered_for(trained.config)
                )
        yield _Part(task, replace(request, stages=stages), weights, data)


def _registered_for(config: Config) -> list[Any]:
    """What a run chose by name, and what its tests therefore use too."""
    chosen = MODELS.get(config.model.kind), TRANSFORMS.get(config.data.transform or "")
    return [part for part in chosen if part]


def _as_saved(config: Config) -> Config:
    """A recipe's 0 is read back from a checkpoint as 0.0."""
    return override(Config(), flatten(config))


def _data_names(task: str, request: Request) -> list[str]:
    """All that the task reads, besides the run: --data, and any option that names a file."""
    named = [str(value) for key, value in request.settings.items() if key != "text"]
    files = [name for name in named if name in TERMS or ("." in name and _is_file(name))]
    return [name for name in (request.data or task_named(task).data, *files) if name]


def _is_file(name: str) -> bool:
    return len(name) < 250 and Path(name).expanduser().is_file()


def say_what_was_reused(task: str, outcome: Outcome) -> None:
    if outcome.reused:
        stages = ", ".join(str(stage) for stage in outcome.reused if stage is not None)
        where = f" (stage {stages})" if stages else ""
        notice(
            f"Saved {task} results were reused{where}, since the weights, data and method are the "
            "same. To compute them anew, add --again."
        )
