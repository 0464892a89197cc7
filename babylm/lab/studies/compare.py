"""Each condition against the reference. The seed is the unit, and conditions are paired by it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from babylm.messages import import_extra


class Comparison(TypedDict):
    """What cannot be computed is None."""

    condition: str
    task: str
    subset: str
    metric: str
    stage: int | None
    seeds: int  # that both it and the reference have
    mean: float | None
    sd: float | None
    difference: float | None  # the mean over seeds of the condition minus the reference
    low: float | None  # its 95% t interval
    high: float | None
    p: float | None  # of the two-sided paired t-test
    p_holm: float | None


def compare(
    rows: Sequence[Mapping[str, Any]], conditions: Sequence[str], by_stage: bool = True
) -> list[Comparison]:
    """From result rows with `condition` and `seed`. Unless `by_stage`, each has only its last.

    Two rows are only compared if they have the same `basis`, such as the text behind a perplexity.
    """
    values: dict[tuple, dict[str, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    basis: dict[tuple, Any] = {}
    last = {row["condition"]: row["stage"] for row in rows}
    for row in rows:
        if row["value"] is not None and not row["metric"].endswith(("_low", "_high")):
            key = row["task"], row["subset"], row["metric"], row["stage"] if by_stage else None
            values[key][row["condition"]][row["seed"]] = row["value"]
            basis[key, row["condition"], row["seed"]] = row.get("basis")
    table, families = [], defaultdict(list)
    for key, found in values.items():
        task, subset, metric, stage = key
        for name in conditions:
            reference = {} if name == conditions[0] else found[conditions[0]]
            seeds = sorted(found[name].keys() & reference.keys())
            if any(basis[key, name, s] != basis[key, conditions[0], s] for s in seeds):
                seeds = []
            own = np.array([found[name][seed] for seed in seeds or found[name]], float)
            difference, low, high, p = paired(
                own[: len(seeds)], [reference[seed] for seed in seeds]
            )
            table.append(
                Comparison(
                    condition=name, task=task, subset=subset, metric=metric,
                    stage=stage if by_stage else last.get(name), seeds=len(own),
                    mean=float(own.mean()) if len(own) else None,
                    sd=float(own.std(ddof=1)) if len(own) > 1 else None,
                    difference=difference, low=low, high=high, p=p, p_holm=None,
                )
            )  # fmt: skip
            if p is not None:
                families[task, metric, stage, subset == "all"].append(table[-1])
    for family in families.values():
        for entry, corrected in zip(
            family, holm([entry["p"] or 0.0 for entry in family]), strict=True
        ):
            entry["p_holm"] = corrected
    return table


def paired(
    values: Sequence[float] | np.ndarray, reference: Sequence[float] | np.ndarray
) -> tuple[float | None, float | None, float | None, float | None]:
    """The mean difference, its 95% interval, and p. Differences that never vary have no test."""
    differences = np.subtract(values, reference)
    if not len(differences):
        return None, None, None, None
    mean = float(differences.mean())
    if np.ptp(differences) <= 1e-12 * max(1, np.abs(values).max()):
        end = 0.0 if len(differences) > 1 and not differences.any() else None
        return mean, end, end, None
    test = import_extra("scipy.stats", "stats").ttest_rel(values, reference)
    low, high = test.confidence_interval(0.95)
    return mean, float(low), float(high), float(test.pvalue)


def holm(p: Sequence[float]) -> list[float]:
    """Holm (1979): the k-th smallest of m is multiplied by m - k + 1, and keeps its rank."""
    order = np.argsort(p, kind="stable")
    corrected = np.maximum.accumulate(np.take(p, order) * np.arange(len(p), 0, -1)).clip(max=1)
    return corrected[order.argsort()].tolist()


def seeds_needed(sd: float, effect: float) -> int | None:
    """For the paired t-test to find `effect` 4 times in 5. None: over a thousand."""
    stats, n = import_extra("scipy.stats", "stats"), np.arange(2, 1001)
    power = stats.nct.sf(stats.t.ppf(0.975, n - 1), n - 1, effect / sd * np.sqrt(n))
    return int(n[np.argmax(power >= 0.8)]) if (power >= 0.8).any() else None


def t_margin(n: int) -> float:
    """Half of a 95% t interval for a mean of n, in standard deviations."""
    return float(import_extra("scipy.stats", "stats").t.ppf(0.975, n - 1) / np.sqrt(n))
