"""A chart is a list of panels, laid out twice: for a desk or page, and a phone or column."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from babylm.report.groups import Group, mean_and_range
from babylm.report.points import drawn_points
from babylm.runs.results import Row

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
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, steps=[1, 2, 5, 10], min_n_ticks=2))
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
    if len(group.config.data.age_edges) == 2:
        style["linestyle"] = "none"  # A line across its one stage would look like a learning curve.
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
