"""Charts of learning over time: loss, perplexity, scores by step, and sampled utterances."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from textwrap import shorten

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from babylm.report.chart import (
    RANGES,
    Chart,
    draw_by_stage,
    html_table,
    look,
    printable,
    stage_axis,
)
from babylm.report.grammar import MOST_PANELS
from babylm.report.groups import Found, Group, by_stage, caption_start, results_by_method
from babylm.runs.folder import Run
from babylm.runs.results import EXAMPLES_FOLDER, Row, is_share
from babylm.tables import read_csv


def learning_charts(groups: Sequence[Group]) -> Iterator[Chart]:
    logs = [(group, run.metrics()) for group in groups for run in group.runs]
    names = dict.fromkeys(name for _, log in logs for row in log for name in row.get("losses", ()))
    if names:
        panels = [(f"{name} objective", partial(_draw_loss, logs, name)) for name in names]
        caption = "A line per run. Vertical lines mark the ends of the first run's stages."
        yield Chart("loss", "Training loss", caption, panels, columns=2, shape=0.6)

    panels = []
    for group in groups:
        rows = [row for g, log in logs if g is group for row in log if "perplexity" in row]
        if rows:
            panels.append((f"{group.label}: all held-out text", partial(_draw_grid, rows)))
        if new := [r | {"perplexity": r["perplexity_new"]} for r in rows if "perplexity_new" in r]:
            shares = [share for share in new[0]["share_new"].values() if share is not None] or [0]
            low, high = f"{min(shares):.0%}", f"{max(shares):.0%}"
            span = low if low == high else f"{low} to {high}"
            title = f"new utterances only ({span} of it)"
            panels.append((title, partial(_draw_grid, new)))
    if panels:
        caption = "Lower is better; the geometric mean over seeds. Read down a column: a value "
        caption += "that rises again shows the model forgetting that stage's speech. An "
        caption += "utterance is new if it is nowhere in the training text."
        yield Chart("perplexity", "Perplexity on held-out text", caption, panels, columns=2)


def _draw_loss(logs: list[tuple[Group, list[dict]]], name: str, axes: Axes) -> None:
    logs = [(group, log) for group, log in logs if any(name in r.get("losses", ()) for r in log)]
    for group, log in logs:
        points = [(r["step"], r["losses"][name]) for r in log if name in r.get("losses", ())]
        style = look(group.index)
        style.update(markevery=0.2, markersize=3, linewidth=1)
        axes.plot(*zip(*points, strict=True), label=group.label, **style)
    for row in logs[0][1]:
        if "perplexity" in row and row["step"]:
            axes.axvline(row["step"], color="#dddddd", linewidth=0.8, zorder=0)
    axes.set(xlabel="step", ylabel="cross-entropy (nats)")


def _draw_grid(rows: list[dict], axes: Axes) -> None:
    stages, ages = sorted({row["stage"] for row in rows}), list(rows[0]["perplexity"])
    logs = np.zeros((len(stages), len(ages)))
    for y, x in np.ndindex(logs.shape):
        values = [r["perplexity"].get(ages[x]) or np.nan for r in rows if r["stage"] == stages[y]]
        logs[y, x] = np.log(values).mean()
    trained = logs[1:][np.isfinite(logs[1:])]  # stage 0 would flatten the scale
    low, high = (trained.min(), trained.max() + 1e-9) if trained.size else (0, 1)
    shades = LogNorm(np.exp(low), np.exp(high))
    axes.imshow(np.exp(logs), cmap="Blues", aspect="auto", norm=shades)
    for (y, x), value in np.ndenumerate(np.exp(logs)):
        text = "-" if np.isnan(value) else f"{value:,.{int(value < 100)}f}"
        colour = "white" if logs[y, x] > low + 0.6 * (high - low) else "black"
        axes.text(x, y, text, ha="center", va="center", color=colour, fontsize=6)
    axes.set_xticks(range(len(ages)), ages)
    axes.set_yticks(range(len(stages)), map(str, stages))
    axes.set(xlabel="held-out text of stage", ylabel="after stage")


STEP_COLUMNS = ("step", "words", "in_stage")


def step_charts(tasks: Sequence[str], groups: Sequence[Group]) -> Iterator[Chart]:
    for task in tasks:
        regrouped = [replace(g, results={task: list(_as_curves(g, task))}) for g in groups]
        for method, found in results_by_method(regrouped, task).items():
            rows = [row for _, own in found for row in own]
            metric = next((row for row in rows if row["subset"] == "all"), rows[0])["metric"]
            parts = list(dict.fromkeys(row["subset"] for row in rows if row["metric"] == metric))
            parts.sort(key=lambda part: part != "all")
            if parts[0] == "all" and len(parts) == 2:
                parts.pop()  # The mean of one part is that part.
            titles = ["overall" if part == "all" else part.replace("_", " ") for part in parts]
            panels = [
                (t, partial(_draw, found, p, metric)) for t, p in zip(titles, parts, strict=True)
            ]
            caption = caption_start(method, found) + (
                "Each line is one run. A dot marks acquired_at: from there on, the score stays at "
                "or above the threshold. A line without one never acquires it. The numbers along "
                "the top mark the ends of the first run's stages, by the child's age if any."
            )
            title = f"{task.removesuffix('-steps')}, step by step"
            yield Chart(task, title, caption, panels[:MOST_PANELS], shape=0.8)


def _as_curves(group: Group, task: str) -> Iterator[Row]:
    """When a row was measured is no part of its method, so it goes where methods are not read."""
    rows = group.results.get(task, [])
    last = {row["run"]: row["stage"] for row in rows}  # An earlier stage's curve is part of this.
    for row in (row for row in rows if row["stage"] == last[row["run"]]):
        when = {"n": (row["step"], row["words"])}
        yield {key: value for key, value in row.items() if key not in STEP_COLUMNS} | when


def _draw(found: Found, part: str, metric: str, axes: Axes) -> None:
    scale = 100 if is_share(metric) else 1
    for group, rows in found:
        curves: dict[Run, dict[tuple[int, int], float]] = defaultdict(dict)  # by step and words
        acquired = {}
        for row in (row for row in rows if row["subset"] == part):
            if row["metric"] == metric:
                curves[row["run"]][row["n"]] = scale * row["value"]
            elif row["metric"] == "acquired_at":
                acquired[row["run"]] = row["value"]
        for run, curve in curves.items():
            steps, words = np.array(sorted(curve)).T
            values, style = np.array([curve[when] for when in sorted(curve)]), look(group.index)
            axes.plot(words / 1e6, values, color=style["color"], linewidth=0.9, label=group.label)
            at = steps == acquired.get(run)
            axes.plot(words[at] / 1e6, values[at], ms=4, ls="", label="_acquired_at", **style)
    _mark_stages(found[0][0], axes)
    axes.set(xlabel="words heard (millions)", ylabel=f"{metric} (%)" if scale == 100 else metric)
    if scale == 100:
        axes.set_ylim(-4, 104)


def _mark_stages(group: Group, axes: Axes) -> None:
    meta, heard, labelled_at = group.runs[0].meta(), 0.0, -np.inf
    words, end = meta.get("words_heard", {}), axes.dataLim.x1
    places, names = list[float](), list[str]()
    for stage, count in words.items() if len(words) > 1 else ():
        heard += count * meta.get("passes", {}).get(stage, 1) / 1e6
        if labelled_at + end / 12 < heard <= 1.01 * end:  # Labels that would overlap are left out.
            name = group.places[int(stage)] if "age" in group.axis else int(stage)
            places, names, labelled_at = [*places, heard], [*names, f"{name:g}"], heard
    axes.secondary_xaxis("top").set_xticks(places, names, fontsize=6)


def sample_tables(groups: Sequence[Group]) -> Iterator[Chart]:
    for group in (group for group in groups if group.runs):
        run = group.runs[0]
        rows = [
            [f"{place:.3g}", shorten(printable(row["text"]), 120)]
            for stage, place in group.places.items()
            for row in read_csv(run.results / EXAMPLES_FOLDER / f"samples-stage-{stage}.csv")
        ]
        if rows:
            header = [group.axis, "the first five samples, at temperature 1"]
            table = html_table(header, rows, wrap=True)
            yield Chart("samples", f"{group.label}, run {run.path.name}", "", [], html=table)


# A chart by stage for any task that has none of its own, such as one that a student has added.

_MOST_PANELS = 12


def plain_charts(
    tasks: Sequence[str], groups: Sequence[Group], subsets: str = "all"
) -> Iterator[Chart]:
    """A panel for each metric of the subsets whose names start so, or else of every subset."""
    for task in tasks:
        for method, found in results_by_method(groups, task).items():
            measures = dict.fromkeys((r["subset"], r["metric"]) for _, rows in found for r in rows)
            chosen = [pair for pair in measures if pair[0].startswith(subsets)] or list(measures)
            panels = [
                (metric if subset == "all" else subset, partial(_draw_plain, found, subset, metric))
                for subset, metric in chosen[:_MOST_PANELS]
            ]
            caption = caption_start(method, found) + RANGES
            yield Chart(re.sub(r"[^\w-]", "-", task), f"{task}, by stage", caption, panels, 3)


def _draw_plain(found: Found, subset: str, metric: str, axes: Axes) -> None:
    scale, unit = (100, f"{metric} (%)") if is_share(metric) else (1, metric)
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, subset, metric), scale)
    stage_axis(axes, unit, found[0][0])
