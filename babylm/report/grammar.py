"""Charts for minimal pairs: accuracy by age beside the n-grams (Shah, Figure 3), and mistakes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from html import escape

from matplotlib.axes import Axes

from babylm.config import DataConfig
from babylm.report import published
from babylm.report.chart import COLOURS, GREY, RANGES, Chart, draw_by_stage, look, stage_axis
from babylm.report.groups import (
    PAIR_TASKS,
    Found,
    Group,
    by_stage,
    caption_start,
    results_by_method,
)
from babylm.report.papers import details
from babylm.runs.results import BASELINES_FOLDER, EXAMPLES_FOLDER, Row, is_same_test, read_rows
from babylm.tables import read_csv

MOST_PANELS = 24  # in one figure
_MOST_FIGURES = 4  # of a test's parts


Baselines = list[tuple[str, Group, list[Row]]]  # a label, the group whose speech, and the rows


def grammar_charts(task: str, groups: Sequence[Group], fit: bool = False) -> Iterator[Chart]:
    for method, found in results_by_method(groups, task).items():
        shown = [row for _, rows in found for row in rows]
        if not any(row["metric"] == "accuracy" for row in shown):
            continue
        scoring, (baselines, about) = shown[0].get("scoring", ""), baselines_for(task, found)
        caption = caption_start(method, found)
        if any(row["stage"] == 0 for row in shown):
            caption += "The first point is the untrained model. "
        caption += about + RANGES
        if fit:
            caption += " The thin curve is a cubic fit, and no measurement."
        # Published values are for the whole suite, so a part of it has none to compare with.
        whole = all(row["value"] == row["n"] for row in shown if row["metric"] == "paradigms")
        draw = partial(_draw, found, baselines, task, scoring, fit)
        name, title = f"{task}-{scoring}", f"{shown[0].get('data') or task}, by {scoring} scoring"
        if any(row["subset"] == "all" and row["metric"] == "accuracy" for row in shown):
            overall = [("mean over paradigms", partial(draw, "all", whole))]
            yield Chart(name, f"{title}: overall", caption, overall, columns=1)

        subsets = dict.fromkeys(r["subset"] for r in shown if r["metric"] == "accuracy")
        parts = sorted(
            (s for s in subsets if s != "all"), key=lambda s: not s.startswith("category:")
        )
        starts = range(0, len(parts) if len(parts) > 1 else 0, MOST_PANELS)
        rest = " The table holds the others." * (len(starts) > _MOST_FIGURES)
        for start in starts[:_MOST_FIGURES]:
            panels = [
                (_title(s), partial(draw, s, True)) for s in parts[start : start + MOST_PANELS]
            ]
            columns = 3 if len(panels) in (3, 5, 6, 9) else 4
            yield Chart(f"{name}-parts", f"{title}: in parts", caption + rest, panels, columns, 0.8)
        of_pairs = found[:4] if task in PAIR_TASKS else []
        if mistakes := "".join(worst_pairs(group, rows) for group, rows in of_pairs):
            yield Chart(
                f"{name}-mistakes", f"{title}: the pairs that are most wrong", "", [], html=mistakes
            )


def _title(subset: str) -> str:
    return ": ".join(subset.replace("category:", "all of ").replace("_", " ").rsplit("-", 1))


def _draw(
    found: Found,
    baselines: Baselines,
    task: str,
    scoring: str,
    fit: bool,
    subset: str,
    compare: bool,
    axes: Axes,
) -> None:
    for group, rows in found:
        draw_by_stage(axes, group, by_stage(rows, subset, "accuracy"), cubic=fit)
    stated = by_stage(found[0][1], subset, "chance")  # A prediction with `and` has a lower one.
    draw_baselines(axes, baselines, subset, next((r[0]["value"] for r in stated.values()), 0.5))
    if compare and (value := published.babyberta(task, subset, scoring)):
        axes.axhline(
            value,
            color="#CC79A7",
            linestyle=(0, (6, 2)),
            linewidth=1,
            label="BabyBERTa (published)",
        )
    values = published.shah(task, subset) if compare else []
    places: list[float] = list(range(len(values)))  # Among words, they go where our years end.
    if "age" not in found[0][0].axis:
        yearly = [g for g, _ in found if g.config.data.age_edges == DataConfig().age_edges]
        places = [yearly[0].places[age] for age in range(len(values))] if yearly else []
    if places:
        label = "Shah (published)" if scoring == "holistic" else "Shah (published, holistic)"
        axes.plot(places, values, "x", color="black", markersize=3.5, label=label)
    stage_axis(axes, "accuracy (%)", found[0][0])
    if subset != "all":
        axes.set_ylim(-4, 104)
    else:  # a chart near chance must not magnify its noise
        low, high = axes.get_ylim()
        axes.set_ylim(min(low, 45), max(high, 55))


_LOOKS = {"unigram": (":", "1"), "bigram": ("-.", "2"), "trigram": ("--", "+")}
_LOOKS |= {"4-gram": ("--", "3"), "5-gram": ("--", "4")}
_DASHES = [(0, (4, 1)), (0, (4, 1, 1, 1)), (0, (4, 1, 1, 1, 1, 1)), (0, (1, 1))]  # for others


def baselines_for(task: str, found: Found) -> tuple[Baselines, str]:
    """Those of each group's first run, and what a caption should say of them."""
    lines: dict[tuple, tuple[str, Group, list[Row]]] = {}
    for group, rows in found:
        run, stages = rows[0]["run"], {row["stage"] for row in rows}
        asked_for = [row for row in group.results.get(task, []) if row["run"] == run]
        counted = {
            (row["baseline"], row["stage"], row["subset"], row["metric"]): row
            for row in [*asked_for, *read_rows(run.results / BASELINES_FOLDER, task)]
            if row.get("baseline")
            and row["stage"] in (*stages, None)
            and is_same_test(row, rows[0])
        }
        for name in dict.fromkeys([*_LOOKS, *(row["baseline"] for row in counted.values())]):
            if own := [row for row in counted.values() if row["baseline"] == name]:
                values = [(group.places.get(r["stage"]), r["value"]) for r in own]
                lines.setdefault((name, *values), (name, group, own))  # the same speech, once
    counted_in = {group.index for name, group, _ in lines.values() if name in _LOOKS}
    said = "N-grams are of the text that the first seed had trained on by then. " * bool(counted_in)
    return [
        (
            f"{name} of {group.label}" if len(counted_in) > 1 and name in _LOOKS else name,
            group,
            rows,
        )
        for name, group, rows in lines.values()
    ], said


