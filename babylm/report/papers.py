"""The two papers' other figures: GLUE, attention, embeddings and word order."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from babylm.evaluation.glue import TASKS
from babylm.report.chart import (
    GREY,
    INTERVALS,
    RANGES,
    Chart,
    draw_by_stage,
    look,
    printable,
    stage_axis,
)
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
from babylm.runs.results import Row, detail_path, method_of
from babylm.tables import read_csv

# GLUE by age (Shah, Figure 4).


def glue_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "glue").items():
        names = [n for n in TASKS if any(row["subset"] == n for _, rows in found for row in rows)]
        caption = (
            f"{caption_start(method, found)}Dev accuracy after fine-tuning. Shah reports no change "
        )
        caption += f"with age. F1 and MCC are in the table. {RANGES}"
        if panels := [(TASKS[name].folder, partial(_draw_glue, found, name)) for name in names]:
            yield Chart("glue", "GLUE by age", caption, panels)


def _draw_glue(found: Found, name: str, axes: Axes) -> None:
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


# Inside the model, by age: attention (Shah, Figure 5) and embeddings (Figure 6).


def details(row: Row, suffix: str) -> Path:
    method = method_of({key: value for key, value in row.items() if key != "run"})
    folder = row["run"].path / "results"
    return detail_path(folder, row["task"], row["stage"], method).with_suffix(suffix)


def _first_runs(groups: Sequence[Group], task: str) -> Iterator[tuple[str, str, list[Row]]]:
    """For each group and method, a summary row per stage. Maps of two seeds cannot be averaged."""
    for method, found in results_by_method(groups, task).items():
        for _, rows in found:
            stages = {row["stage"]: row for row in rows if row["run"] == rows[0]["run"]}
            yield rows[0]["run"].path.name, caption_start(method, found), list(stages.values())


def attention_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for name, method, rows in _first_runs(groups, "attention"):
        maps = {}
        for row in rows:
            torn = suppress(OSError, ValueError, EOFError, zipfile.BadZipFile)
            with torn, details(row, ".npz").open("rb") as stream:
                arrays = np.load(stream)
                maps[row["stage"]] = arrays["tokens"].tolist(), arrays["shown"]
        top = max((weights.max() for _, weights in maps.values()), default=1)
        panels = [(f"stage {n}", partial(_draw_map, *found, top)) for n, found in maps.items()]
        caption = f"Run {name}. {method}A row shows where its token looks: white is a weight "
        caption += f"of 0, and the darkest blue {top:.2f}. Unless one is named, layers and heads "
        caption += "are averaged."
        if panels:
            columns = 4 if max(len(tokens) for tokens, _ in maps.values()) < 16 else 2
            yield Chart("attention", "Attention by age", caption, panels, columns, shape=0.95)


def _draw_map(tokens: list[str], weights: np.ndarray, top: float, axes: Axes) -> None:
    axes.imshow(weights, cmap="Blues", vmin=0, vmax=top)
    names, size = list(map(printable, tokens)), min(7, 200 / len(tokens))
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)


def embedding_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "embeddings").items():
        caption = caption_start(method, found)
        caption += "The silhouette is 0 when a word is no nearer its own group than the next, and "
        caption += "1 when groups are far apart. It uses cosine distance at full width."
        panels = [("all groups", partial(_draw_silhouette, found))]
        yield Chart("silhouette", "Do words of a kind gather?", caption, panels, shape=0.6)
    for name, method, rows in _first_runs(groups, "embeddings"):
        maps = {row["stage"]: read_csv(details(row, ".csv")) for row in rows}
        panels = [
            (f"stage {stage}", partial(_draw_words, items, named=stage == max(maps)))
            for stage, items in maps.items()
            if items
        ]
        caption = f"Run {name}. {method}The first two principal components, "
        caption += "turned to match the last stage's. The last map names a word of each group."
        if panels:
            yield Chart("embeddings", "Word groups by age", caption, panels, shape=0.95)


def _draw_silhouette(found: Found, axes: Axes) -> None:
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, "all", "silhouette"), 1)
    stage_axis(axes, "silhouette", found[0][0])


def _draw_words(items: list[dict[str, str]], axes: Axes, named: bool) -> None:
    for index, group in enumerate(dict.fromkeys(item["group"] for item in items)):
        words = [item for item in items if item["group"] == group]
        x, y = ([float(word[axis]) for word in words] for axis in "xy")
        [line] = axes.plot(x, y, ls="none", markersize=3, alpha=0.8, label=group, **look(index))
        line._names = [word["word"] for word in words]  # type: ignore[attr-defined]
        if named:
            word = printable(words[0]["word"])
            axes.annotate(word, (x[0], y[0]), (3, 3), textcoords="offset points", fontsize=6)
    axes.set(xticks=[], yticks=[])
    axes.set_aspect("equal", "datalim")
    for spine in axes.spines.values():
        spine.set(visible=True, color="#cccccc")


# Fung et al.'s Figure 1: a bar per model and data size, and a dot per seed.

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
                panels.append((name, partial(_draw_bars, groups, found, (task, subset, metric))))
                methods[caption_start(f"{task}, {method}", found)] = None
    caption = (
        f"{''.join(methods)}At the last stage evaluated. A bar is the mean, a dot is a "
        "seed, and the "
    )
    caption += "grey line is chance. A model without the order head has no bar for it. "
    caption += f"{INTERVALS} Minimal pairs share templates, so a single run has none there."
    if panels:
        yield Chart("word-order", "With and without the order head", caption, panels, shape=0.9)


def _draw_bars(groups: Sequence[Group], results: Found, measure: Measure, axes: Axes) -> None:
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
