"""Fung et al.'s Figure 1: a bar per model and data size, and a dot per seed."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from babylm.report.chart import INTERVALS, Chart, look
from babylm.report.groups import (
    PAIR_TASKS,
    Found,
    Group,
    by_stage,
    caption_start,
    labels,
    mean_and_interval,
    mean_and_range,
    results_by_method,
)

HATCHES = ("", "//", "..", "xx")
Measure = tuple[str, str, str]  # task, subset, metric


def word_order_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    groups = [group for group in groups if {"word-order", "function-words"} & group.results.keys()]
    rows = [row for group in groups for row in group.results.get("word-order", [])]
    measures = {"function words": ("function-words", "all", "accuracy")}
    for length in dict.fromkeys(row["subset"] for row in rows if row["subset"] != "all"):
        for judge in ("head", "surprisal"):
            measures[f"{length}, by {judge}"] = "word-order", length, f"{judge}_accuracy"
    measures["BLiMP"] = "blimp", "all", "accuracy"
    measures["BLiMP: Quantifiers"] = "blimp", "category:quantifiers", "accuracy"
    measures |= {"Zorro": ("zorro", "all", "accuracy"), "pairs": ("pairs", "all", "accuracy")}
    panels, methods = [], dict[str, None]()
    for title, (task, subset, metric) in measures.items():
        by_method = results_by_method(groups, task)
        for method, found in by_method.items():
            if any(by_stage(rows, subset, metric) for _, rows in found):
                name = f"{title} ({method})" if len(by_method) > 1 else title
                panels.append((name, partial(_draw, groups, found, (task, subset, metric))))
                methods[caption_start(f"{task}, {method}", found)] = None
    caption = (
        f"{''.join(methods)}At the last stage evaluated. A bar is the mean, a dot is a "
        "seed, and the "
    )
    caption += "grey line is chance. A model without the order head has no bar for it. "
    caption += f"{INTERVALS} Minimal pairs share templates, so a single run has none there."
    if panels:
        yield Chart("word-order", "With and without the order head", caption, panels, shape=0.9)


def _draw(groups: Sequence[Group], results: Found, measure: Measure, axes: Axes) -> None:
    task, subset, metric = measure
    names = labels([group.config for group in groups], ignore=["data.train_tokens"])
    if len({(n, g.config.data.train_tokens) for n, g in zip(names, groups, strict=True)}) < len(
        groups
    ):
        names = [group.label for group in groups]  # their settings do not tell them apart
    for setting, model in (("False", "baseline"), ("True", "with the order head")):
        names = [name.replace(f"word_order.enabled={setting}", model) for name in names]
    rows_of = {group.index: rows for group, rows in results}
    models = list(dict.fromkeys(names))
    sizes = sorted({g.config.data.train_tokens for g in groups}, key=lambda size: size or np.inf)
    width = 0.8 / len(models)
    for group, name in zip(groups, names, strict=True):
        if found := by_stage(rows_of.get(group.index, []), subset, metric):
            rows, index = found[max(found)], models.index(name)
            x = sizes.index(group.config.data.train_tokens) + width * (index + 0.5) - 0.4
            mean, low, high = 100 * np.array(
                (mean_and_range if task in PAIR_TASKS else mean_and_interval)(rows)
            )
            style = {"color": look(index)["color"], "hatch": HATCHES[index % 4], "ec": "white"}
            axes.bar(x, mean, width, yerr=[[mean - low], [high - mean]], label=name, **style)
            beside = x + width / 3 * (np.arange(len(rows)) - (len(rows) - 1) / 2) / len(rows)
            axes.plot(beside, [100 * row["value"] for row in rows], "ok", markersize=3)
            top = max(high, *(100 * row["value"] for row in rows))
            turn = 90 if len(models) * len(sizes) > 2 else 0  # so that neighbours do not touch
            axes.text(x, top + 4, f"{mean:.1f}", ha="center", va="bottom", size=7, rotation=turn)
    if task != "function-words":
        axes.axhline(50, color="#999999", linewidth=0.8)
    axes.set_xticks(range(len(sizes)), list(map(_short, sizes)))
    axes.set(
        xlabel="training tokens", ylabel="accuracy (%)", ylim=(0, 130), yticks=range(0, 101, 25)
    )
    axes.set_xlim(-0.6, len(sizes) - 0.4)


def _short(tokens: int | None) -> str:
    if not tokens:
        return "all"
    return f"{tokens / 1e6:g}M" if tokens >= 1e6 else f"{tokens / 1e3:g}k"
