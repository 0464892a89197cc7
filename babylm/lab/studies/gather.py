"""Gathering a study's results from its cells' own CSV files, and writing its tables and report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch

from babylm.evaluation.request import Request, own_path
from babylm.evaluation.statistics import spearman
from babylm.evaluation.tasks import TASKS, can_reuse, flags_digest, task_named, todays_sources
from babylm.files import atomic_write, write_text
from babylm.lab.over_steps import SUFFIX, SUMMARIES
from babylm.lab.studies import answer as say
from babylm.lab.studies import confounds
from babylm.lab.studies.cell import as_planned, is_emptied, is_trained, run_of
from babylm.lab.studies.compare import Comparison, Effect, compare, effects, t_margin
from babylm.lab.studies.plan import Cell, Plan, as_number, is_numeric, label_of, task_names
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.results import (
    BASELINES_FOLDER,
    Row,
    detail_path,
    method_of,
    read_rows,
    rows_for_request,
)
from babylm.runs.trained import weights_name
from babylm.tables import csv_text, read_csv, to_csv

CellRows = dict[Cell, dict[str, list[Row]]]  # for each cell, by the plan's tasks that it has taken


@dataclass(frozen=True)
class Answer:
    comparison: list[Comparison]
    table: list[list[str]]  # with its header
    sentence: str
    notes: list[str]  # what a reader of the table should know
    missing: dict[Cell, str]  # and why
    unwritten: OSError | UserError | None = None  # why there is no report


def gather_study(plan: Plan, failures: dict[Cell, str]) -> Answer:
    gathered, names, conditions = gather_rows(plan), task_names(plan), list(plan.conditions)
    missing = {
        cell: failures.get(cell) or _why_missing(plan, cell)
        for cell, by_task in gathered.items()
        if len(by_task) < len(plan.tasks) or cell in failures
    }
    results: list[Row] = []
    compared: list[Row] = []
    facts = _facts(plan, gathered)
    for cell, by_task in gathered.items():
        place = place_of(plan, cell)  # It comes first, and takes the place of a task's own `seed`.
        # A cell that has only its results left was made as the other seeds of its condition were.
        known = facts.get(cell) or next((facts[c] for c in facts if c[0] == cell.condition), None)
        for task, rows in by_task.items():
            for row in rows:
                results.append(place | row | place)
                if "step" in row and row["metric"] not in SUMMARIES:
                    continue  # Conditions take different steps, so only the summaries compare.
                basis = confounds.basis_of(row, known, bool(plan.stage)) if known else ()
                compared.append(row | place | {"task": names[task], "basis": basis})

    at_the_end = [row for row in compared if row["stage"] == plan.stages(row["condition"])[-1]]
    levels = {name: values for name in conditions if (values := plan.levels(name))}
    final = compare(at_the_end, conditions, by_stage=False)
    trends = effects(at_the_end, plan.vary, levels, by_stage=False)
    shown = say.answer_rows(final, trends)
    table = _with_final(compare(compared, conditions), final) if plan.stage == "all" else final
    _write_table(plan.folder / "results.csv", to_csv(results), missing)
    _write_table(plan.folder / "comparison.csv", to_csv(table), missing)
    if plan.vary:
        every = (
            _with_final(effects(compared, plan.vary, levels), trends)
            if plan.stage == "all"
            else trends
        )
        text = csv_text([Effect.__annotations__, *(effect.values() for effect in every)])
        _write_table(plan.folder / "effects.csv", text, missing)
    if not missing or not (plan.folder / "items.csv").exists():
        write_items(plan, gathered, names)

    notes = [f"{cell} is missing: {cause}" for cell, cause in missing.items()]
    notes += _floors(plan, gathered, final) or say.advice(shown)
    notes += say.why_blank(shown)
    notes += _versions_of_the_code(at_the_end) + say.without_a_trend(plan.vary)
    notes += say.never_acquired(compared) + confounds.not_compared(compared, conditions[0])
    notes += _word_ages(plan, gathered) + say.thin_parts(at_the_end)
    notes += [*confounds.same_weights(plan, facts), *confounds.what_else_differs(plan, facts)]
    answer = Answer(table, say.answer_table(shown), say.main_sentence(shown), notes, missing)
    try:
        _write_report(plan, answer, compared, at_the_end, final)
    except (UserError, OSError) as error:
        return replace(answer, unwritten=error)
    return answer


def _with_final(by_stage: list, final: list) -> list:
    """The last stage's rows are the answer's, in which each meets the reference's last stage."""

    def place(row: Row) -> tuple:
        name = row.get("condition") or row["effect"]
        return name, row["task"], row["subset"], row["metric"], row["stage"]

    at_the_end = {place(row): row for row in final}
    return [at_the_end.get(place(row), row) for row in by_stage]


