"""Contrasts: their scores by age, and surprisal by region and condition."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from babylm.report.chart import Chart, look, printable
from babylm.report.grammar import grammar_charts
from babylm.report.groups import Group, caption_start, results_by_method
from babylm.report.plain import plain_charts
from babylm.runs.results import Row, detail_path, method_of, read_csv

_MOST_PANELS = 12


def contrast_charts(task: str, groups: Sequence[Group], curves: Sequence[Group]) -> Iterator[Chart]:
    """Surprisal by region for `groups`, and scores by age for `curves`."""
    yield from grammar_charts(task, curves)
    choices = [
        replace(g, results={task: [r for r in g.results.get(task, []) if r["metric"] == "share"]})
        for g in curves
    ]
    yield from plain_charts([task], choices, subsets="chosen:")
    for method, found in results_by_method(groups, task).items():
        points = [row for group, rows in found for row in _region_means(group, rows)]
        titles = list(dict.fromkeys(row["panel"] for row in points))
        if not titles or max(row["region"] for row in points) == 1:
            continue
        points = [row for row in points if row["panel"] in titles[:_MOST_PANELS]]
        panels = [
            (title, partial(_draw, [row for row in points if row["panel"] == title]))
            for title in titles[:_MOST_PANELS]
        ]
        caption = caption_start(method, found) + (
            "A point is the mean over items and seeds, at the last stage tested. Its whiskers are "
            "1.96 standard errors over items. Under each region is the first item's text."
        )
        if len(titles) > _MOST_PANELS:
            caption += f" These are the first {_MOST_PANELS} of {len(titles)} panels."
        yield Chart(
            f"{task}-regions", "Surprisal by region", caption, panels, 3, 0.8, points=points
        )


def _region_means(group: Group, rows: Sequence[Row]) -> Iterator[Row]:
    stage = max(row["stage"] for row in rows)
    by_item: dict[tuple, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    examples: dict[tuple, str] = {}
    for run, row in {row["run"]: row for row in rows if row["stage"] == stage}.items():
        method = method_of({key: value for key, value in row.items() if key != "run"})
        path = detail_path(run.path / "results", row["task"], stage, method)
        for item in read_csv(path.with_suffix(".csv")):
            if item["surprisal"]:
                key = item["subset"], item["condition"], int(item["region"])
                by_item[key][item["item"]].append(float(item["surprisal"]))
                examples.setdefault(key, item["text"])
    for (subset, condition, region), items in by_item.items():
        means = np.array([np.mean(seeds) for seeds in items.values()])
        margin = 1.96 * means.std(ddof=1) / np.sqrt(len(means)) if len(means) > 1 else 0.0
        mean = float(means.mean())
        yield {
            "panel": f"{subset.replace('_', ' ')}: {group.label}",
            "condition": condition,
            "region": region,
            "example": examples[subset, condition, region],
            "surprisal": mean,
            "low": mean - float(margin),
            "high": mean + float(margin),
            "items": len(means),
        }


def _draw(rows: Sequence[Row], axes: Axes) -> None:
    conditions = list(dict.fromkeys(row["condition"] for row in rows))
    for index, condition in enumerate(conditions):
        own = [row for row in rows if row["condition"] == condition]
        x, y, high = (
            np.array([row[key] for row in own]) for key in ("region", "surprisal", "high")
        )
        apart = 0.3 * ((index + 0.5) / len(conditions) - 0.5)  # So that no point hides another.
        style = look(index, markersize=3.5, linewidth=1, elinewidth=0.8)
        axes.errorbar(x + apart, y, high - y, label=condition, **style)
    examples = {row["region"]: printable(row["example"]) for row in reversed(rows)}
    room = max(4, 36 // len(examples))
    short = {
        n: text if len(text) <= room else f"…{text[1 - room :]}" for n, text in examples.items()
    }
    axes.set_xticks(sorted(short), [f"{n}\n{short[n]}" for n in sorted(short)], fontsize=6.5)
    axes.set(xlabel="region", ylabel="surprisal (nats)", xlim=(0.5, max(short) + 0.5))
