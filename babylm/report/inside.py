"""Inside the model, by age: attention (Shah, Figure 5) and embeddings (Figure 6)."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from babylm.report.chart import Chart, draw_by_stage, look, printable, stage_axis
from babylm.report.groups import Found, Group, by_stage, caption_start, results_by_method
from babylm.runs.results import Row, detail_path, method_of, read_csv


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
