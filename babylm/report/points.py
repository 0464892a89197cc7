"""A figure's points as rows, read back from what was drawn, so the CSV cannot differ from it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.container import BarContainer, ErrorbarContainer
from matplotlib.ticker import FixedFormatter, FuncFormatter

from babylm.runs.results import Row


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