def _facts(plan: Plan, gathered: CellRows) -> dict[Cell, confounds.Facts]:
    facts = {}
    for cell, by_task in gathered.items():
        rows = [row for own in by_task.values() for row in own]
        with suppress(UserError, OSError, KeyError, ValueError, IndexError):  # Its files are gone.
            facts[cell] = confounds.facts_of(
                run_of(plan, cell), plan.stages(cell.condition)[-1], rows
            )
    return facts


def _write_table(path: Path, text: str, missing: dict[Cell, str]) -> None:
    """While cells are missing, a table that an earlier command finished is not made smaller."""
    if missing and path.exists() and path.read_bytes().count(b"\n") > text.count("\n"):
        notice(f"{path} is left as it was, since it has more than the cells that are done give.")
    else:
        write_text(path, text)


def _write_report(
    plan: Plan,
    answer: Answer,
    compared: list[Row],
    at_the_end: list[Row],
    final: list[Comparison],
) -> None:
    try:
        from babylm.report.study_page import StudyPage, write_study
    except UserError as error:  # It needs matplotlib, which a study can do without.
        notice(f"No report was written. {error}")
        return
    runs: dict[str, list] = {name: [] for name in plan.conditions}
    for cell in dict.fromkeys(Cell(row["condition"], row["seed"]) for row in compared):
        if run_of(plan, cell).exists():
            runs[cell.condition].append(run_of(plan, cell))
    factors = {
        key: [as_number(v) if is_numeric(values) else label_of(key, v, values) for v in values]
        for key, values in plan.vary.items()
    }
    page = StudyPage(
        runs=runs,
        results=compared,
        final_results=at_the_end,
        comparison=answer.comparison,
        final=final,
        headlines=say.headline_rows(final),
        answer=answer.table,
        sentence=answer.sentence,
        notes=answer.notes,
        factors=factors,
        in_grid=[name for name in plan.conditions if plan.levels(name)],
        t_margin=t_margin,
    )
    notice(f"Report: {write_study(plan.folder, page)}")


def _why_missing(plan: Plan, cell: Cell) -> str:
    failed = plan.log_path(cell, ".failed")
    return (
        failed.read_text(encoding="utf-8")
        if failed.exists()
        else "it has not been run in full, or not on its tests as they are now."
    )


def _versions_of_the_code(rows: list[Row]) -> list[str]:
    """Only a cell that can no longer be scored, or --gather, leaves rows of other code."""
    tasks = {row["task"] for row in rows}
    mixed = [t for t in sorted(tasks) if len({r.get("code") for r in rows if r["task"] == t}) > 1]
    return [
        f"Warning: the cells' {t} results are from several versions of the code." for t in mixed
    ]


