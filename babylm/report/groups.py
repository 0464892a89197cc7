"""Runs that differ only in their seed form a group, and are drawn as one line or one bar."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from babylm.config import Config
from babylm.evaluation.statistics import wilson_interval
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint, Damaged
from babylm.runs.folder import Run
from babylm.runs.results import Row, describe_method, read_rows
from babylm.runs.trained import weights_name
from babylm.settings import flatten

PAIR_TASKS = {"zorro", "blimp", "pairs"}  # These are tests of minimal pairs.
NO_EFFECT = ("seed", "training.save_every", "training.log_every", "training.quick_pairs")


@dataclass
class Group:
    index: int  # which picks its colour and marker
    label: str
    config: Config
    runs: list[Run] = field(default_factory=list)
    results: dict[str, list[Row]] = field(default_factory=dict)  # by task; `run` is a Run
    places: dict[int, float] = field(default_factory=dict)  # of each stage, on the x axis
    axis: str = "stage"
    last_tested: int | None = None  # A study may test an earlier stage than its runs have reached.

    @property
    def has_curve(self) -> bool:
        """A line across a run's only stage would look like a learning curve, and is not drawn."""
        return len(self.config.data.age_edges) > 2

    def add_run(self, run: Run) -> None:
        self.runs.append(run)
        for task, rows in current_results(run).items():
            self.results.setdefault(task, []).extend(row | {"run": run} for row in rows)


def current_results(run: Run) -> dict[str, list[Row]]:
    """By task. Rows from other weights are left out. Those with no checkpoint lose `weights`."""
    now = {}
    for stage in run.stages():
        with suppress(Damaged):
            now[stage] = weights_name(Checkpoint.load(run.stage_path(stage)))
    found = {}
    for path in sorted(run.results.glob("*.csv")):
        try:
            rows = read_rows(path.parent, path.stem)
        except UserError as error:
            notice(f"The report leaves out a file. {error}")
            continue
        rows = [row if row["stage"] in now else row | {"weights": ""} for row in rows]
        fresh = [row for row in rows if row.get("weights", "") in ("", now.get(row["stage"]))]
        if len(fresh) < len(rows):
            notice(f"{path} has rows from other weights, which are left out. Evaluate them again.")
        if fresh:
            found[path.stem] = fresh
    return found


Found = list[tuple[Group, list[Row]]]


def method_text(row: Row) -> str:
    return describe_method({key: value for key, value in row.items() if key != "run"})


def results_by_method(
    groups: Sequence[Group], task: str, baselines: bool = False
) -> dict[str, Found]:
    """Every chart and table takes its rows from here, so none mixes methods, and none drops one.

    Test files of one name but different content are different methods too.
    """
    rows = [(group, row) for group in groups for row in group.results.get(task, [])]
    rows = [
        (g, r) for g, r in rows if r["value"] is not None and (baselines or not r.get("baseline"))
    ]
    texts = [method_text(row) for _, row in rows]
    contents: dict[str, set[str]] = defaultdict(set)
    for text, (_, row) in zip(texts, rows, strict=True):
        contents[text] |= {row.get("data_digest", "")} - {""}
    found: dict[str, dict[int, tuple[Group, list[Row]]]] = defaultdict(dict)
    for text, (group, row) in zip(texts, rows, strict=True):
        if len(contents[text]) > 1:
            text += f", content {row.get('data_digest') or 'unknown'}"
        found[text].setdefault(group.index, (group, []))[1].append(row)
    return {text: list(by_group.values()) for text, by_group in found.items()}


def caption_start(method: str, found: Found) -> str:
    """The start of a caption."""
    unverified = any(not row.get("weights") for _, rows in found for row in rows)
    warning = "Unverified: some of these results do not say which weights they came from. "
    versions = {row.get("code") for _, rows in found for row in rows}
    mixed = f"These results are from {len(versions)} versions of the code. " * (len(versions) > 1)
    return (f"Method: {method}. " if method else "") + warning * unverified + mixed


