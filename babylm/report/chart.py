"""The report's charts and tables.

A chart is a list of panels. It is laid out twice: wide for a desk, and narrow for a phone or a
journal's column. Its CSV of points is read back from what was drawn, so the two cannot differ.
"""

import io
import math
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.figure import Figure
from matplotlib.ticker import FixedFormatter, FuncFormatter, MaxNLocator

from babylm.report.groups import Group, mean_and_range, results_by_method
from babylm.runs.results import Row, format_value

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers repeat the message.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
GREY = "#666666"
INTERVALS = "Whiskers span the seeds; for a single run, they are the 95% interval over test items."
RANGES = "With several seeds, a point is their mean and its whiskers are their range."
_COLUMN, _PAGE = 3.3, 6.9  # inches: a journal's one column, and its two
STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "pdf.fonttype": 42,  # real text, which publishers ask for
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a user's $ is a dollar
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "babylm",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
}
Panel = tuple[str, Callable[[Axes], None]]  # a title, and how to draw


@dataclass(frozen=True)
class Chart:
    name: str  # of its file
    title: str
    caption: str
    panels: Sequence[Panel]
    columns: int = 4  # when wide
    shape: float = 0.75  # a panel's height over its width
    html: str = ""  # shown in place of a figure, if there are no panels
    points: Sequence[Row] = ()  # the rows that it is drawn from; by default, they are read back


def look(index: int, **more: Any) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]} | more


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def stage_axis(axes: Axes, label: str, group: Group | None = None) -> None:
    axes.set(xlabel=group.axis if group else "stage", ylabel=label)
    as_many_as_fit = MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=2)
    axes.xaxis.set_major_locator(as_many_as_fit)
    if axes.dataLim.width == 0:  # one stage has one place, and no scale around it
        axes.set_xticks([place := axes.dataLim.x0], [f"{place:.3g}"])


def draw_by_stage(
    axes: Axes, group: Group, found: dict[int, list[Row]], scale: float = 100, cubic: bool = False
) -> None:
    """Measured means, joined by lines. `cubic` adds a curve of best fit, as in Shah's Figure 3."""
    if not found:
        return
    x, style = [group.places.get(stage, stage) for stage in found], look(group.index)
    mean, low, high = scale * np.array([mean_and_range(rows) for rows in found.values()]).T
    style |= {"markersize": 3.5, "linewidth": 1.3, "elinewidth": 0.8, "zorder": 3}
    style["linestyle"] = "-" if group.has_curve else "none"
    axes.errorbar(x, mean, [mean - low, high - mean], label=group.label, **style)
    if cubic and len(set(x)) > 4:  # a cubic passes through any four points
        along = np.linspace(x[0], x[-1], 40)
        fit = np.polyval(np.polyfit(x, mean, 3), along)
        fit = fit.clip(0, 100) if scale == 100 else fit
        axes.plot(along, fit, color=style["color"], lw=0.6, label=f"_cubic fit to {group.label}")


def render_with_points(
    chart: Chart, narrow: bool, formats: Sequence[str]
) -> tuple[dict[str, bytes], list[Row]]:
    """The figure in each format, and its points."""
    columns = min(
        len(chart.panels),
        1 + (chart.columns > 2 and len(chart.panels) > 2) if narrow else chart.columns,
    )
    rows, side = (
        math.ceil(len(chart.panels) / columns),
        min((_COLUMN if narrow else _PAGE) / columns, 4.6),
    )
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a letter that the font lacks
        figure = Figure(layout="constrained")
        legend: dict[str, Any] = {}
        points, lines = list[Row](), 1
        for index, (title, draw) in enumerate(chart.panels):
            axes = figure.add_subplot(rows, columns, index + 1)
            draw(axes)
            points += drawn_points(title, axes)
            axes.set_title(wrapped := textwrap.fill(printable(title), int(side * 13), max_lines=3))
            lines = max(lines, wrapped.count("\n") + 1)
            legend |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
        _label_only_the_edges(figure.axes, columns)
        above = _add_legend(figure, legend, side * columns)
        figure.set_size_inches(
            side * columns, rows * (side * chart.shape + 0.13 * lines) + above + 0.2
        )
        images = {}
        for kind in formats:
            undated = {"CreationDate" if kind == "pdf" else "Date": None}
            figure.savefig(stream := io.BytesIO(), format=kind, dpi=160, metadata=undated)
            figure.set_layout_engine("none")  # once is enough
            images[kind] = stream.getvalue()
    return images, points


def _label_only_the_edges(panels: Sequence[Axes], columns: int) -> None:
    """In a grid whose panels all measure the same things."""
    if len({(axes.get_xlabel(), axes.get_ylabel()) for axes in panels}) == 1:
        for index, axes in enumerate(panels):
            axes.yaxis.label.set_visible(index % columns == 0)
            axes.xaxis.label.set_visible(index + columns >= len(panels))


def _add_legend(figure: Figure, entries: dict[str, Any], width: float) -> float:
    """Above the panels. Returns its height, in inches."""
    names = [textwrap.fill(printable(name), 44, max_lines=3) for name in entries]
    if not names:
        return 0
    across = max(1, int(width * 16.5 / (min(44, max(map(len, names))) + 6)))
    style = {"frameon": False, "fontsize": 7, "columnspacing": 1}
    figure.legend(list(entries.values()), names, loc="outside upper center", ncols=across, **style)
    return 0.1 + 0.15 * math.ceil(sum(name.count("\n") + 1 for name in names) / across)


