"""The model's order of word learning beside children's."""

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.axes import Axes

from babylm.report.chart import Chart, look, printable
from babylm.report.groups import Found, Group, caption_start, results_by_method
from babylm.report.inside import details
from babylm.runs.results import read_csv

COMPARED = {
    "all": "model",
    "frequency": "rarity",
    "class:nouns": "model: nouns",
    "class:predicates": "model: predicates",
    "class:function_words": "model: function words",
    "controlled": "model, controlled",
    "frequency_controlled": "rarity, controlled",
    "beyond_frequency": "model, beyond rarity",
    "model_with_frequency": "(model with rarity)",
}


def acquisition_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "acquisition").items():
        for stage in sorted({row["stage"] for _, rows in found for row in rows}):
            then = [
                (g, kept) for g, rows in found if (kept := [r for r in rows if r["stage"] == stage])
            ]
            panels = [("agreement with children's ages", partial(_draw_correlations, then))]
            for _, rows in then:
                if items := read_csv(details(rows[0], ".csv")):
                    panels.append((f"run {rows[0]['run'].path.name}", partial(_draw_words, items)))
            caption = caption_start(method, then) + (
                "Each run's correlation, with its 95% bootstrap interval over words. A "
                "controlled one "
                "is Pearson's, with word class and concreteness held constant, and the others are "
                "Spearman's. Rarity is the baseline to beat. In a scatter plot, a point is a word."
            )
            yield Chart(
                "acquisition", f"Which words come first? By stage {stage}", caption, panels, 2, 0.85
            )


def _draw_correlations(found: Found, axes: Axes) -> None:
    runs = [
        (group, run, rows) for group, rows in found for run in dict.fromkeys(r["run"] for r in rows)
    ]
    for index, (group, run, rows) in enumerate(runs):
        for place, subset in enumerate(COMPARED):
            values = [row["value"] for row in rows if (row["run"], row["subset"]) == (run, subset)]
            if len(values) == 3:  # the correlation, and its interval's ends
                value, low, high = values
                y, spans = (
                    place + 0.7 * (index + 0.5) / len(runs) - 0.35,
                    [[max(0, value - low)], [max(0, high - value)]],
                )
                axes.errorbar(
                    value,
                    y,
                    xerr=spans,
                    markersize=3,
                    elinewidth=0.8,
                    label=group.label,
                    **look(group.index),
                )
    axes.axvline(0, color="#cccccc", linewidth=0.8)
    axes.set_yticks(range(len(COMPARED)), COMPARED.values())
    axes.set(xlabel="correlation", ylim=(len(COMPARED) - 0.5, -0.5))


def _draw_words(items: list[dict[str, str]], axes: Axes) -> None:
    x, y = ([float(item[key]) for item in items] for key in ("child_months", "model_log10_step"))
    for index, kind in enumerate(sorted({item.get("class", "words") for item in items}), 3):
        among = [n for n, item in enumerate(items) if item.get("class", "words") == kind]
        style = look(index, linestyle="none", markersize=2.5, alpha=0.6)
        [line] = axes.plot(
            [x[n] for n in among], [y[n] for n in among], label=kind.replace("_", " "), **style
        )
        line._names = [items[n]["word"] for n in among]  # type: ignore[attr-defined]
    named: list[tuple[float, float]] = []  # as many words as have room
    room = (max(x) - min(x)) / 5, (max(y) - min(y)) / 8
    for item, *point in zip(items, x, y, strict=True):
        if all(abs(point[0] - a) > room[0] or abs(point[1] - b) > room[1] for a, b in named):
            named.append((point[0], point[1]))
            axes.annotate(printable(item["word"]), named[-1], fontsize=6)
    axes.set(xlabel="month when half of children say it", ylabel="log10 step when model learns it")