def draw_baselines(axes: Axes, baselines: Baselines, subset: str, chance: float = 0.5) -> None:
    axes.axhline(100 * chance, color="#bbbbbb", linewidth=0.8, label="chance", zorder=0)
    others = 0
    for label, group, rows in baselines:
        points = by_stage([r for r in rows if r["value"] is not None], subset, "accuracy")
        if points and rows[0]["stage"] is None:  # Another learner, such as GPT-2, has no ages.
            others += 1
            colour, dashes = COLOURS[(others + 1) % len(COLOURS)], _DASHES[others % 4 - 1]
            axes.axhline(100 * points[0][0]["value"], color=colour, ls=dashes, lw=1, label=label)
        elif points:
            line, marker = _LOOKS.get(rows[0]["baseline"], ("--", "x"))
            colour = look(group.index)["color"] if " of " in label else GREY
            x, y = (
                [group.places.get(s, s) for s in points],
                [100 * r[0]["value"] for r in points.values()],
            )
            axes.plot(
                x,
                y,
                linestyle=line if group.has_curve else "none",
                marker=marker,
                color=colour,
                linewidth=0.9,
                markersize=4,
                label=label,
            )


_EACH, _PARADIGMS = 3, 100  # pairs per paradigm, and paradigms
_DARKEST = 15  # nats


def worst_pairs(group: Group, rows: list[Row]) -> str:
    """Of the group's first run, at the last stage that it was tested at."""
    own = [row for row in rows if row["run"] == rows[0]["run"]]
    last = max(own, key=lambda row: row["stage"] or 0)
    path = details(last, ".csv")
    words = defaultdict(list)
    for word in read_csv(last["run"].results / EXAMPLES_FOLDER / path.parent.name / path.name):
        words[word["sentence"]].append(word)

    wrong: dict[str, list[Row]] = {}
    parts = []
    try:
        for item in read_csv(path):
            is_wrong = item["correct"] and not float(item["correct"])
            wrong.setdefault(item["paradigm"], []).extend([item] if is_wrong else [])
        for name, items in list(wrong.items())[:_PARADIGMS]:
            items.sort(
                key=lambda item: float(item["surprisal_bad"]) - float(item["surprisal_good"])
            )
            pairs = [_shaded(i, "good", words) + _shaded(i, "bad", words) for i in items[:_EACH]]
            body = "".join(f'<div class="pair">{pair}</div>' for pair in pairs)
            summary = f"<summary>{escape(name)}: {len(items):,} wrong</summary>"
            parts.append(f"<details>{summary}{body or '<p>None is wrong.</p>'}</details>")
    except (KeyError, ValueError):  # The file of items has been edited.
        return ""
    title = escape(f"{group.label}, run {last['run'].path.name}, stage {last['stage']}")
    note = (
        f"A darker word is more surprising, up to {_DARKEST} nats. The total follows each sentence."
    )
    return f'<p class="note">{title}. {note}</p>{"".join(parts)}' if parts else ""


def _shaded(item: Row, kind: str, words: dict[str, list[dict[str, str]]]) -> str:
    """A sentence whose words were not scored one by one is shown plain."""
    sentence = item[f"sentence_{kind}"]
    spans = [
        f'<span title="{float(word["surprisal"]):.1f} nats" style="background:rgba(230,159,0,'
        f'{min(1, float(word["surprisal"]) / _DARKEST):.2f})">{escape(word["word"])}</span>'
        for word in words[sentence]
    ]
    text = " ".join(spans) or escape(sentence)
    return f"<div><b>{kind}</b> {text} <i>{float(item[f'surprisal_{kind}']):.1f}</i></div>"
