"""Runs that differ only in their seed form a group, and are drawn as one line or one bar."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from babylm.config import Config
from babylm.evaluation.statistics import wilson_interval
from babylm.runs.folder import Run
from babylm.runs.results import Row, describe_method, read_rows
from babylm.settings import flatten

NO_EFFECT = ("seed", "training.save_every", "training.log_every", "training.quick_pairs")


@dataclass
class Group:
    index: int  # which picks its colour and marker
    label: str
    config: Config
    runs: list[Run] = field(default_factory=list)
    results: dict[str, list[Row]] = field(default_factory=dict)  # by task; `run` is a Run

    def best(self, task: str, **method: str) -> list[Row]:
        """Of the results that match, those of the one method with most stages, then most items."""
        by_method = defaultdict(list)
        for row in self.results.get(task, []):
            if row["value"] is not None and all(row.get(k, "") == v for k, v in method.items()):
                by_method[method_text(row)].append(row)

        def fullness(rows: list[Row]) -> tuple[int, int]:
            return len({(row["run"], row["stage"]) for row in rows}), max(r["n"] for r in rows)

        return max(by_method.values(), key=fullness, default=[])


def method_text(row: Row) -> str:
    return describe_method({key: value for key, value in row.items() if key != "run"})


def group_runs(runs: Sequence[Run]) -> list[Group]:
    configs = {run: run.config() for run in runs}
    groups: dict[str, Group] = {}
    names = dict(zip(configs, labels(list(configs.values())), strict=True))
    digests = {run: run.meta().get("data_digest", "")[:6] for run in runs}
    for run, label in names.items():
        if any(names[other] == label and digests[other] != digests[run] for other in runs):
            label += f", corpus {digests[run]}"  # two corpora of one name
        group = groups.setdefault(label, Group(len(groups), label, configs[run]))
        group.runs.append(run)
        for path in sorted((run.path / "results").glob("*.csv")):
            if rows := [row | {"run": run} for row in read_rows(path.parent, path.stem)]:
                group.results.setdefault(path.stem, []).extend(rows)
    return list(groups.values())


def labels(configs: Sequence[Config], ignore: Sequence[str] = ()) -> list[str]:
    """The recipe, and the settings that tell this run from others of that recipe."""
    settings: list[dict[str, Any]] = []
    for config in configs:
        values = flatten(config) | {"data.corpus": Path(config.data.corpus).name}
        settings.append({k: v for k, v in values.items() if k not in (*NO_EFFECT, *ignore)})
    names = []
    for mine in settings:
        peers = [other for other in settings if other["recipe"] == mine["recipe"]]
        own = [f"{k}={v}" for k, v in mine.items() if any(other[k] != v for other in peers)]
        names.append(", ".join([mine["recipe"], *own]))
    return names


def by_stage(rows: Sequence[Row], subset: str, metric: str) -> dict[int, list[Row]]:
    """A row for each run that has one."""
    found = defaultdict(list)
    for row in rows:
        if (row["subset"], row["metric"]) == (subset, metric):
            found[row["stage"] or 0].append(row)
    return dict(sorted(found.items()))


def mean_and_interval(rows: Sequence[Row]) -> tuple[float, float, float]:
    """Over seeds, their range. For one run's accuracy, the 95% interval of its sample of items."""
    values = [row["value"] for row in rows]
    if len(rows) == 1 and rows[0]["metric"].endswith("accuracy") and rows[0]["n"]:
        low, high = wilson_interval(values[0], rows[0]["n"])
        return values[0], min(low, values[0]), max(high, values[0])
    mean = min(max(sum(values) / len(values), min(values)), max(values))
    return mean, min(values), max(values)
