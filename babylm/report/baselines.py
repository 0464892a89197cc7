"""The unigram and the trigram that stand beside a result: the same test, on the same speech."""

from matplotlib.axes import Axes

from babylm.report.chart import GREY, look
from babylm.report.groups import Found, Group, by_stage
from babylm.runs.results import BASELINES_FOLDER, Row, read_rows

_SAME_TEST = ("data", "data_digest", "limit", "options", "seed")
_LOOKS = {"unigram": (":", "1"), "bigram": ("-.", "2"), "trigram": ("--", "+")}
Baselines = list[tuple[str, Group, list[Row]]]  # a label, the group whose speech, and the rows


def baselines_for(task: str, found: Found) -> tuple[Baselines, str]:
    """Those of each group's first run, and what a caption should say of them."""
    lines: dict[tuple, tuple[str, Group, list[Row]]] = {}
    for group, rows in found:
        run, stages = rows[0]["run"], {row["stage"] for row in rows}
        asked_for = [row for row in group.results.get(task, []) if row["run"] == run]
        counted = {
            (row["baseline"], row["stage"], row["subset"], row["metric"]): row
            for row in [*asked_for, *read_rows(run.results / BASELINES_FOLDER, task)]
            if row.get("baseline") and row["stage"] in stages
            if all(row.get(key) == rows[0].get(key) for key in _SAME_TEST)
        }
        for name in _LOOKS:
            if own := [row for row in counted.values() if row["baseline"] == name]:
                values = [(group.places.get(r["stage"]), r["value"]) for r in own]
                lines.setdefault((name, *values), (name, group, own))  # the same speech, once
    several = len({group.index for _, group, _ in lines.values()}) > 1
    said = "N-grams are of the text that the first seed had trained on by then. " if lines else ""
    return [(f"{n} of {g.label}" if several else n, g, rows) for n, g, rows in lines.values()], said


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