def group_runs(runs: Sequence[Run], x: str = "auto") -> list[Group]:
    configs = {run: run.config() for run in runs}
    groups: dict[str, Group] = {}
    names = dict(zip(configs, labels(list(configs.values())), strict=True))
    digests = {run: run.meta().get("data_digest", "")[:6] for run in runs}
    for run, label in names.items():
        if any(names[other] == label and digests[other] != digests[run] for other in runs):
            label += f", corpus {digests[run]}"  # two corpora of one name
        groups.setdefault(label, Group(len(groups), label, configs[run])).add_run(run)
    place_stages(list(groups.values()), x)
    return list(groups.values())


def place_stages(groups: Sequence[Group], x: str = "auto") -> None:
    """At the age when each ends. But if any group's stages are not ages, at the words heard."""
    words = [[words_by_stage(run) for run in group.runs] for group in groups]
    dated = all(max(by_stage, default=2) > 1 for runs in words for by_stage in runs)
    by_age = x == "age" or (
        x == "auto" and dated and all(g.config.data.order == "age" for g in groups)
    )
    for group, runs in zip(groups, words, strict=True):
        edges = group.config.data.age_edges
        if by_age or not all(by_stage for runs in words for by_stage in runs):
            group.axis, group.places = "child's age (years)", dict(enumerate(edges))
            group.places[0] = 0  # The untrained model has heard nothing, whatever the first age.
            continue
        group.axis = "words heard (millions)"
        for stage in range(len(edges)):
            totals = [sum(n for s, n in by_stage.items() if s <= stage) for by_stage in runs]
            group.places[stage] = float(np.mean(totals or [0])) / 1e6


def words_by_stage(run: Run) -> dict[int, int]:
    """In the training text. An older run only counted them before its split and its limits."""
    meta = run.meta()
    counted = meta.get("words_heard") or {
        row["stage"]: row["words"] for row in meta.get("corpus", [])
    }
    return {int(stage): words for stage, words in counted.items()}


def labels(configs: Sequence[Config], ignore: Sequence[str] = ()) -> list[str]:
    """The recipe, and the settings that tell this run from others of that recipe."""
    settings: list[dict[str, Any]] = []
    for config in configs:
        values = flatten(config) | {"data.corpus": Path(config.data.corpus).name}
        settings.append({k: v for k, v in values.items() if k not in (*NO_EFFECT, *ignore)})
    names = []
    for mine in settings:
        peers = [other for other in settings if other["recipe"] == mine["recipe"]]
        own = [f"{k}={_typed(v)}" for k, v in mine.items() if any(other[k] != v for other in peers)]
        names.append(", ".join([mine["recipe"], *own]))
    return names


def _typed(value: Any) -> str:
    return ",".join(map(str, value)) or "none" if isinstance(value, tuple) else str(value)


def by_stage(rows: Sequence[Row], subset: str, metric: str) -> dict[int, list[Row]]:
    """A row for each run that has one."""
    found = defaultdict(list)
    for row in rows:
        if (row["subset"], row["metric"]) == (subset, metric):
            found[row["stage"] or 0].append(row)
    return dict(sorted(found.items()))


def mean_and_interval(rows: Sequence[Row]) -> tuple[float, float, float]:
    """Over seeds, their range. For one run's accuracy on independent items, their 95% interval."""
    if len(rows) == 1 and rows[0]["metric"].endswith("accuracy") and rows[0]["n"]:
        low, high = wilson_interval(value := rows[0]["value"], rows[0]["n"])
        return value, min(low, value), max(high, value)
    return mean_and_range(rows)


def mean_and_range(rows: Sequence[Row]) -> tuple[float, float, float]:
    values = [row["value"] for row in rows]
    mean = min(max(sum(values) / len(values), min(values)), max(values))
    return mean, min(values), max(values)
