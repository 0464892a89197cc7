"""Charts of the model beside children: word learning, Brown's morphemes, and their own speech."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from babylm.report.chart import GREY, RANGES, Chart, draw_by_stage, look, printable, stage_axis
from babylm.report.grammar import Baselines, baselines_for, draw_baselines
from babylm.report.groups import Found, Group, by_stage, caption_start, results_by_method
from babylm.report.papers import details
from babylm.runs.results import Row
from babylm.tables import read_csv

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


def morpheme_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "morphemes").items():
        baselines, about = baselines_for("morphemes", found)
        names = (r["subset"] for _, rows in found for r in rows if r["metric"] == "accuracy")
        titles = {name: name.replace("_", " ") for name in names if name != "all"}
        panels = [
            (title, partial(_draw_accuracy, found, baselines, name))
            for name, title in titles.items()
        ]
        caption = f"{caption_start(method, found)}Panels are in Brown's order. {about}{RANGES}"
        yield Chart("morphemes", "Brown's morphemes", caption, panels, shape=0.8)
        if any(row["subset"] == "brown_order" for _, rows in found for row in rows):
            caption = (
                f"{caption_start(method, found)}Above 0, the morphemes that children learn first "
                f"are the best known. {RANGES}"
            )
            yield Chart(
                "brown-order",
                "Are they learned in his order?",
                caption,
                [("", partial(_draw_order, found))],
            )


def _draw_accuracy(found: Found, baselines: Baselines, subset: str, axes: Axes) -> None:
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, subset, "accuracy"))
    draw_baselines(axes, baselines, subset)
    stage_axis(axes, "accuracy (%)", found[0][0])
    axes.set_ylim(-4, 104)


def _draw_order(found: Found, axes: Axes) -> None:
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, "brown_order", "spearman"), scale=1)
    axes.axhline(0, color="#bbbbbb", linewidth=0.8, label="no relation")
    stage_axis(axes, "Spearman correlation with Brown's order", found[0][0])
    axes.set_ylim(-1, 1)


def child_speech_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "child-speech").items():
        start = caption_start(method, found)
        for group, rows in found:
            panels = [
                ("length", partial(_draw_lengths, group, rows)),
                ("surprisal", partial(_draw_surprisal, rows)),
            ]
            caption = (
                f"{start}A point is at the middle of its band of ages, and is the mean over "
                "seeds. Surprisal is from transcripts that were not trained on."
            )
            yield Chart(
                "child-speech", f"Children beside adults: {group.label}", caption, panels, 2
            )
        subsets = dict.fromkeys(
            r["subset"] for _, rows in found for r in rows if r["metric"] == "accuracy"
        )
        if subsets:
            baselines, about = baselines_for("child-speech", found)
            panels = [
                (s.replace(":", ": "), partial(_draw_accuracy, found, baselines, s))
                for s in sorted(subsets)
            ]
            caption = (
                f"{start}How often the adult form is preferred to a child's error, or "
                "`went` to `goed`. "
                "Omissions favour the child's form, which is shorter; `goed` is never heard. "
                f"{about}{RANGES}"
            )
            yield Chart(
                "child-errors", "Does the model prefer the adult form?", caption, panels, shape=0.8
            )


def _by_age(rows: Sequence[Row], prefix: str, metric: str) -> tuple[list[float], list[float]]:
    found: dict[float, list[float]] = {}
    for row in rows:
        if row["metric"] == metric and (
            ages := re.fullmatch(rf"{prefix}age (.+)-(.+)", row["subset"])
        ):
            found.setdefault((float(ages[1]) + float(ages[2])) / 2, []).append(row["value"])
    return sorted(found), [float(np.mean(found[age])) for age in sorted(found)]


def _draw_lengths(group: Group, rows: list[Row], axes: Axes) -> None:
    axes.plot(*_by_age(rows, "", "mlu_words"), "o-", color="black", markersize=3, label="children")
    axes.plot(
        *_by_age(rows, "adults:", "mlu_words"), "s--", color=GREY, markersize=3, label="adults"
    )
    said = {stage: own for stage, own in by_stage(rows, "generated", "mlu_words").items() if stage}
    if said and "age" in group.axis:
        x, y = (
            [group.places[s] for s in said],
            [np.mean([r["value"] for r in own]) for own in said.values()],
        )
        axes.plot(x, y, "*:", color=look(1)["color"], label="what the model says")
    axes.set(xlabel="child's age (years)", ylabel="words per utterance", ylim=(0, None))


def _draw_surprisal(rows: list[Row], axes: Axes) -> None:
    stages = sorted({row["stage"] for row in rows})
    for index, stage in enumerate(stages[1:] if len(stages) > 1 and not stages[0] else stages):
        own = [row for row in rows if row["stage"] == stage]
        style = look(index, markersize=3, linewidth=1)
        axes.plot(
            *_by_age(own, "", "surprisal_per_token"), label=f"children, to stage {stage}", **style
        )
    adults = _by_age(own, "adults:", "surprisal_per_token")
    axes.plot(*adults, "x--", color=GREY, markersize=4, label=f"adults, to stage {stages[-1]}")
    axes.set(xlabel="child's age (years)", ylabel="nats per token")
