"""Each part of a test against the words heard, from a task that was taken with --snapshots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from babylm.report.chart import Chart, look
from babylm.report.grammar import MOST_PANELS
from babylm.report.groups import Found, Group, caption_start, results_by_method
from babylm.runs.folder import Run
from babylm.runs.results import Row, is_share

STEP_COLUMNS = ("step", "words", "in_stage")


def step_charts(tasks: Sequence[str], groups: Sequence[Group]) -> Iterator[Chart]:
    for task in tasks:
        regrouped = [replace(g, results={task: list(_as_curves(g, task))}) for g in groups]
        for method, found in results_by_method(regrouped, task).items():
            rows = [row for _, own in found for row in own]
            metric = next((row for row in rows if row["subset"] == "all"), rows[0])["metric"]
            parts = list(dict.fromkeys(row["subset"] for row in rows if row["metric"] == metric))
            parts.sort(key=lambda part: part != "all")
            if parts[0] == "all" and len(parts) == 2:
                parts.pop()  # The mean of one part is that part.
            panels = [(p.replace("_", " "), partial(_draw, found, p, metric)) for p in parts]
            caption = caption_start(method, found) + (
                "Each line is one run. A dot marks acquired_at: from there on, the score stays at "
                "least halfway from chance to its final value. A line without one never does."
            )
            title = f"{task.removesuffix('-steps')}, step by step"
            yield Chart(task, title, caption, panels[:MOST_PANELS], shape=0.8)


def _as_curves(group: Group, task: str) -> Iterator[Row]:
    """When a row was measured is no part of its method, so it goes where methods are not read."""
    rows = group.results.get(task, [])
    last = {row["run"]: row["stage"] for row in rows}  # An earlier stage's curve is part of this.
    for row in (row for row in rows if row["stage"] == last[row["run"]]):
        when = {"n": (row["step"], row["words"])}
        yield {key: value for key, value in row.items() if key not in STEP_COLUMNS} | when


def _draw(found: Found, part: str, metric: str, axes: Axes) -> None:
    scale = 100 if is_share(metric) else 1
    for group, rows in found:
        curves: dict[Run, dict[tuple[int, int], float]] = defaultdict(dict)  # by step and words
        acquired = {}
        for row in (row for row in rows if row["subset"] == part):
            if row["metric"] == metric:
                curves[row["run"]][row["n"]] = scale * row["value"]
            elif row["metric"] == "acquired_at":
                acquired[row["run"]] = row["value"]
        for run, curve in curves.items():
            steps, words = np.array(sorted(curve)).T
            values, style = np.array([curve[when] for when in sorted(curve)]), look(group.index)
            axes.plot(words / 1e6, values, color=style["color"], linewidth=0.9, label=group.label)
            at = steps == acquired.get(run)
            axes.plot(words[at] / 1e6, values[at], ms=4, ls="", label="_acquired_at", **style)
    axes.set(xlabel="words heard (millions)", ylabel=f"{metric} (%)" if scale == 100 else metric)
    if scale == 100:
        axes.set_ylim(-4, 104)
