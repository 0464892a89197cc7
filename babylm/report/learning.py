"""How training went: the loss by step, and perplexity for every age after every stage."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from babylm.report.chart import Chart, look
from babylm.report.groups import Group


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
            title = f"new utterances only ({min(shares):.0%} to {max(shares):.0%} of it)"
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
