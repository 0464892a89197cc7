"""Kinds of speech by tests: the effect of hearing each kind."""

import io
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from babylm.files import atomic_write
from babylm.report.chart import STYLE, printable
from babylm.runs.results import Row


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
