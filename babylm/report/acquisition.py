"""The model's order of word learning beside children's."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.report.chart import Chart, look, printable
from babylm.report.groups import Group, by_stage
from babylm.report.inside import details
from babylm.runs.results import read_csv

COMPARED = {
    "all": "model and\nchildren",
    "frequency": "rarity and\nchildren",
    "model_with_frequency": "model and\nrarity",
}


def acquisition_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    found = [(group, rows[-1]) for group in groups if (rows := group.best("acquisition"))]
    panels = [("rank correlations", partial(_draw_correlations, groups))]
    for group, row in found:
        if items := read_csv(details(row, ".csv")):
            panels.append((f"run {row['run'].path.name}", partial(_draw_words, group, items)))
    caption = "Each run's Spearman correlation, with its 95% bootstrap interval over words. The "
    caption += "model explains children's order no better than frequency does, unless its "
    caption += "correlation is above that of rarity. In a scatter plot, a point is a word."
    if found:
        yield Chart("acquisition", "Which words come first?", caption, panels, columns=2)


def _draw_correlations(groups: Sequence[Group], axes: Axes) -> None:
    runs = [(group, run) for group in groups if group.best("acquisition") for run in group.runs]
    for index, (group, run) in enumerate(runs):
        rows = [row for row in group.best("acquisition") if row["run"] == run]
        for place, subset in enumerate(COMPARED):
            found = [by_stage(rows, subset, f"spearman{end}") for end in ("", "_low", "_high")]
            if all(found):
                value, low, high = (stages[max(stages)][0]["value"] for stages in found)
                x = place + 0.6 * (index + 0.5) / len(runs) - 0.3
                axes.plot([x, x], [low, high], color=look(group.index)["color"], linewidth=1)
                axes.plot(x, value, markersize=4, label=group.label, **look(group.index))
    axes.axhline(0, color="#cccccc", linewidth=0.8)
    axes.set_xticks(range(len(COMPARED)), COMPARED.values())
    axes.set(ylabel="Spearman correlation", xlim=(-0.5, len(COMPARED) - 0.5))


def _draw_words(group: Group, items: list[dict[str, str]], axes: Axes) -> None:
    x, y = ([float(item[key]) for item in items] for key in ("child_months", "model_log10_step"))
    axes.plot(x, y, linestyle="none", markersize=3, alpha=0.4, **look(group.index))
    named: list[tuple[float, float]] = []  # as many words as have room
    room = (max(x) - min(x)) / 6, (max(y) - min(y)) / 9
    for item, *point in zip(items, x, y, strict=True):
        if all(abs(point[0] - a) > room[0] or abs(point[1] - b) > room[1] for a, b in named):
            named.append((point[0], point[1]))
            axes.annotate(printable(item["word"]), named[-1], fontsize=8)
    axes.set(xlabel="month when half of children say it", ylabel="log10 step when model learns it")
