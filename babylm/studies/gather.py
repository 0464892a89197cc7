"""From the cells' rows to results.csv, comparison.csv, effects.csv, items.csv and report.html."""

from collections import defaultdict
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, replace
from io import StringIO
from itertools import combinations
from pathlib import Path

import numpy as np
import torch

from babylm.evaluation.runner import run_task
from babylm.evaluation.statistics import spearman
from babylm.evaluation.tasks import TASKS, task_named
from babylm.files import write_text
from babylm.messages import UserError, notice
from babylm.runs.results import Row, read_csv
from babylm.runs.store import Store
from babylm.spreadsheets import csv_text, to_csv
from babylm.studies import facts as fact
from babylm.studies import sentences as say
from babylm.studies.cell import has_its_stages, requests, run_of
from babylm.studies.compare import Comparison, compare, t_margin
from babylm.studies.effects import Effect, effects
from babylm.studies.factors import as_number, is_numeric, label_of
from babylm.studies.kept import Gathered, gather_rows, item_files, place_of, write_items
from babylm.studies.plan import Cell, Plan, task_names


@dataclass(frozen=True)
class Answer:
    comparison: list[Comparison]
    sentences: list[str]
    missing: dict[Cell, str]  # and why
    unwritten: OSError | UserError | None = None  # why there is no report


def gather_study(plan: Plan, failures: dict[Cell, str]) -> Answer:
    gathered, names = gather_rows(plan), task_names(plan)
    conditions = list(plan.conditions)
    results: list[Row] = []
    compared: list[Row] = []
    facts = _facts(plan, gathered)
    for cell, by_task in gathered.rows.items():
        place = place_of(plan, cell)  # It comes first, and takes the place of a task's own `seed`.
        own = [row for rows in by_task.values() for row in rows]
        # A cell whose folder is gone was made as the other seeds of its condition were.
        known = facts.get(cell) or next((facts[c] for c in facts if c[0] == cell.condition), None)
        results += [place | row | place for row in [*gathered.others[cell], *own]]
        for task, rows in by_task.items():
            for row in rows:
                basis = fact.basis_of(row, known, bool(plan.stage)) if known else ()
                compared.append(row | place | {"task": names[task], "basis": basis})
    write_text(plan.folder / "results.csv", to_csv(results))
    is_whole = all(len(by_task) == len(plan.tasks) for by_task in gathered.rows.values())
    if is_whole or not (plan.folder / "items.csv").exists():
        write_items(plan, gathered, names)

    at_the_end = [row for row in compared if row["stage"] == plan.stages(row["condition"])[-1]]
    levels = {name: values for name in conditions if (values := plan.levels(name))}
    final = compare(at_the_end, conditions, by_stage=False)
    trends = effects(at_the_end, plan.vary, levels, by_stage=False)
    table = _by_stage(compared, final, conditions) if plan.stage == "all" else final
    _write_table(plan.folder / "comparison.csv", to_csv(table), is_whole)
    if plan.vary:
        every = effects(compared, plan.vary, levels) if plan.stage == "all" else trends
        header = list(Effect.__annotations__)
        text = csv_text([header, *(effect.values() for effect in every)])
        _write_table(plan.folder / "effects.csv", text, is_whole)

    missing = {
        cell: failures.get(cell) or _why_missing(plan, cell)
        for cell, by_task in gathered.rows.items()
        if len(by_task) < len(plan.tasks) or cell in failures
    }
    floors = _floors(plan, final, at_the_end)
    sentences = list(floors.values()) + _caveats(plan, gathered, missing)
    sentences += say.answer_sentences(final, conditions[0], plan.seeds or 0, trends, floors)
    sentences += say.without_a_trend(plan.vary)
    scored = {row["task"] for row in say.headline_rows(final)}
    for task in dict.fromkeys(row["task"] for row in at_the_end if row["task"] not in scored):
        sentences.append(f"{task}: no overall score could be computed, so none is compared.")
    sentences += fact.not_compared(compared, conditions[0])
    sentences += _word_ages(plan, gathered) + say.thin_parts(at_the_end)
    sentences += [*fact.same_weights(plan, facts), *fact.what_else_differs(plan, facts)]
    answer = Answer(table, sentences, missing)
    try:
        _write_report(plan, answer, compared, at_the_end, final, trends)
    except (UserError, OSError) as error:
        return replace(answer, unwritten=error)
    return answer


