"""Every task runs through here, which ties results to their weights and data, and keeps them."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from babylm.data.downloads import TERMS
from babylm.evaluation.inputs import _content_digest, _own_path
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import TASKS, _traits
from babylm.files import File, _digest_of, _source_files
from babylm.messages import UserError, notice, suggest
from babylm.runs.results import Result, Row
from babylm.runs.store import Store, _weights_digest
from babylm.settings import _require_count


@dataclass
class _Outcome:
    rows: list[Row] = field(default_factory=list)
    reused: list[int | None] = field(default_factory=list)  # stages
    unsaved: OSError | UserError | None = None  # why the store did not take them


def _require_task(task: str, *others: str) -> None:
    if task not in (*TASKS, *others):
        raise UserError(f"There is no task {task!r}. {suggest(task, [*TASKS, *others])}")


def _run(task: str, request: Request, store: Store | None = None, again: bool = False) -> _Outcome:
    """A stage at a time, each saved as it ends. One that the store has is not computed again."""
    _require_task(task)
    _require_count("limit", request.limit, 1)
    traits, outcome = _traits(task), _Outcome()
    store = store if traits.kept else None
    data = None
    with suppress(UserError):  # the task itself will say what is wrong, in its own order
        data = _content_digest(_data_names(task, request)) if traits.kept else None
    request = replace(request, load=lru_cache(2)(request.load))
    if store and (path := _own_path(request.data)):
        request = replace(request, name=store._name_for(path, data))

    for stages in [request.stages] if traits.together else [[stage] for stage in request.stages]:
        weights = {s: _weights_digest(request.load(s)) for s in stages if request.learner is None}
        part = replace(request, stages=stages)
        key = _key(task, part, weights, data) if store else ""
        if store and not again:
            if (rows := store._recall(key)) is not None:
                outcome.rows += rows
                outcome.reused += stages
                continue
            part = replace(part, saved=lambda r, known=weights: store._find(r, known[r.stage]))  # type: ignore[misc]
        results = []
        for result in _results(task, part, weights, data):
            outcome.rows += result.rows
            results.append(result)
            outcome.unsaved = outcome.unsaved or (store._try(store.save, result) if store else None)
        if store and not outcome.unsaved:
            outcome.unsaved = store._try(store._remember, key, results)
    return outcome


def _results(task: str, request: Request, weights: dict, data: str | None) -> Iterator[Result]:
    for result in TASKS[task](request):
        if request.baseline and not all(row.get("baseline") for row in result.rows):
            raise UserError(f"{task} does not take a baseline. Drop --baseline.")
        identity = {"weights": weights.get(result.stage), "data_digest": data}
        if _traits(task).kept:
            result.rows = [row | {k: v for k, v in identity.items() if v} for row in result.rows]
        yield result


def _data_names(task: str, request: Request) -> list[str]:
    """All that the task reads, besides the run: --data, and any option that names a file."""
    named = [str(value) for key, value in request.settings.items() if key != "text"]
    files = [name for name in named if name in TERMS or ("." in name and _is_file(name))]
    return [name for name in (request.data or _traits(task).data, *files) if name]


def _is_file(name: str) -> bool:
    return len(name) < 250 and Path(name).expanduser().is_file()


def _key(task: str, request: Request, weights: dict, data: str | None) -> str:
    """All that a result depends on, the code included, so that an edited task is run again."""
    origins = [request.load(stage).origin for stage in request.stages]
    files = _source_files("evaluation", "model", "data", "runs")
    source = Path(
        inspect.getsourcefile(inspect.unwrap(getattr(TASKS[task], "func", TASKS[task]))) or ""
    )
    files += [File.at(source, source.name)] if source.is_file() else []
    if request.run and _traits(task).whole_run:
        saved = [*map(request.run.stage_path, request.run.stages()), *request.run.snapshots()]
        files += [File.at(path, path.name) for path in saved]
    asked = request.data_name(), request.scoring, request.limit, request.seed, request.baseline
    settings = sorted((key, str(value)) for key, value in request.settings.items())
    extras = _traits(task).also_reads(request)
    return _digest_of(files, task, weights, data, origins, asked, settings, extras)[:24]


def _say_what_was_reused(task: str, outcome: _Outcome) -> None:
    if outcome.reused:
        stages = ", ".join(str(stage) for stage in outcome.reused if stage is not None)
        where = f" (stage {stages})" if stages else ""
        notice(
            f"Saved {task} results were reused{where}, since the weights, data and method are the "
            "same. To compute them anew, add --again."
        )
