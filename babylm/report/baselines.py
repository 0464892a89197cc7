"""The unigram and the trigram that stand beside a result: the same test, on the same speech."""

from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO

import torch
from matplotlib.axes import Axes

from babylm.data import synthetic
from babylm.evaluation.request import Request
from babylm.evaluation.runner import run_task
from babylm.messages import UserError, notice
from babylm.report.chart import GREY, look
from babylm.report.groups import Found, Group, by_stage
from babylm.runs.results import Row
from babylm.runs.store import Store

_LOOKS = {"unigram": (":", "1"), "bigram": ("-.", "2"), "trigram": ("--", "+")}
Baselines = list[tuple[str, Group, list[Row]]]  # a label, the group whose speech, and the rows


def baselines_for(task: str, found: Found) -> tuple[Baselines, str]:
    """Those of each group's first run, and what a caption should say of them."""
    lines: dict[tuple, tuple[str, Group, list[Row]]] = {}
    said = "N-grams are of the text that the first seed had trained on by then. "
    for group, rows in found:
        own = [row for row in rows if row["run"] == rows[0]["run"]]
        try:
            for name, computed in _compute(task, own, _asked_for(group, task)).items():
                values = [(group.places.get(r["stage"]), r["value"]) for r in computed]
                lines.setdefault((name, *values), (name, group, computed))  # the same speech, once
        except UserError as error:
            said = "Some n-grams are missing, since their corpus or test is no longer as it was. "
            notice(f"The report lacks the n-grams for {task} of {own[0]['run'].path}. {error}")
    several = len({group.index for _, group, _ in lines.values()}) > 1
    return [(f"{n} of {g.label}" if several else n, g, rows) for n, g, rows in lines.values()], said


def _asked_for(group: Group, task: str) -> list[str]:
    bigram = any(row.get("baseline") == "bigram" for row in group.results.get(task, []))
    return ["unigram", *["bigram"] * bigram, "trigram"]


def request_of(rows: Sequence[Row]) -> Request:
    """What was asked, from what one run's rows of one method record."""
    row, stages = rows[0], sorted({row["stage"] for row in rows})
    name = row.get("data") if row.get("data") not in (row["task"], synthetic.NAME) else None
    options = (option.partition("=") for option in (row.get("options") or "").split("; ") if option)
    return replace(
        Request.of_run(row["run"], stages, torch.device("cpu")),
        data=Store.of(row["run"]).source_of(name) if name else None,
        limit=int(row["limit"]) if row.get("limit") else None,
        seed=int(row.get("seed") or 0),
        settings={key: value for key, _, value in options},
        brief=True,
    )


def _compute(task: str, rows: Sequence[Row], names: list[str]) -> dict[str, list[Row]]:
    request, store, found = request_of(rows), Store.of_baselines(rows[0]["run"]), {}
    for name in names:
        with redirect_stderr(StringIO()):  # its notices were given when the model took the test
            found[name] = run_task(task, replace(request, baseline=name), store).rows
        if rows[0].get("data_digest") not in (None, "", found[name][0].get("data_digest")):
            raise UserError(f"{request.data} has changed since it was scored.")
    return found


def draw_baselines(axes: Axes, baselines: Baselines, subset: str, metric: str = "accuracy") -> None:
    axes.axhline(50, color="#bbbbbb", linewidth=0.8, label="chance", zorder=0)
    for label, group, rows in baselines:
        if points := by_stage([r for r in rows if r["value"] is not None], subset, metric):
            line, marker = _LOOKS[rows[0]["baseline"]]
            colour = look(group.index)["color"] if " of " in label else GREY
            x, y = (
                [group.places.get(s, s) for s in points],
                [100 * r[0]["value"] for r in points.values()],
            )
            axes.plot(
                x,
                y,
                linestyle=line,
                marker=marker,
                color=colour,
                linewidth=0.9,
                markersize=4,
                label=label,
            )
