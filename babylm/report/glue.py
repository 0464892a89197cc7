"""GLUE by age (Shah, Figure 4)."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.evaluation.readers.glue import TASKS
from babylm.report.chart import GREY, INTERVALS, Chart, draw_by_stage, stage_axis
from babylm.report.groups import Group, by_stage, mean_and_interval, method_text


def glue_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    shown = [row for group in groups for name in TASKS for row in group.best("glue", subset=name)]
    names = dict.fromkeys(row["subset"] for row in shown)
    caption = (
        f"Dev accuracy after fine-tuning ({'; '.join(dict.fromkeys(map(method_text, shown)))})"
    )
    caption += f". Shah reports no change with age. F1 and MCC are in the table. {INTERVALS}"
    panels = [(TASKS[name].folder, partial(_draw, groups, name)) for name in names]
    if panels:
        yield Chart("glue", "GLUE by age", caption, panels)


def _draw(groups: Sequence[Group], name: str, axes: Axes) -> None:
    for group in groups:
        rows = group.best("glue", subset=name)
        accuracy = by_stage(rows, name, "accuracy")
        draw_by_stage(axes, group, accuracy)
        for value in {row["value"] for row in rows if row["metric"] == "majority"}:
            axes.axhline(100 * value, color=GREY, linestyle=":", label="majority label")
        for stage, flags in by_stage(rows, name, "constant").items():
            if stage in accuracy and any(flag["value"] for flag in flags):
                y = 100 * mean_and_interval(accuracy[stage])[0]
                axes.plot(stage, y, "ok", ms=10, mfc="none", label="constant predictions")
    stage_axis(axes, "accuracy (%)")
    axes.set_ylim(20, 100)
    axes.margins(x=0.15)
