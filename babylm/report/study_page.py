"""A study's page: its answer, its curves, every seed as a point, and the differences by part."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

from babylm.report import study_charts
from babylm.report.chart import Chart
from babylm.report.document import task_sections, write_page
from babylm.report.groups import Group, place_stages
from babylm.report.steps import STEP_COLUMNS
from babylm.report.study_charts import Measure, Rows
from babylm.report.tables import html_table
from babylm.runs.folder import Run
from babylm.runs.results import Row, format_value, method_of


@dataclass(frozen=True)
class StudyPage:
    runs: dict[str, list[Run]]  # by condition, the reference first
    results: list[Row]
    final_results: list[Row]  # those of each condition's last stage
    comparison: Rows
    final: Rows  # the comparison at each condition's last stage
    headlines: Rows  # its main rows
    answer: list[list[str]]  # the answer's table, with its header first
    sentence: str  # about the main outcome
    notes: list[str]
    factors: dict[str, list[Any]]  # each varied key's values, as the rows have them
    in_grid: list[str]  # the conditions that those values make
    t_margin: Callable[[int], float]


def write_study(folder: Path, page: StudyPage) -> Path:
    groups = [
        _group(index, name, runs, page)
        for index, (name, runs) in enumerate(page.runs.items())
        if runs
    ]
    place_stages(groups)
    top = [
        html_table(page.answer[0], page.answer[1:]),
        f'<p class="answer">{escape(page.sentence)}</p>',
    ]
    top += [f'<p class="note">{escape(note)}</p>' for note in page.notes]
    # With one stage and many conditions, a chart by age would only pile them on one spot.
    by_age = not page.factors or len(page.results) > len(page.final_results)
    table = Chart("comparison", "Every comparison", "", [], html=_table(page.comparison))
    sections = [
        ("Differences", [*_charts(page), table], list[str]()),
        *task_sections(groups, by_age=by_age),
    ]
    title = f"Study: {folder.resolve().name}"
    return write_page(folder / "report.html", title, top, sections, groups)


def _group(index: int, name: str, runs: list[Run], page: StudyPage) -> Group:
    """With the results that the plan asks for. A cell's folder may hold others too."""
    group = Group(index, name, runs[0].config())
    for run in runs:
        group.add_run(run)
    stages = (row["stage"] for row in page.final_results if row["condition"] == name)
    group.last_tested = max(stages, default=None)
    not_method = ("run", "condition", "seed", "basis", "never", *STEP_COLUMNS, *page.factors)

    def key(row: Row) -> tuple:
        method = method_of({k: v for k, v in row.items() if k not in not_method})
        return row["task"].partition("=")[0], row["stage"], *sorted(method.items())

    planned = {key(row) for row in page.results if row["condition"] == name}
    found = {task: [r for r in rows if key(r) in planned] for task, rows in group.results.items()}
    group.results = {task: rows for task, rows in found.items() if rows}
    return group


def _charts(page: StudyPage) -> Iterator[Chart]:
    names = list(page.runs)
    for measure in dict.fromkeys(map(Measure.of, page.headlines)):
        seeds = [
            r for r in page.final_results if Measure.of(r) == measure and r["value"] is not None
        ]
        in_grid = [row for row in seeds if row["condition"] in page.in_grid]
        if in_grid:
            yield study_charts.curve(measure, page.factors, in_grid, page.t_margin)
        if seeds:
            yield study_charts.every_seed(measure, names, seeds)
        parts = [
            row
            for row in page.final
            if (row["task"], row["metric"]) == (measure.task, measure.metric)
            and row["difference"] is not None
        ]
        if measure.subset == "all" and parts:
            yield study_charts.differences(measure, names, parts)


def _table(comparison: Rows) -> str:
    def cell(row: Mapping[str, Any], column: str) -> Any:
        if column in ("p", "p_holm"):
            return "-" if row[column] is None else f"{row[column]:.2g}"
        numeric = column in ("mean", "sd", "difference", "low", "high")
        return format_value(row["metric"], row[column]) if numeric else row[column]

    columns = list(comparison[0]) if comparison else []
    table = html_table(columns, ([cell(row, column) for column in columns] for row in comparison))
    return f"<details><summary>As in comparison.csv</summary>{table}</details>"