def _floors(plan: Plan, gathered: CellRows, final: list[Comparison]) -> list[str]:
    """For each task on which the reference does no better than guessing or counting, a sentence."""
    cell, said = plan.cells()[0], []
    for task, name in task_names(plan).items():
        kind, overall = task.partition("=")[0], {"subset": "all", "metric": "accuracy"}
        chance = task_named(kind).chance if kind in TASKS else None
        own = [row for row in gathered[cell].get(task, []) if overall.items() <= row.items()]
        if chance is None or not own:
            continue
        stated = (
            r for r in gathered[cell][task] if (r["subset"], r["metric"]) == ("all", "chance")
        )
        chance = next((row["value"] for row in stated), chance)
        same = ("subset", "metric", "stage", "data_digest", "limit", "options")
        ngrams = {
            row["baseline"]: row["value"]
            for row in read_rows(run_of(plan, cell).results / BASELINES_FOLDER, kind)
            if all(row.get(key) == own[-1].get(key) for key in same)
        }
        wanted = overall | {"condition": cell.condition, "task": name}
        [summary] = (row for row in final if wanted.items() <= row.items())
        said.append(say.no_better_than(summary, own[-1]["n"], chance, ngrams))
    return [sentence for sentence in said if sentence]


def _word_ages(plan: Plan, gathered: CellRows) -> list[str]:
    """For `acquisition`: words.csv has each word's mean age, and how well do seeds agree?"""
    ages: dict[str, list[dict[str, Row]]] = defaultdict(list)  # by condition, seed and word
    for cell, by_task in gathered.items():
        for rows in (rows for rows in by_task.values() if rows[0]["task"] == "acquisition"):
            for file in item_files(plan, cell, rows).values():
                ages[cell.condition].append({item["word"]: item for item in read_csv(file)})
    table, sentences = [], []
    for name, seeds in ages.items():
        words = [word for word in seeds[0] if all(word in seed for seed in seeds)]
        steps = np.array([[float(seed[w]["model_log10_step"]) for w in words] for seed in seeds])
        for word, column in zip(words, steps.T, strict=True):
            row: Row = {"condition": name, "word": word}
            row["child_months"] = float(seeds[0][word]["child_months"])
            row["model_log10_step"] = column.mean()
            row["sd"] = column.std(ddof=1) if len(seeds) > 1 else None
            table.append(row | {"seeds": len(seeds)})
        if len(seeds) > 1 and len(words) > 2:
            agreement = [spearman(a, b) for a, b in combinations(steps, 2)]
            sentences.append(
                f"acquisition: two seeds of {name} agree on the order of {len(words)} words at a "
                f"Spearman correlation of {np.mean(agreement):.2f} ({min(agreement):.2f} to "
                f"{max(agreement):.2f}). Each word's mean age is in words.csv."
            )
    if table:
        write_text(plan.folder / "words.csv", to_csv(table))
    return sentences


_ITEM_KEYS = (("paradigm", "pair"), ("subset", "item"), ("word",))


def request_of(plan: Plan, cell: Cell, task: str) -> Request:
    kind, stages = task.partition("=")[0], plan.stages(cell.condition)
    if kind.removesuffix(SUFFIX) in TASKS and task_named(kind).last_stage_only:
        stages = stages[-1:]
    return as_planned(plan, task, Request.of_run(run_of(plan, cell), stages, torch.device("cpu")))


def saved_rows(plan: Plan, cell: Cell, task: str) -> list[Row]:
    """The rows of every stage that the plan tests, or none."""
    kind, request = task.partition("=")[0], request_of(plan, cell, task)
    rows, flags = read_rows(run_of(plan, cell).results, kind), flags_digest(kind, request)
    by_stage = [rows_for_request(rows, flags, stage) for stage in request.stages]
    return [row for own in by_stage for row in own] if all(by_stage) else []


def gather_rows(plan: Plan) -> CellRows:
    """Rows count if they are from the cell's own weights, and from one version of the test."""
    weights = {cell: _weights_by_stage(plan, cell) for cell in plan.cells()}
    gathered: CellRows = {cell: {} for cell in plan.cells()}
    for task in plan.tasks:
        found = {cell: rows for cell in plan.cells() if (rows := saved_rows(plan, cell, task))}
        versions = [rows[0].get("data_digest") for rows in found.values()]
        request = request_of(plan, plan.cells()[0], task)
        if len(set(versions)) > 1 or own_path(request.data):  # Its file may have been edited.
            today = todays_sources(task.partition("=")[0], request)["data_digest"]
            is_known = today and own_path(request.data) and all(versions)
            versions = [today] if is_known else sorted(versions, key=lambda v: v != today)
        for cell, rows in found.items():
            is_its_own = all(
                weights[cell].get(r["stage"]) in (None, r.get("weights")) for r in rows
            )
            if is_its_own and rows[0].get("data_digest") == versions[0]:
                gathered[cell][task] = rows
    return gathered


