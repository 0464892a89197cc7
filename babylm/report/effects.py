"""Charts of effects: by region of a sentence, by layer and head, and by kind of speech."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from babylm.files import atomic_write
from babylm.report.chart import GREY, STYLE, Chart, look, printable
from babylm.report.grammar import grammar_charts
from babylm.report.groups import Group, caption_start, results_by_method
from babylm.report.learning import plain_charts
from babylm.runs.results import Row, detail_path, method_of
from babylm.tables import read_csv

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


def _means(rows: Sequence[Row], metric: str, stage: int) -> dict[tuple[int, ...], float]:
    """Over seeds, by the numbers in the subset's name."""
    found: dict[tuple[int, ...], list[float]] = {}
    for row in rows:
        if (row["metric"], row["stage"]) == (metric, stage) and row["subset"] != "all":
            place = tuple(map(int, re.findall(r"\d+", row["subset"])))
            found.setdefault(place, []).append(row["value"])
    return {place: float(np.mean(values)) for place, values in sorted(found.items())}


def probe_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "probe").items():
        caption = caption_start(method, found) + (
            "Accuracy on words that the probe never saw, as the mean over seeds. Layer 0 is the "
            "embeddings. Stage 0 is the untrained model, and shows what needs no learning."
        )
        panels = [(group.label, partial(_draw_probe, rows)) for group, rows in found]
        yield Chart("probe", "What can be read from each layer", caption, panels, 2)


def _draw_probe(rows: Sequence[Row], axes: Axes) -> None:
    def draw(metric: str, stage: int, **style: object) -> None:
        means = _means(rows, metric, stage)
        axes.plot([layer for (layer,) in means], 100 * np.array([*means.values()]), **style)  # type: ignore[arg-type]

    stages = sorted({row["stage"] for row in rows})
    for stage in stages:
        colour = colormaps["viridis_r"](0.15 + 0.85 * stage / max(1, stages[-1])) if stage else "k"
        draw("accuracy", stage, color=colour, marker="o", markersize=3, label=f"stage {stage}")
    draw("control", stages[-1], color=GREY, linestyle="--", label="random labels")
    draw("majority", stages[-1], color=GREY, linestyle=":", label="the commonest label")
    axes.set(
        xlabel="layer",
        ylabel="accuracy (%)",
        xticks=[n for (n,) in _means(rows, "accuracy", stages[-1])],
    )


def ablation_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    """Two seeds give a job to different heads, so only each group's first run is drawn."""
    for method, found in results_by_method(groups, "ablate").items():
        for _, rows in found:
            run = rows[0]["run"]
            caption = (
                f"Run {run.path.name}. {caption_start(method, found)}A cell is the effect, in "
            )
            caption += "nats, that is lost when that head's output is replaced by its mean."
            own = [row for row in rows if row["run"] == run]
            yield _grids("ablate", "What each head does", caption, own, "effect_lost", "head", None)


def patching_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    for method, found in results_by_method(groups, "patch").items():
        for group, rows in found:
            caption = f"{group.label}. {caption_start(method, found)}A cell is the share of the "
            caption += (
                "effect that comes with the other context's vectors at that layer and region, "
            )
            caption += "as the mean over seeds. It means little where the effect is near 0."
            own = [row for row in rows if "region" in row["subset"] or row["subset"] == "all"]
            yield _grids(
                "patch", "Where the effect is carried", caption, own, "restored", "region", 1
            )


def _grids(
    name: str,
    title: str,
    caption: str,
    rows: list[Row],
    metric: str,
    across: str,
    top: float | None,
) -> Chart:
    """A grid for each stage, with the layers upwards, and one scale of colour for all."""
    grids = {stage: _means(rows, metric, stage) for stage in sorted({r["stage"] for r in rows})}
    top = top or max((abs(v) for grid in grids.values() for v in grid.values()), default=0) or 1
    panels, points = [], []
    for stage, grid in grids.items():
        effect = np.mean(
            [r["value"] for r in rows if (r["metric"], r["stage"]) == ("effect", stage)]
        )
        if grid:
            panels.append(
                (f"stage {stage}: effect {effect:.2f}", partial(_draw_grid, grid, across, top))
            )
        points += [{"stage": stage, "layer": y, across: x, metric: v} for (y, x), v in grid.items()]
    return Chart(name, title, caption, panels, min(4, len(panels)), 0.95, points=points)


def _draw_grid(grid: dict[tuple[int, ...], float], across: str, top: float, axes: Axes) -> None:
    layers, columns = (sorted(set(places)) for places in zip(*grid, strict=True))
    values = np.array([[grid.get((y, x), np.nan) for x in columns] for y in layers])
    axes.imshow(values, cmap="RdBu", vmin=-top, vmax=top, origin="lower", aspect="auto")
    if len(columns) <= 6:
        for (y, x), value in np.ndenumerate(values):
            colour = "white" if abs(value) > 0.6 * top else "black"
            axes.text(
                x, y, f"{round(value, 2) + 0:.2f}", ha="center", va="center", size=6, color=colour
            )
    axes.set_xticks(range(len(columns)), list(map(str, columns)))
    axes.set_yticks(range(len(layers)), list(map(str, layers)))
    axes.set(xlabel=across, ylabel="layer")


def draw_effects(rows: Sequence[Row], path: Path) -> Path:
    """Only an effect that was found has its number, with its interval."""
    kinds, tests = (list(dict.fromkeys(row[key] for row in rows)) for key in ("kind", "test"))
    effects = np.array([row["effect"] for row in rows]).reshape(len(kinds), len(tests))
    top = abs(effects).max() or 1
    with matplotlib.rc_context(STYLE):
        figure = Figure((2.6 + 0.42 * len(tests), 1.5 + 0.3 * len(kinds)), layout="constrained")
        axes = figure.subplots()
        image = axes.imshow(effects, cmap="RdBu", vmin=-top, vmax=top, aspect="auto")
        figure.colorbar(image, label="effect of hearing it (nats)", shrink=0.6)
        for row in (row for row in rows if row["p"] < 0.05):
            text = f"{row['effect']:.2f}\n±{row['high'] - row['effect']:.2f}"
            colour = "white" if abs(row["effect"]) > 0.6 * top else "black"
            place = tests.index(row["test"]), kinds.index(row["kind"])
            axes.text(*place, text, ha="center", va="center", size=6, color=colour)
        axes.set_yticks(range(len(kinds)), list(map(printable, kinds)))
        axes.set_xticks(range(len(tests)), list(map(printable, tests)), rotation=40, ha="right")
        figure.savefig(content := io.BytesIO(), format="png", dpi=160)
    with atomic_write(path) as stream:
        stream.write(content.getvalue())
    return path
