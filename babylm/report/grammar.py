"""Accuracy on minimal pairs by age (Shah, Figure 3), beside chance and the n-grams."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.config import DataConfig
from babylm.report import published
from babylm.report.baselines import Baselines, baselines_for, draw_baselines
from babylm.report.chart import RANGES, Chart, draw_by_stage, stage_axis
from babylm.report.groups import (
    PAIR_TASKS,
    Found,
    Group,
    by_stage,
    caption_start,
    results_by_method,
)
from babylm.report.mistakes import worst_pairs

MOST_PANELS = 24  # in one figure
_MOST_FIGURES = 4  # of a test's parts


def grammar_charts(task: str, groups: Sequence[Group], fit: bool = False) -> Iterator[Chart]:
    for method, found in results_by_method(groups, task).items():
        shown = [row for _, rows in found for row in rows]
        if not any(row["metric"] == "accuracy" for row in shown):
            continue
        scoring, (baselines, about) = shown[0].get("scoring", ""), baselines_for(task, found)
        caption = caption_start(method, found)
        if any(row["stage"] == 0 for row in shown):
            caption += "The first point is the untrained model. "
        caption += about + RANGES
        if fit:
            caption += " The thin curve is a cubic fit, and no measurement."
        # Published values are for the whole suite, so a part of it has none to compare with.
        whole = all(row["value"] == row["n"] for row in shown if row["metric"] == "paradigms")
        draw = partial(_draw, found, baselines, task, scoring, fit)
        name, title = f"{task}-{scoring}", f"{shown[0].get('data') or task}, by {scoring} scoring"
        if any(row["subset"] == "all" and row["metric"] == "accuracy" for row in shown):
            overall = [("mean over paradigms", partial(draw, "all", whole))]
            yield Chart(name, f"{title}: overall", caption, overall, columns=1)

        subsets = dict.fromkeys(r["subset"] for r in shown if r["metric"] == "accuracy")
        parts = sorted(
            (s for s in subsets if s != "all"), key=lambda s: not s.startswith("category:")
        )
        starts = range(0, len(parts) if len(parts) > 1 else 0, MOST_PANELS)
        rest = " The table holds the others." * (len(starts) > _MOST_FIGURES)
        for start in starts[:_MOST_FIGURES]:
            panels = [
                (_title(s), partial(draw, s, True)) for s in parts[start : start + MOST_PANELS]
            ]
            columns = 3 if len(panels) in (3, 5, 6, 9) else 4
            yield Chart(f"{name}-parts", f"{title}: in parts", caption + rest, panels, columns, 0.8)
        of_pairs = found[:4] if task in PAIR_TASKS else []
        if mistakes := "".join(worst_pairs(group, rows) for group, rows in of_pairs):
            yield Chart(
                f"{name}-mistakes", f"{title}: the pairs that are most wrong", "", [], html=mistakes
            )


def _title(subset: str) -> str:
    return ": ".join(subset.replace("category:", "all of ").replace("_", " ").rsplit("-", 1))


def _draw(
    found: Found,
    baselines: Baselines,
    task: str,
    scoring: str,
    fit: bool,
    subset: str,
    compare: bool,
    axes: Axes,
) -> None:
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, subset, "accuracy"), cubic=fit)
    draw_baselines(axes, baselines, subset)
    if compare and (value := published.babyberta(task, subset, scoring)):
        axes.axhline(
            value,
            color="#CC79A7",
            linestyle=(0, (6, 2)),
            linewidth=1,
            label="BabyBERTa (published)",
        )
    values = published.shah(task, subset) if compare else []
    places: list[float] = list(range(len(values)))  # Among words, they go where our years end.
    if "age" not in found[0][0].axis:
        yearly = [g for g, _ in found if g.config.data.age_edges == DataConfig().age_edges]
        places = [yearly[0].places[age] for age in range(len(values))] if yearly else []
    if places:
        label = "Shah (published)" if scoring == "holistic" else "Shah (published, holistic)"
        axes.plot(places, values, "x", color="black", markersize=3.5, label=label)
    stage_axis(axes, "accuracy (%)", found[0][0])
    if subset != "all":
        axes.set_ylim(-4, 104)
    else:  # a chart near chance must not magnify its noise
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, 45), max(high, 55))
