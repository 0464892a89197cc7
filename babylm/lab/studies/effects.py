"""Trends and interactions. Each is computed within each seed, and then tested over the seeds."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, TypedDict

import numpy as np

from babylm.lab.studies.compare import paired
from babylm.lab.studies.factors import Factors, as_number, is_numeric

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
