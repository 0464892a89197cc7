"""A study's page: its answer, every seed as a point, the differences by part, and curves by age."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from babylm.report.chart import Chart, look, printable
from babylm.report.groups import Group, place_stages
from babylm.report.page import task_sections, write_page
from babylm.report.tables import html_table
from babylm.runs.folder import Run
from babylm.runs.results import Row, format_value, method_of

_Rows = Sequence[Mapping[str, Any]]
_MOST_PARTS = 80


def write_study(
    folder: Path,
    runs: dict[str, list[Run]],  # by condition, the reference first
    results: list[Row],
    comparison: _Rows,
    final: _Rows,  # the comparison at each condition's last stage
    headlines: _Rows,  # its main rows
    sentences: list[str],
) -> Path:
    groups = [
        _group(index, name, own, results) for index, (name, own) in enumerate(runs.items()) if own
    ]
    place_stages(groups)
    top = [f'<p class="{"part" if s[0] == " " else "answer"}">{escape(s)}</p>' for s in sentences]
    charts = list(_charts(list(runs), results, final, headlines))
    table = Chart("comparison", "Every comparison", "", [], html=_table(comparison))
    sections = [("Differences", [*charts, table], list[str]()), *task_sections(groups)]
    return write_page(
        folder / "report.html", f"Study: {folder.resolve().name}", top, sections, groups
    )


def _group(index: int, name: str, runs: list[Run], results: list[Row]) -> Group:
    """With the results that the plan asks for. A cell's folder may hold others too."""
    group = Group(index, name, runs[0].config())
    for run in runs:
        group.add_run(run)

    def key(row: Row) -> tuple:
        method = method_of({k: v for k, v in row.items() if k not in ("run", "condition", "seed")})
        return row["task"].partition("=")[0], row["stage"], *sorted(method.items())

    planned = {key(row) for row in results if row["condition"] == name}
    found = {
        task: [row for row in rows if key(row) in planned] for task, rows in group.results.items()
    }
    group.results = {task: rows for task, rows in found.items() if rows}
    return group


def _charts(
    names: list[str], results: list[Row], comparison: _Rows, headlines: _Rows
) -> Iterator[Chart]:
    for task, subset, metric in dict.fromkeys(
        (r["task"], r["subset"], r["metric"]) for r in headlines
    ):
        stages = {r["condition"]: r["stage"] for r in headlines if r["task"] == task}

        def wanted(rows: _Rows) -> _Rows:
            ours = (r for r in rows if (r["task"], r["metric"]) == (task, metric))  # noqa: B023
            return [r for r in ours if r["stage"] == stages.get(r["condition"])]  # noqa: B023

        scale, unit = (100, f"{metric} (%)") if metric.endswith("accuracy") else (1, metric)
        stem, title = task.partition("=")[0], task + ("" if subset == "all" else f", {subset}")
        seeds = [r for r in wanted(results) if r["subset"] == subset and r["value"] is not None]
        caption = "A point is a seed, and a grey line joins one seed's runs. A bar is the mean."
        panel = (title, partial(_draw_seeds, names, seeds, scale, unit))
        yield Chart(f"{stem}-seeds", f"{title}: {metric} of every seed", caption, [panel])

        parts = [r for r in wanted(comparison) if r["difference"] is not None]
        subsets = sorted(dict.fromkeys(r["subset"] for r in parts), key=lambda s: s != "all")[
            :_MOST_PARTS
        ]
        if subset == "all" and subsets:
            caption = (
                f"Each condition less {names[0]}, with its 95% t interval over seeds. A "
                "marker is filled "
                "where the difference holds after Holm's correction, which the intervals "
                "do not have."
            )
            panel = (title, partial(_draw_differences, names, subsets, parts, scale))
            shape = 0.25 + 0.035 * len(subsets) * (1 + len(names) / 4)
            yield Chart(
                f"{stem}-differences",
                f"{title}: differences in {metric}",
                caption,
                [panel],
                shape=shape,
            )


def _draw_seeds(names: list[str], rows: _Rows, scale: int, unit: str, axes: Axes) -> None:
    seeds = sorted({row["seed"] for row in rows})
    values = np.full((len(seeds), len(names)), np.nan)
    for row in rows:
        values[seeds.index(row["seed"]), names.index(row["condition"])] = scale * row["value"]
    places = np.arange(len(names)) + np.linspace(-0.08, 0.08, len(seeds))[:, None]
    axes.add_collection(
        LineCollection(np.dstack([places, values]).tolist(), colors="#cccccc", linewidths=0.6)
    )
    for index, name in enumerate(names):
        there = np.isfinite(values[:, index])
        if there.any():
            x, y = places[there, index], values[there, index]
            [line] = axes.plot(
                x, y, linestyle="none", markersize=4, label=f"_{name}", **look(index)
            )
            line._names = [f"seed {seed}" for seed in np.array(seeds)[there]]  # type: ignore[attr-defined]
            axes.plot([index], [y.mean()], "_k", markersize=22, label=f"_mean of {name}")
    axes.set_xticks(range(len(names)), map(printable, names), rotation=30 if len(names) > 3 else 0)
    axes.set(ylabel=unit, xlim=(-0.5, len(names) - 0.5))
    if scale == 100:
        low, high = axes.get_ylim()
        axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= min(high, 100)])


def _draw_differences(
    names: list[str], subsets: list[str], rows: _Rows, scale: int, axes: Axes
) -> None:
    for index, name in enumerate(names):
        own = [row for row in rows if row["condition"] == name and row["subset"] in subsets]
        if own:
            y = np.array([subsets.index(row["subset"]) for row in own]) + 0.6 * (
                index / len(names) - 0.5
            )
            x, low, high = (
                scale
                * np.array([row["difference"] if row[key] is None else row[key] for row in own])
                for key in ("difference", "low", "high")
            )
            style = look(index, linestyle="none", markersize=4)
            axes.errorbar(
                x, y, xerr=[x - low, high - x], mfc="white", elinewidth=0.9, label=name, **style
            )
            found = np.array([row["p_holm"] is not None and row["p_holm"] < 0.05 for row in own])
            axes.plot(x[found], y[found], label=f"_{name}, found", zorder=3, **style)
    axes.axvline(0, color="#999999", linewidth=0.8)
    spaced = [printable(subset).replace("_", " ") for subset in subsets]
    short = [s if len(s) < 34 else f"{s[:13]}…{s[-19:]}" for s in spaced]
    axes.set_yticks(range(len(subsets)), short, fontsize=6.5)
    label = f"difference from {printable(names[0])}{' (points)' * (scale == 100)}"
    axes.set(xlabel=label, ylim=(len(subsets) - 0.5, -0.5))
    if scale == 100:  # so that no difference looks like none
        left, right = axes.get_xlim()
        axes.set_xlim(min(left, -1), max(right, 1))


def _table(comparison: _Rows) -> str:
    def cell(row: Mapping[str, Any], column: str) -> Any:
        if column in ("p", "p_holm"):
            return "-" if row[column] is None else f"{row[column]:.2g}"
        numeric = column in ("mean", "sd", "difference", "low", "high")
        return format_value(row["metric"], row[column]) if numeric else row[column]

    columns = list(comparison[0]) if comparison else []
    table = html_table(columns, ([cell(row, column) for column in columns] for row in comparison))
    return f"<details><summary>As in comparison.csv</summary>{table}</details>"
