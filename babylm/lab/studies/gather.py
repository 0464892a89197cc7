"""From the cells' rows to results.csv, comparison.csv, effects.csv, items.csv and report.html."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path

import numpy as np

from babylm.evaluation.statistics import spearman
from babylm.evaluation.tasks import TASKS, task_named
from babylm.files import write_text
from babylm.lab.over_steps import SUMMARIES
from babylm.lab.studies import answer as say
from babylm.lab.studies import facts as fact
from babylm.lab.studies.cell import run_of
from babylm.lab.studies.compare import Comparison, compare, t_margin
from babylm.lab.studies.effects import Effect, effects
from babylm.lab.studies.factors import as_number, is_numeric, label_of
from babylm.lab.studies.plan import Cell, Plan, task_names
from babylm.lab.studies.rows import CellRows, gather_rows, item_files, place_of, write_items
from babylm.messages import UserError, notice
from babylm.runs.results import BASELINES_FOLDER, Row, read_csv, read_rows
from babylm.spreadsheets import csv_text, to_csv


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
                if row["metric"] == "acquired_at" and row["value"] is None:
                    row = row | {"value": row["n"], "never": True}
                basis = fact.basis_of(row, known, bool(plan.stage)) if known else ()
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
    notes += _versions_of_the_code(at_the_end) + say.without_a_trend(plan.vary)
    notes += say.never_acquired(compared) + fact.not_compared(compared, conditions[0])
    notes += _word_ages(plan, gathered) + say.thin_parts(at_the_end)
    notes += [*fact.same_weights(plan, facts), *fact.what_else_differs(plan, facts)]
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


def _facts(plan: Plan, gathered: CellRows) -> dict[Cell, fact.Facts]:
    facts = {}
    for cell, by_task in gathered.items():
        rows = [row for own in by_task.values() for row in own]
        with suppress(UserError, OSError, KeyError, ValueError, IndexError):  # Its files are gone.
            facts[cell] = fact.facts_of(run_of(plan, cell), plan.stages(cell.condition)[-1], rows)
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
    return failed.read_text(encoding="utf-8") if failed.exists() else "it has not been run in full."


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
