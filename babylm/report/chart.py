"""A chart is a list of panels. It is laid out twice: wide for a desk, and narrow for a phone."""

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

from babylm.report.groups import Group, mean_and_interval
from babylm.runs.results import Row

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers repeat the message.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000")
MARKERS = "os^DvPX*"
GREY = "#666666"
INTERVALS = "Whiskers span the seeds; for a single run, they are the 95% interval over test items."
STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 9,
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


def look(index: int) -> dict[str, Any]:
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)


def stage_axis(axes: Axes, label: str) -> None:
    axes.set(xlabel="stage", ylabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def draw_by_stage(
    axes: Axes, group: Group, found: dict[int, list[Row]], scale: float = 100, cubic: bool = False
) -> None:
    """Means with whiskers, joined by lines or, as in Shah's Figure 3, by a cubic of best fit."""
    if not found:
        return
    stages, style = list(found), look(group.index)
    mean, low, high = scale * np.array([mean_and_interval(rows) for rows in found.values()]).T
    fit = cubic and len(stages) > 4  # a cubic passes through any four points
    style |= {"markersize": 3.5, "elinewidth": 0.8, "linestyle": "none" if fit else "-"}
    beside = np.array(stages) + 0.05 * (group.index % 4)  # so that whiskers do not hide each other
    axes.errorbar(beside, mean, [mean - low, high - mean], label=group.label, **style)
    if fit:
        x = np.linspace(stages[0], stages[-1], 40)
        axes.plot(x, np.polyval(np.polyfit(stages, mean, 3), x), color=style["color"], lw=1.2)


def render(chart: Chart, narrow: bool, formats: Sequence[str]) -> list[bytes]:
    columns = min(len(chart.panels), 1 + (chart.columns > 3) if narrow else chart.columns)
    rows, width = math.ceil(len(chart.panels) / columns), 4.4 if narrow else 10.4
    side = min(width / columns, 5.6)
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # a letter that the font lacks
        figure = Figure(layout="constrained")
        legend: dict[str, Any] = {}
        for index, (title, draw) in enumerate(chart.panels):
            axes = figure.add_subplot(rows, columns, index + 1)
            draw(axes)
            axes.set_title(textwrap.fill(printable(title), int(side * 11), max_lines=3))
            legend |= dict(zip(*reversed(axes.get_legend_handles_labels()), strict=True))
        names = [textwrap.fill(printable(name), 50, max_lines=3) for name in legend]
        longest = max((min(len(name), 50) + 8 for name in names), default=1)
        across = max(1, int(side * columns * 13 / longest))
        if legend:
            handles = list(legend.values())
            figure.legend(handles, names, loc="outside upper center", ncols=across, frameon=False)
        above = 0.2 * math.ceil(sum(name.count("\n") + 1 for name in names) / across)
        figure.set_size_inches(side * columns, rows * (side * chart.shape + 0.25) + above)
        images = []
        for kind in formats:
            figure.savefig(stream := io.BytesIO(), format=kind, dpi=130, metadata={"Date": None})
            figure.set_layout_engine("none")  # once is enough
            images.append(stream.getvalue())
    return images
