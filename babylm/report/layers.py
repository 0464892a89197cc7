"""Probes by layer and age, heads by what is lost without them, and layers by regions."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from babylm.report.chart import GREY, Chart
from babylm.report.groups import Group, caption_start, results_by_method
from babylm.runs.results import Row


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
    for (y, x), value in np.ndenumerate(values) if len(columns) <= 6 else ():
        colour = "white" if abs(value) > 0.6 * top else "black"
        axes.text(
            x, y, f"{round(value, 2) + 0:.2f}", ha="center", va="center", size=6, color=colour
        )
    axes.set_xticks(range(len(columns)), list(map(str, columns)))
    axes.set_yticks(range(len(layers)), list(map(str, layers)))
    axes.set(xlabel=across, ylabel="layer")
