"""Accuracy on minimal pairs by age (Shah, Figure 3)."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.report import published
from babylm.report.chart import GREY, INTERVALS, Chart, draw_by_stage, stage_axis
from babylm.report.groups import Group, by_stage, method_text
from babylm.runs.results import Row

MOST_PANELS = 36
Found = list[tuple[Group, list[Row]]]


def grammar_charts(task: str, groups: Sequence[Group]) -> Iterator[Chart]:
    rows = [row for group in groups for row in group.results.get(task, [])]
    for data, scoring in dict.fromkeys((r.get("data", ""), r.get("scoring", "")) for r in rows):
        found = [(group, group.best(task, data=data, scoring=scoring)) for group in groups]
        shown = [row for _, best in found for row in best]
        # Published values are for the whole suite, so a part of it has none to compare with.
        whole = all(row["value"] == row["n"] for row in shown if row["metric"] == "paradigms")
        subsets = list(dict.fromkeys(r["subset"] for r in shown if r["subset"] != "all"))
        subsets = [name for name in subsets if name.startswith("category:")] or subsets
        methods = "; ".join(dict.fromkeys(map(method_text, shown)))
        caption = f"Method: {methods}. Stage 0 is the untrained model, and chance is 50%. "
        caption += f"Through five stages or more, the curve is a cubic fit. {INTERVALS}"
        draw = partial(_draw, found, task, scoring)
        name, title = f"{task}-{scoring}", f"{data}, by {scoring} scoring"
        overall = [("mean over paradigms", partial(draw, "all", whole))]
        yield Chart(name, f"{title}: overall", caption, overall, columns=1, shape=0.65)
        if len(subsets) > 1:
            panels = [(_title(s), partial(draw, s, True)) for s in subsets[:MOST_PANELS]]
            rest = " The table holds the others." if len(subsets) > MOST_PANELS else ""
            columns = 3 if len(panels) == 6 else 4
            yield Chart(f"{name}-parts", f"{title}: in parts", caption + rest, panels, columns)


def _title(subset: str) -> str:
    return ": ".join(subset.removeprefix("category:").replace("_", " ").rsplit("-", 1))


def _draw(found: Found, task: str, scoring: str, subset: str, compare: bool, axes: Axes) -> None:
    axes.axhline(50, color="#cccccc", linewidth=0.8)
    if compare and (value := published.babyberta(task, subset, scoring)):
        axes.axhline(value, color="#CC79A7", linestyle="--", label="BabyBERTa (published)")
    if compare and (values := published.shah(task, subset, scoring)):
        axes.plot(values, "x", color=GREY, markersize=4, label="Shah (published)")
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, subset, "accuracy"), cubic=True)
    stage_axis(axes, "accuracy (%)")
    if subset != "all":
        axes.set_ylim(-4, 104)