def drawn_points(title: str, axes: Axes) -> Iterator[Row]:
    """A level line, such as chance, has no x. On an axis of names, a point has its name."""
    x_names, y_names = _names(axes.xaxis), _names(axes.yaxis)
    axis_labels = {"x_axis": axes.get_xlabel(), "y_axis": axes.get_ylabel()}

    def row(label: Any, x: Any, y: Any, **more: Any) -> Row:
        x, y = (
            names.get(round(v), v) if v is not None and np.isfinite(v) else None
            for names, v in ((x_names, x), (y_names, y))
        )
        series = "" if str(label).startswith("_child") else str(label).lstrip("_")
        return {"panel": title, "series": series, "x": x, "y": y, **more, **axis_labels}

    taken = set()
    for drawn in axes.containers:
        taken |= set(drawn.get_children())
        if isinstance(drawn, BarContainer):
            yield from (row(drawn.get_label(), b.get_center()[0], b.get_height()) for b in drawn)
        elif isinstance(drawn, ErrorbarContainer) and drawn.lines[0]:
            spans = drawn.lines[2][0].get_segments()  # type: ignore[index]
            for (x, y), span in zip(np.asarray(drawn.lines[0].get_xydata()), spans, strict=True):
                ends = span[:, int(drawn.has_yerr)].tolist() if len(span) else [None, None]
                yield row(drawn.get_label(), x, y, low=ends[0], high=ends[1])
    for line in axes.lines:
        if line not in taken:
            points = np.asarray(line.get_xydata()).tolist()
            if line.get_transform() == axes.get_yaxis_transform():
                points = [[None, points[0][1]]]
            elif line.get_transform() == axes.get_xaxis_transform():
                points = [[points[0][0], None]]
            names = getattr(line, "_names", None)  # of its points, such as words
            for index, (x, y) in enumerate(points):
                yield row(line.get_label(), x, y, **{"name": names[index]} if names else {})
    for image in axes.images:
        for (y, x), value in np.ndenumerate(np.asarray(image.get_array())):
            yield row("", x, y, value=value)


def _names(axis: Any) -> dict[int, str]:
    """An axis of names has one at 0, one at 1, and so on. On any other, a point keeps its value."""
    places = list(axis.get_ticklocs())
    named_by_hand = isinstance(axis.get_major_formatter(), FixedFormatter | FuncFormatter)
    if not named_by_hand or places != list(range(len(places))):
        return {}
    return dict(enumerate(label.get_text().replace("\n", " ") for label in axis.get_ticklabels()))


def html_table(header: Sequence[Any], rows: Iterable[Sequence[Any]], wrap: bool = False) -> str:
    def line(tag: str, cells: Sequence[Any]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>"

    body = "".join(line("td", row) for row in rows)
    kind = "wrap" if wrap else "scroll"
    return f'<div class="{kind}"><table>{line("th", header)}{body}</table></div>'


def runs_table(groups: Sequence[Group]) -> str:
    rows = []
    for group in groups:
        for run in group.runs:
            steps = max((row["step"] for row in run.metrics()), default=0)
            launches = run.meta().get("launches") or [{}]
            config, stage = run.config(), max(run.stages(), default="none")
            corpus = config.data.corpus.replace("\\", "/").rpartition("/")[2]
            about = [config.seed, stage, f"{steps:,}", launches[-1].get("hardware", "")]
            rows.append([run.path.resolve().name, group.label, corpus, *about])
    return html_table(["run", "group", "corpus", "seed", "stage", "steps", "hardware"], rows)


def result_tables(task: str, groups: Sequence[Group]) -> Iterator[str]:
    """One for each group and method, folded away: the mean over seeds, with their range."""
    for method, found in results_by_method(groups, task, baselines=True).items():
        for group, rows in found:
            stages = sorted({row["stage"] or 0 for row in rows})
            lines: dict[tuple[str, str], list[Row]] = defaultdict(list)
            for row in sorted(rows, key=lambda row: row["subset"] != "all"):
                lines[row["subset"], row["metric"]].append(row)
            body = [
                [*key, f"{line[-1]['n']:,}", *(_cell(line, stage) for stage in stages)]
                for key, line in lines.items()
            ]
            is_guest = rows[0]["stage"] is None  # another learner, which has no stages or weights
            columns = ["value"] if is_guest else [f"stage {stage}" for stage in stages]
            header = ["subset", "metric", "n", *columns]
            title = escape(f"Table of {task}: {group.label}" + (f" ({method})" if method else ""))
            title += ", unverified" * any(not (is_guest or row.get("weights")) for row in rows)
            yield f"<details><summary>{title}</summary>{html_table(header, body)}</details>"


def _cell(rows: Sequence[Row], stage: int) -> str:
    values = [r["value"] for r in rows if (r["stage"] or 0) == stage and r["value"] is not None]
    if not values:
        return "-"
    numbers = sum(values) / len(values), min(values), max(values)
    mean, low, high = (format_value(rows[0]["metric"], number) for number in numbers)
    return mean if low == high else f"{mean} ({low} to {high})"
