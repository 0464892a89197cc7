"""GLUE by age (Shah, Figure 4)."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.evaluation.readers.glue import TASKS
from babylm.report.chart import GREY, RANGES, Chart, draw_by_stage, stage_axis
from babylm.report.groups import (
    Found,
    Group,
    by_stage,
    caption_start,
    mean_and_range,
    results_by_method,
)


def glue_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "glue").items():
        names = [n for n in TASKS if any(row["subset"] == n for _, rows in found for row in rows)]
        caption = (
            f"{caption_start(method, found)}Dev accuracy after fine-tuning. Shah reports no change "
        )
        caption += f"with age. F1 and MCC are in the table. {RANGES}"
        if panels := [(TASKS[name].folder, partial(_draw, found, name)) for name in names]:
            yield Chart("glue", "GLUE by age", caption, panels)


def _draw(found: Found, name: str, axes: Axes) -> None:
    for group, every in found:
        rows = [row for row in every if row["subset"] == name]
        accuracy = by_stage(rows, name, "accuracy")
        draw_by_stage(axes, group, accuracy)
        for value in {row["value"] for row in rows if row["metric"] == "majority"}:
            axes.axhline(100 * value, color=GREY, linestyle=":", label="majority label")
        for stage, flags in by_stage(rows, name, "constant").items():
            if stage in accuracy and any(flag["value"] for flag in flags):
                y = 100 * mean_and_range(accuracy[stage])[0]
                axes.plot(
                    group.places.get(stage, stage),
                    y,
                    "ok",
                    ms=10,
                    mfc="none",
                    label="constant predictions",
                )
    stage_axis(axes, "accuracy (%)", found[0][0])
    axes.set_ylim(20, 100)
    axes.margins(x=0.15)
