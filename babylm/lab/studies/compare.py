"""A study's statistics: paired t-tests against the reference, trends and interactions.

The seed is the unit. Each effect is computed within a seed, and then tested over the seeds.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, TypedDict

import numpy as np

from babylm.lab.studies.plan import Factors, as_number, is_numeric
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


Levels = Mapping[str, Mapping[str, Any]]  # for each condition, its value of each key
Weights = dict[str, float]  # An effect is a weighted sum of the conditions' scores.


class Effect(TypedDict):
    task: str
    subset: str
    metric: str
    stage: int | None
    effect: str  # trend:KEY, or interaction:KEY:KEY
    estimate: float | None
    low: float | None  # its 95% t interval
    high: float | None
    p: float | None  # of the two-sided t-test
    p_holm: float | None  # for the effects that are in the answer's table


def effects(
    rows: Sequence[Mapping[str, Any]], factors: Factors, levels: Levels, by_stage: bool = True
) -> list[Effect]:
    """From result rows with `condition` and `seed`. A seed counts if it has every condition."""
    found: dict[tuple, dict[int, dict[str, Mapping]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        if row["value"] is not None and not row["metric"].endswith(("_low", "_high")):
            key = row["task"], row["subset"], row["metric"], row["stage"] if by_stage else None
            found[key][row["seed"]][row["condition"]] = row
    table = []
    designs = effect_weights(factors, levels)
    for (task, subset, metric, _), seeds in found.items():
        for name, weights in designs.items():
            whole = [own for own in seeds.values() if own.keys() >= weights.keys()]
            alike = all(len({own[c].get("basis") for c in weights}) == 1 for own in whole)
            values = [sum(weights[c] * own[c]["value"] for c in weights) for own in whole]
            values = np.round(values, 12).tolist() if alike else []
            estimate, low, high, p = paired(values, [0.0] * len(values))
            stage = max(row["stage"] for own in seeds.values() for row in own.values())
            table.append(
                Effect(
                    task=task, subset=subset, metric=metric, stage=stage, effect=name,
                    estimate=estimate, low=low, high=high, p=p, p_holm=None,
                )
            )  # fmt: skip
    return table


def effect_weights(factors: Factors, levels: Levels) -> dict[str, Weights]:
    there = {
        key: [value for value in values if any(own[key] == value for own in levels.values())]
        for key, values in factors.items()
    }
    there = {key: values for key, values in there.items() if len(values) > 1}
    designs = {}
    for key, values in there.items():
        if is_numeric(values):
            designs[f"trend:{key}"] = _trend(key, values, levels)
    for first, second in combinations(there, 2):
        designs[f"interaction:{first}:{second}"] = _interaction(first, second, there, levels)
    return {name: weights for name, weights in designs.items() if weights}


def _trend(key: str, values: list[Any], levels: Levels) -> Weights:
    """The least-squares slope over the values' ranks, averaged over the other keys' values."""
    ranked = sorted(values, key=lambda value: as_number(value) or 0)
    slopes = []
    for names in _alike_but_for([key], levels):
        ranks = np.array([ranked.index(levels[name][key]) for name in names], float)
        centred = ranks - ranks.mean()
        if len(names) > 1:
            slopes.append(dict(zip(names, (centred / (centred**2).sum()).tolist(), strict=True)))
    return _mean(slopes)


def _interaction(first: str, second: str, factors: Factors, levels: Levels) -> Weights:
    """The first key's effect, last value minus first, at the second key's last minus its first."""

    def sign(name: str, key: str) -> int:
        value = levels[name][key]
        return 1 if value == factors[key][-1] else -1 if value == factors[key][0] else 0

    squares = []
    for names in _alike_but_for([first, second], levels):
        signs = {name: float(sign(name, first) * sign(name, second)) for name in names}
        corners = {name: weight for name, weight in signs.items() if weight}
        if len(corners) == 4:
            squares.append(corners)
    return _mean(squares)


def _alike_but_for(keys: list[str], levels: Levels) -> list[list[str]]:
    groups = defaultdict(list)
    for name, own in levels.items():
        groups[repr([own[key] for key in sorted(own) if key not in keys])].append(name)
    return list(groups.values())


def _mean(parts: list[Weights]) -> Weights:
    return {name: weight / len(parts) for part in parts for name, weight in part.items()}
