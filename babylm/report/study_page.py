"""A study's page: its answer, its curves, every seed as a point, and the differences by part."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from itertools import product
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import ScaledTranslation

from babylm.report.chart import Chart, html_table, look, printable
from babylm.report.groups import Group, place_stages
from babylm.report.learning import STEP_COLUMNS
from babylm.report.page import task_sections, write_page
from babylm.runs.folder import Run
from babylm.runs.results import Row, format_value, is_share, method_of

Rows = Sequence[Mapping[str, Any]]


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
            yield curve(measure, page.factors, in_grid, page.t_margin)
        if seeds:
            yield every_seed(measure, names, seeds)
        parts = [
            row
            for row in page.final
            if (row["task"], row["metric"]) == (measure.task, measure.metric)
            and row["difference"] is not None
        ]
        if measure.subset == "all" and parts:
            yield differences(measure, names, parts)


def _table(comparison: Rows) -> str:
    def cell(row: Mapping[str, Any], column: str) -> Any:
        if column in ("p", "p_holm"):
            return "-" if row[column] is None else f"{row[column]:.2g}"
        numeric = column in ("mean", "sd", "difference", "low", "high")
        return format_value(row["metric"], row[column]) if numeric else row[column]

    columns = list(comparison[0]) if comparison else []
    table = html_table(columns, ([cell(row, column) for column in columns] for row in comparison))
    return f"<details><summary>As in comparison.csv</summary>{table}</details>"


# A study's figures. Each is first a list of points, from which it is drawn and its CSV written.

_MOST_PARTS = 80


class Measure(NamedTuple):
    task: str
    subset: str
    metric: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Measure":
        return cls(row["task"], row["subset"], row["metric"])

    @property
    def scale(self) -> int:
        return 100 if is_share(self.metric) else 1

    @property
    def unit(self) -> str:
        units = {"effect": "effect (nats)"}
        return f"{self.metric} (%)" if self.scale == 100 else units.get(self.metric, self.metric)

    @property
    def title(self) -> str:
        kind, _, data = self.task.partition("=")
        task = f"{kind}, {PurePath(data).stem}" if data else kind
        return task if self.subset == "all" else f"{task}, {self.subset}"

    def file(self, figure: str) -> str:
        metric = "" if self.metric in ("accuracy", "share") else f"-{self.metric}"
        return re.sub(r"[^\w]+", "-", f"{self.title}{metric}-{figure}")


def curve(
    measure: Measure,
    factors: Mapping[str, list[Any]],
    rows: Rows,
    t_margin: Callable[[int], float],
) -> Chart:
    """The first numeric key lies along x. The other keys' values each get a line."""
    numeric = [key for key, values in factors.items() if not isinstance(values[0], str)]
    along = (numeric or list(factors))[0]
    others = [key for key in factors if key != along]
    xs = sorted(factors[along]) if numeric else factors[along]
    points: list[Row] = []
    for levels, x in product(product(*(factors[key] for key in others)), xs):
        wanted = dict(zip(others, levels, strict=True))
        own = [
            r for r in rows if all(str(r[k]) == str(v) for k, v in (wanted | {along: x}).items())
        ]
        series = ", ".join(f"{key}={value}" for key, value in wanted.items())
        values = np.array([measure.scale * row["value"] for row in own])
        for row, value in zip(own, values.tolist(), strict=True):
            points.append({"series": series, "x": x, "y": value, "name": f"seed {row['seed']}"})
        if own:
            mean: Row = {"series": series, "x": x, "y": float(values.mean()), "name": "mean"}
            if len(own) > 1:
                margin = t_margin(len(own)) * float(values.std(ddof=1))
                ends = np.array([mean["y"] - margin, mean["y"] + margin])
                ends = ends.clip(0, 100) if measure.scale == 100 else ends  # as a share must be
                mean |= {"low": float(ends[0]), "high": float(ends[1])}
            points.append(mean)
    caption = (
        "A small point is a seed. A line joins the means, and the whiskers are their 95% t "
        "intervals over seeds."
    )
    panel = (measure.title, partial(_draw_curve, measure, along, xs, points))
    title = f"{measure.title}: {measure.metric} by {along}"
    return Chart(measure.file("curve"), title, caption, [panel], points=points)


def _draw_curve(measure: Measure, along: str, xs: list[Any], points: Rows, axes: Axes) -> None:
    are_names = isinstance(xs[0], str)
    place = {x: index if are_names else x for index, x in enumerate(xs)}
    for index, series in enumerate(dict.fromkeys(point["series"] for point in points)):
        own = [point for point in points if point["series"] == series]
        seeds = [point for point in own if point["name"] != "mean"]
        style = look(index, linestyle="none", markersize=3, alpha=0.5, markeredgewidth=0)
        # The seeds stand a little to the right of their mean, so that its whiskers hide none.
        [dots] = axes.plot([place[p["x"]] for p in seeds], [p["y"] for p in seeds], **style)
        aside = ScaledTranslation((4 + 3 * index) / 72, 0, axes.figure.dpi_scale_trans)
        dots.set_transform(axes.transData + aside)
        means = [point for point in own if point["name"] == "mean"]
        y, low, high = (np.array([p.get(k, p["y"]) for p in means]) for k in ("y", "low", "high"))
        style = look(index, markersize=4.5, linewidth=1.3, elinewidth=0.8, capsize=2)
        spans = np.abs([y - low, high - y])
        axes.errorbar([place[p["x"]] for p in means], y, spans, label=series or None, **style)
    positive = [] if are_names else [x for x in xs if x > 0]
    if len(xs) > 2 and positive and max(positive) >= 10 * min(positive):
        # The scale is logarithmic above the smallest value, and has room for 0 below it.
        if len(positive) < len(xs):
            axes.set_xscale("symlog", linthresh=min(positive), linscale=0.6)
        else:
            axes.set_xscale("log")
        axes.minorticks_off()
    labels = [printable(x) if are_names else f"{x:,.10g}" for x in xs]
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 36 else {}
    axes.set_xticks(list(place.values()), labels, **slanted)
    axes.set(xlabel=along, ylabel=measure.unit)
    axes.margins(x=0.08)