def _by_stage(rows: list[Row], final: list[Comparison], conditions: list[str]) -> list[Comparison]:
    """As in the answer, each last stage is set against the reference's last stage."""

    def place(row: Comparison) -> tuple:
        return row["condition"], row["task"], row["subset"], row["metric"], row["stage"]

    at_the_end = {place(row): row for row in final}
    return [at_the_end.get(place(row), row) for row in compare(rows, conditions)]


def _facts(plan: Plan, gathered: Gathered) -> dict[Cell, fact.Facts]:
    facts = {}
    for cell, by_task in gathered.rows.items():
        rows = [row for own in by_task.values() for row in own]
        with suppress(UserError, OSError, KeyError, ValueError, IndexError):  # Its files are gone.
            facts[cell] = fact.facts_of(run_of(plan, cell), plan.stages(cell.condition)[-1], rows)
    return facts


def _write_table(path: Path, text: str, is_whole: bool) -> None:
    """While cells are missing, a table that an earlier command finished is not made smaller."""
    if not is_whole and path.exists() and path.read_bytes().count(b"\n") > text.count("\n"):
        notice(f"{path} is left as it was, since it has more than the cells that are done give.")
    else:
        write_text(path, text)


def _write_report(
    plan: Plan,
    answer: Answer,
    compared: list[Row],
    at_the_end: list[Row],
    final: list[Comparison],
    trends: list[Effect],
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
        sentences=answer.sentences,
        factors=factors,
        in_grid=[name for name in plan.conditions if plan.levels(name)],
        thresholds=say.thresholds(final, trends),
        t_margin=t_margin,
    )
    notice(f"Report: {write_study(plan.folder, page)}")


def _why_missing(plan: Plan, cell: Cell) -> str:
    failed = plan.log_path(cell, ".failed")
    return failed.read_text(encoding="utf-8") if failed.exists() else "it has not been run in full."


def _caveats(plan: Plan, gathered: Gathered, missing: dict[Cell, str]) -> list[str]:
    lines = [f"{cell} is missing: {cause}" for cell, cause in missing.items()]
    for cause in dict.fromkeys(gathered.unchecked.values()):
        cells = [cell for cell, why in gathered.unchecked.items() if why == cause]
        lines.append(
            f"Warning: the results of {len(cells)} cells, such as {cells[0]}, are kept from the "
            f"last results.csv. They cannot be checked, since {cause}."
        )
    if outdated := fact.made_by_other_code(plan):
        lines.append(fact.other_code_warning(plan, outdated))
    return lines


def _floors(plan: Plan, final: list[Comparison], rows: list[Row]) -> dict[str, str]:
    """For each task on which the reference does no better than guessing or counting, a sentence."""
    reference, said = next(iter(plan.conditions)), {}
    for task, name in task_names(plan).items():
        kind = task.partition("=")[0]
        chance = task_named(kind).chance if kind in TASKS else None
        wanted = {"condition": reference, "task": name, "subset": "all", "metric": "accuracy"}
        own = [row for row in rows if wanted.items() <= row.items()]
        if chance is None or not own:
            continue
        [summary] = (row for row in final if wanted.items() <= row.items())
        ngrams = _ngram_scores(plan, Cell(reference, own[0]["seed"]), task)
        if sentence := say.no_better_than(summary, own[0]["n"], chance, ngrams):
            said[name] = sentence
    return said


def _ngram_scores(plan: Plan, cell: Cell, task: str) -> dict[str, float]:
    """They are saved with the cell, where the report finds them too."""
    if not has_its_stages(plan, cell):
        return {}
    request = requests(plan, cell, torch.device("cpu"))[task]
    request = replace(request, stages=request.stages[-1:], scoring=None, brief=True)
    store, scores = Store.of_baselines(run_of(plan, cell)), {}
    with suppress(UserError), redirect_stderr(StringIO()):  # The corpus may be elsewhere.
        for name in ("unigram", "trigram"):
            rows = run_task(task.partition("=")[0], replace(request, baseline=name), store).rows
            overall = {row["metric"]: row["value"] for row in rows if row["subset"] == "all"}
            scores[name] = overall["accuracy"]
    return scores


def _word_ages(plan: Plan, gathered: Gathered) -> list[str]:
    """For `acquisition`: words.csv has each word's mean age, and how well do seeds agree?"""
    ages: dict[str, list[dict[str, Row]]] = defaultdict(list)  # by condition, seed and word
    for cell, by_task in gathered.rows.items():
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