def tasks_to_do(plan: Plan) -> dict[Cell, list[str]]:
    """A cell whose checkpoints were deleted to save room keeps the rows that it has."""
    first = plan.cells()[0]
    today = {t: todays_sources(t.partition("=")[0], request_of(plan, first, t)) for t in plan.tasks}

    def is_done(cell: Cell, task: str, rows: list[Row]) -> bool:
        if not rows or is_emptied(plan, cell):
            return bool(rows)
        kind, folder = task.partition("=")[0], run_of(plan, cell).results
        return is_trained(plan, cell) and can_reuse(kind, rows, today[task], folder)

    to_do = {
        cell: [task for task in plan.tasks if not is_done(cell, task, by_task.get(task, []))]
        for cell, by_task in gather_rows(plan).items()
    }
    return {cell: tasks for cell, tasks in to_do.items() if tasks}


def _weights_by_stage(plan: Plan, cell: Cell) -> dict[int, str]:
    names = {}
    for stage in plan.stages(cell.condition):
        with suppress(UserError):  # Its checkpoint may have been deleted.
            names[stage] = weights_name(Checkpoint.load(run_of(plan, cell).stage_path(stage)))
    return names


def place_of(plan: Plan, cell: Cell) -> dict[str, Any]:
    """The columns that say which cell a row is from."""
    place: dict[str, Any] = {"condition": cell.condition, "seed": cell.seed}
    for key in plan.vary:
        value = plan.checked[cell.condition]["settings"].get(
            key, plan.conditions[cell.condition].get(key)
        )
        is_a_number = is_numeric([value, *plan.vary[key]])
        place[key] = as_number(value) if is_a_number else label_of(key, value, plan.vary[key])
    return place


def item_files(plan: Plan, cell: Cell, rows: Sequence[Row]) -> dict[int, Path]:
    """By stage, for one task."""
    folder = run_of(plan, cell).results
    paths = {
        row["stage"]: detail_path(folder, row["task"], row["stage"], method_of(row))
        for row in rows
        if row["subset"] == "all"
    }
    files = {stage: path.with_suffix(".csv") for stage, path in paths.items()}
    return {stage: file for stage, file in files.items() if file.exists()}


def write_items(plan: Plan, gathered: CellRows, names: Mapping[str, str]) -> None:
    """items.csv: a row for each item that each cell was tested on. It is written cell by cell."""
    path = plan.folder / "items.csv"
    files = [
        (place_of(plan, cell) | {"task": names[task], "stage": stage}, file)
        for cell, own in gathered.items()
        for task, rows in own.items()
        for stage, file in item_files(plan, cell, rows).items()
    ]
    if not files:
        return
    first_of_task = {place["task"]: (place, file) for place, file in reversed(files)}
    columns = dict.fromkeys(
        column for pair in first_of_task.values() for row in _items(*pair) for column in row
    )
    with atomic_write(path) as stream:
        stream.write(csv_text([columns]).encode())
        for place, file in files:
            stream.write(csv_text(map(row.get, columns) for row in _items(place, file)).encode())


def _items(place: dict[str, Any], file: Path) -> Iterator[Row]:
    for number, item in enumerate(read_csv(file), 1):
        keys = next((keys for keys in _ITEM_KEYS if item.keys() >= set(keys)), ())
        name = [item[key] for key in keys]
        row = place | {"item_id": ":".join([place["task"], *(name or [str(number)])])}
        for key, value in item.items():
            row[f"user_{key}" if key == "item_id" else f"item_{key}" if key in place else key] = (
                _as_number(value)
            )
        yield row


def _as_number(text: str) -> str | float:
    """A negative number must not be written as the text of a formula."""
    try:
        return float(text) if text.startswith("-") else text
    except ValueError:
        return text
