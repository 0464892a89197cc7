"""A chart by stage for any task that has none of its own, such as one that a student has added."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.report.chart import RANGES, Chart, draw_by_stage, stage_axis
from babylm.report.groups import Found, Group, by_stage, caption_start, results_by_method
from babylm.runs.results import is_share

_MOST_PANELS = 12


def plain_charts(
    tasks: Sequence[str], groups: Sequence[Group], subsets: str = "all"
) -> Iterator[Chart]:
    """A panel for each metric of the subsets whose names start so, or else of every subset."""
    for task in tasks:
        for method, found in results_by_method(groups, task).items():
            measures = dict.fromkeys((r["subset"], r["metric"]) for _, rows in found for r in rows)
            chosen = [pair for pair in measures if pair[0].startswith(subsets)] or list(measures)
            panels = [
                (metric if subset == "all" else subset, partial(_draw, found, subset, metric))
                for subset, metric in chosen[:_MOST_PANELS]
            ]
            caption = caption_start(method, found) + RANGES
            yield Chart(re.sub(r"[^\w-]", "-", task), f"{task}, by stage", caption, panels, 3)


def _draw(found: Found, subset: str, metric: str, axes: Axes) -> None:
    scale, unit = (100, f"{metric} (%)") if is_share(metric) else (1, metric)
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, subset, metric), scale)
    stage_axis(axes, unit, found[0][0])
