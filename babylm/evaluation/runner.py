"""Running a task: its rows get the names of their weights, data and code, and are then saved.

Saved rows are used again if their weights, data, flags and code are all today's.
"""

import hashlib
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from babylm.data.corpus import FORMATS
from babylm.data.downloads import TERMS
from babylm.data.swaps import CORRUPTIONS
from babylm.data.transforms import TRANSFORMS
from babylm.evaluation.inputs import content_digest, own_path
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import QUESTIONS
from babylm.evaluation.tasks import task_named
from babylm.messages import UserError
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
    """With a `folder`, each result is saved there as it comes. With `reuse`, it is read too."""
    task = task_named(name)
    require_count("limit", request.limit, 1)
    asked, request = request, replace(request, load=lru_cache(2)(request.load))
    if task.last_stage_only:
        request.stages = request.stages[-1:]
    weights, marks = _check_models(name, request)
    if not task.kept:
        found = task(request)
        results = [replace(r, rows=[row | marks[r.stage] for row in r.rows]) for r in found]
        return Outcome([row for result in results for row in result.rows], results)

    usual, today = flags_digest(name, request), todays_sources(name, request)
    flags = {stage: usual + "e" if marks[stage] else usual for stage in request.stages}
    today_by_stage = {stage: today | {"weights": weights[stage]} for stage in request.stages}
    earlier = read_rows(folder, name) if folder else []
    request.name = _name_for_data(request, earlier, usual, today["data_digest"])
    rows: dict[int | None, list[Row]] = {stage: [] for stage in request.stages}
    outcome = Outcome()
    if folder and reuse:
        request.saved = partial(_saved_rows, earlier, today_by_stage)
        for stage in request.stages:
            found_rows = rows_for_request(earlier, flags[stage], stage)
            if can_reuse(name, found_rows, today_by_stage[stage], folder):
                rows[stage] = found_rows
                outcome.reused.append(stage)
        request.stages = [stage for stage in request.stages if stage not in outcome.reused]

    def save(write: Any, *what: Any) -> None:
        """Hours of evaluation should not end unprinted because a file could not be written."""
        try:
            if folder:
                write(folder, *what)
        except (OSError, UserError) as error:
            outcome.unsaved = error

    for result in task(request) if request.stages else []:
        if request.baseline and not all(row.get("baseline") for row in result.rows):
            raise UserError(f"{name} does not take a baseline. Drop --baseline.")
        stage = result.stage
        result.method |= marks[stage]
        named = marks[stage] | today_by_stage.get(stage, today)
        rows[stage] = [*rows.get(stage, []), *(tidy(row | named) for row in result.rows)]
        if not task.in_parts:
            rows[stage] = with_request(rows[stage], flags.get(stage, usual))
        outcome.results.append(result)
        if not request.brief:
            save(save_details, result)
        save(save_rows, name, rows[stage])
    if task.in_parts:  # Only now are a stage's rows all there.
        for stage in request.stages:
            rows[stage] = with_request(rows[stage], flags[stage])
            save(save_rows, name, rows[stage])
    asked.text = request.text  # The caller's next task then need not load it again.
    outcome.rows = [row for own in rows.values() for row in own]
    return outcome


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


def _saved_rows(earlier: list[Row], today: Mapping[Any, Provenance], result: Result) -> list[Row]:
    """For a task that keeps parts of a stage, as GLUE does."""
    wanted = result.stage, method_of(result.method)
    rows = (row for row in earlier if (row["stage"], method_of(row)) == wanted)
    return [row for row in rows if _is_from(row, today[result.stage])]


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