def every_seed(measure: Measure, names: list[str], rows: Rows) -> Chart:
    points: list[Row] = []
    for name in names:
        own = {r["seed"]: measure.scale * r["value"] for r in rows if r["condition"] == name}
        points += [{"series": name, "x": name, "y": y, "name": f"seed {s}"} for s, y in own.items()]
        if own:
            mean = float(np.mean(list(own.values())))
            points.append({"series": f"mean of {name}", "x": name, "y": mean, "name": "mean"})
    caption = "A point is a seed, and a grey line joins one seed's runs. A bar is the mean."
    panel = (measure.title, partial(_draw_seeds, measure, names, points))
    title = f"{measure.title}: {measure.metric} of every seed"
    return Chart(measure.file("seeds"), title, caption, [panel], points=points)


def _draw_seeds(measure: Measure, names: list[str], points: Rows, axes: Axes) -> None:
    seeds = list(dict.fromkeys(point["name"] for point in points if point["name"] != "mean"))
    for seed, apart in zip(seeds, np.linspace(-0.08, 0.08, len(seeds)), strict=True):
        own = [(names.index(p["x"]), p["y"]) for p in points if p["name"] == seed]
        axes.plot([x + apart for x, _ in own], [y for _, y in own], color="#cccccc", lw=0.6)
        for x, y in own:
            axes.plot([x + apart], [y], markersize=4, zorder=3, **look(x))
    for mean in (point for point in points if point["name"] == "mean"):
        axes.plot([names.index(mean["x"])], [mean["y"]], "_k", markersize=22, zorder=4)
    slanted: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(names)) > 30 else {}
    axes.set_xticks(range(len(names)), map(printable, names), **slanted)
    axes.set(ylabel=measure.unit, xlim=(-0.5, len(names) - 0.5))
    if measure.scale == 100:
        low, high = axes.get_ylim()
        axes.set_yticks([tick for tick in axes.get_yticks() if low <= tick <= min(high, 100)])


def differences(measure: Measure, names: list[str], rows: Rows) -> Chart:
    subsets = sorted(dict.fromkeys(r["subset"] for r in rows), key=lambda s: s != "all")
    subsets = subsets[: 1 if len(subsets) == 2 else _MOST_PARTS]  # A lone part is the whole.
    points = []
    for row in (row for row in rows if row["subset"] in subsets):
        point = {"series": row["condition"], "x": measure.scale * row["difference"]}
        point["y"] = row["subset"]
        for end in ("low", "high"):
            point[end] = None if row[end] is None else measure.scale * row[end]
        points.append(point | {"found": row["p_holm"] is not None and row["p_holm"] < 0.05})
    caption = (
        f"Each condition minus {names[0]}, with its 95% t interval over seeds. A marker is filled "
        "where its corrected p is under 0.05. A part's is corrected among the parts."
    )
    panel = (measure.title, partial(_draw_differences, measure, names, subsets, points))
    shape = 0.25 + 0.035 * len(subsets) * (1 + len(names) / 4)
    title = f"{measure.title}: differences in {measure.metric}"
    return Chart(measure.file("differences"), title, caption, [panel], shape=shape, points=points)


def _draw_differences(
    measure: Measure, names: list[str], subsets: list[str], points: Rows, axes: Axes
) -> None:
    for index, name in enumerate(names):
        if own := [point for point in points if point["series"] == name]:
            y = np.array([subsets.index(p["y"]) for p in own]) + 0.6 * (index / len(names) - 0.5)
            x, low, high = (
                np.array([p["x"] if p[key] is None else p[key] for p in own])
                for key in ("x", "low", "high")
            )
            style = look(index, linestyle="none", markersize=4)
            spans = [x - low, high - x]
            axes.errorbar(x, y, xerr=spans, mfc="white", elinewidth=0.9, label=name, **style)
            found = np.array([point["found"] for point in own])
            axes.plot(x[found], y[found], zorder=3, **style)
    axes.axvline(0, color="#999999", linewidth=0.8)
    spaced = [printable(subset).replace("_", " ") for subset in subsets]
    short = [s if len(s) < 34 else f"{s[:13]}…{s[-19:]}" for s in spaced]
    axes.set_yticks(range(len(subsets)), short, fontsize=6.5)
    label = f"difference from {printable(names[0])}"
    axes.set(xlabel=label, ylim=(len(subsets) - 0.5, -0.5))
    if measure.scale == 100:  # A tiny difference must look tiny, and none can be over 100.
        left, right = axes.get_xlim()
        axes.set(xlabel=f"{label} (points)", xlim=(np.clip(left, -100, -1), np.clip(right, 1, 100)))
