"""From the cells' stores to results.csv, comparison.csv and report.html."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from babylm.evaluation.statistics import spearman
from babylm.files import write_text
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Row, detail_path, method_of, read_csv
from babylm.spreadsheets import to_csv
from babylm.studies.cell import finished_rows
from babylm.studies.compare import Comparison, compare
from babylm.studies.plan import Cell, Plan, task_names
from babylm.studies.sentences import answer_sentences, headline_rows, thin_parts, what_else_differs


@dataclass(frozen=True)
class Answer:
    comparison: list[Comparison]
    sentences: list[str]
    missing: dict[Cell, str]  # and why


def gather_study(plan: Plan, failures: dict[Cell, str]) -> Answer:
    rows: list[Row] = []
    facts: dict[str, list[dict[str, Any]]] = {name: [] for name in plan.conditions}
    runs: dict[str, list[Run]] = {name: [] for name in plan.conditions}
    missing, names, compared = {}, task_names(plan), []
    for cell in plan.cells():
        by_task = finished_rows(plan, cell)
        if len(by_task) < len(plan.tasks):
            missing[cell] = failures.get(cell) or _why_missing(plan, cell)
        for task, found in by_task.items():
            place = cell._asdict()  # first in the row, and in place of a task's own `seed`
            rows += [place | row | place for row in found]
            compared += [row | place | {"task": names[task]} for row in found]
        if by_task:
            facts[cell.condition].append(_facts(plan, cell, by_task))
            runs[cell.condition].append(Run(plan.folder / str(cell)))
    write_text(plan.folder / "results.csv", to_csv(rows))

    conditions = list(plan.conditions)
    at_the_end = [row for row in compared if row["stage"] == plan.stages(row["condition"])[-1]]
    final = compare(at_the_end, conditions, by_stage=False)
    table = compare(compared, conditions) if plan.stage == "all" else final
    write_text(plan.folder / "comparison.csv", to_csv(table))
    sentences = [f"{cell} is missing: {cause}" for cell, cause in missing.items()]
    sentences += answer_sentences(final, conditions[0], plan.seeds or 0) + _word_ages(plan, rows)
    sentences += thin_parts(at_the_end) + what_else_differs(facts, conditions[0])
    try:
        from babylm.report.study import write_study  # which needs matplotlib

        path = write_study(
            plan.folder, runs, compared, table, final, headline_rows(final), sentences
        )
        notice(f"Report: {path}")
    except (UserError, OSError) as error:
        notice(f"No report was written. {error}")
    return Answer(table, sentences, missing)


def _why_missing(plan: Plan, cell: Cell) -> str:
    failed = plan.log_path(cell, ".failed")
    return failed.read_text(encoding="utf-8") if failed.exists() else "it has not been run in full."


def _facts(plan: Plan, cell: Cell, by_task: dict[str, list[Row]]) -> dict[str, Any]:
    """What may differ between conditions without anyone having meant it to."""
    run, stage = Run(plan.folder / str(cell)), plan.stages(cell.condition)[-1]
    saved, meta = Checkpoint.load(run.stage_path(stage)), run.meta()
    data = saved.config.data
    return {
        "steps": saved.step,
        "words heard": sum(n for s, n in meta["words_heard"].items() if int(s) <= stage),
        "parameters": sum(tensor.numel() for tensor in saved.weights.values()),
        "tokenizer": hashlib.sha256(saved.tokenizer.json.encode()).hexdigest(),
        "scoring": "/".join(
            dict.fromkeys(rows[0].get("scoring", "-") for rows in by_task.values())
        ),
        "precision": meta["launches"][-1]["precision"],
        "the ages of its stages": repr(data.age_edges),
        "held-out text": repr(
            (meta["corpus"], data.min_items, data.train_fractions, data.test_fraction)
        ),
    }


def _word_ages(plan: Plan, rows: list[Row]) -> list[str]:
    """For `acquisition`: words.csv has each word's mean age, and how well do seeds agree?"""
    ages: dict[str, dict[int, dict[str, Row]]] = defaultdict(dict)  # by condition, seed and word
    for row in rows:
        if (row["task"], row["subset"], row["metric"]) == ("acquisition", "all", "spearman"):
            own = {key: value for key, value in row.items() if key not in ("condition", "seed")}
            folder = plan.folder / str(Cell(row["condition"], row["seed"])) / "results"
            path = detail_path(folder, "acquisition", row["stage"], method_of(own | {"seed": 0}))
            items = read_csv(path.with_suffix(".csv"))
            ages[row["condition"]][row["seed"]] = {item["word"]: item for item in items}
    table, sentences = [], []
    for name, seeds in ages.items():
        first, *others = seeds.values()
        words = [word for word in first if all(word in other for other in others)]
        steps = np.array(
            [[float(seed[word]["model_log10_step"]) for word in words] for seed in seeds.values()]
        )
        for word, column in zip(words, steps.T, strict=True):
            item = {
                "condition": name,
                "word": word,
                "child_months": float(first[word]["child_months"]),
            }
            spread = column.std(ddof=1) if others else None
            table.append(
                item | {"model_log10_step": column.mean(), "sd": spread, "seeds": len(seeds)}
            )
        if others and len(words) > 2:
            agreement = [spearman(a, b) for a, b in combinations(steps, 2)]
            sentences.append(
                f"acquisition: two seeds of {name} agree on the order of {len(words)} words at a "
                f"Spearman correlation of {np.mean(agreement):.2f} ({min(agreement):.2f} to "
                f"{max(agreement):.2f}). Each word's mean age is in words.csv."
            )
    if table:
        write_text(plan.folder / "words.csv", to_csv(table))
    return sentences
