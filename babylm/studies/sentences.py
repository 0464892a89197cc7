"""A study's answer in plain words, made from the rows of comparison.csv and effects.csv.

An answer rests on many tests, and any one of them may come out at p < 0.05 by luck. So the 5% is
shared out among them (Bonferroni): half to the overall scores and their effects, and half to the
parts. With no true effect anywhere, at most one study in twenty then claims anything.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from babylm.runs.results import Row, is_share
from babylm.studies.compare import Comparison, seeds_needed, t_margin
from babylm.studies.effects import Effect
from babylm.studies.factors import as_number, is_numeric

_MAIN = (
    *("accuracy", "head_accuracy", "surprisal_accuracy", "share", "effect"),
    *("perplexity", "perplexity_new", "spearman", "partial_r"),
)
_SUMMARIES = ("all", "errors", "brown_order", "controlled", "beyond_frequency")
_BOOKKEEPING = ("ties", "identical", "too_long", "in_training", "unequal_tokens")
_LEVEL = 0.05
_CEILING = 0.995
_THIN = 10  # A part is thin if another has over this many times its items, and it has under _FEW.
_FEW = 30


def headline_rows(table: Sequence[Comparison]) -> list[Comparison]:
    """Each task's main summaries. A new task's are all of them."""
    summaries = [
        row
        for row in table
        if row["subset"] in _SUMMARIES or re.fullmatch("(chosen|corpus):[^,]*", row["subset"])
    ]
    known = {row["task"] for row in summaries if row["metric"] in _MAIN}
    summaries = [row for row in summaries if row["metric"] not in _BOOKKEEPING]
    return [row for row in summaries if row["metric"] in _MAIN or row["task"] not in known]


def thresholds(table: Sequence[Comparison], effects: Sequence[Effect] = ()) -> tuple[float, float]:
    """The p under which the answer claims something: of an overall score, and of a part."""
    headlines = [row for row in headline_rows(table) if row["p"] is not None]
    # Holm's correction has already made one test of each of these families.
    families = {(row["task"], row["metric"], row["subset"] == "all") for row in headlines}
    tests = len(families) + sum(e["p"] is not None for e in _headline_effects(table, effects))
    parts = {
        (part["task"], part["metric"])
        for row in headline_rows(table)
        for part in _parts_of(row, table)
        if part["p"] is not None
    }
    share = _LEVEL / 2 if tests and parts else _LEVEL
    return share / max(1, tests), share / max(1, len(parts))


def _measure(row: Mapping[str, Any]) -> tuple[str, str, str]:
    return row["task"], row["subset"], row["metric"]


def _headline_effects(table: Sequence[Comparison], effects: Sequence[Effect]) -> list[Effect]:
    measures = set(map(_measure, headline_rows(table)))
    return [effect for effect in effects if _measure(effect) in measures]


def _parts_of(row: Comparison, table: Sequence[Comparison]) -> list[Comparison]:
    """An effect in nats has the same parts as its accuracy, and they are not tested twice."""
    if row["subset"] != "all" or row["metric"] == "effect" or row["task"] == "perplexity":
        return []
    own = row["condition"], row["task"], row["metric"]
    parts = [r for r in table if (r["condition"], r["task"], r["metric"]) == own]
    parts = [part for part in parts if part["subset"] != "all"]
    is_the_whole = len(parts) == 1 and parts[0]["mean"] == row["mean"] and parts[0]["p"] == row["p"]
    return [] if is_the_whole else parts


def answer_sentences(
    table: Sequence[Comparison],
    reference: str,
    planned: int,
    effects: Sequence[Effect] = (),
    at_floor: Collection[str] = (),  # the tasks on which the reference has learned nothing
) -> list[str]:
    level, part_level = thresholds(table, effects)
    lines = [_about_effect(effect, level) for effect in _headline_effects(table, effects)]
    for row in headline_rows(table):
        sentence = _about_score(row, planned)
        if row["condition"] != reference and row["mean"] is not None:
            advise = row["task"] not in at_floor and not effects
            sentence += " " + _about_difference(row, reference, level, advise)
        lines.append(sentence + _at_the_ceiling(row))
        parts = _parts_of(row, table)
        if parts and row["difference"] is not None and row["seeds"] > 1:
            lines.append("  " + _about_parts(parts, part_level))
    if min(level, part_level) < _LEVEL:
        has_parts = any(line.startswith(" ") for line in lines)
        for_parts = f", or of a part at p < {part_level:.2g}" if has_parts else ""
        lines.append(
            "Since it makes several tests, this answer claims a finding only at "
            f"p < {level:.2g}{for_parts}."
        )
    return lines


def without_a_trend(factors: Mapping[str, Sequence[Any]]) -> list[str]:
    return [
        f"No trend with {key} is tested, since not all of its values are single numbers."
        for key, values in factors.items()
        if not is_numeric(values) and any(as_number(value) is not None for value in values)
    ]


def no_better_than(
    row: Comparison, items: int, chance: float, ngrams: Mapping[str, float]
) -> str | None:
    """To beat chance, a score must lie beyond what guessing on that many items often gives."""
    mean = row["mean"] or 0.0
    by_luck = chance + 1.645 * (chance * (1 - chance) / max(1, items)) ** 0.5
    rivals = [f"chance ({chance:.0%})"] if mean <= by_luck and mean < 1 else []
    rivals += [f"the {name} ({score:.1%})" for name, score in ngrams.items() if mean <= score]
    if not rivals:
        return None
    return (
        f"{row['task']}: the reference, {row['condition']}, has {mean:.1%}, which is no better "
        f"than {' or '.join(rivals)}. Unless that is what you expected of it, this test shows "
        "little about grammar here."
    )


def _what(row: Mapping[str, Any]) -> str:
    subset = "" if row["subset"] == "all" else f" {row['subset']}"
    stage = "" if row["stage"] is None else f" at stage {row['stage']}"
    return f"{row['task']}{subset}, {row['metric']}{stage}"


def _about_score(row: Comparison, planned: int) -> str:
    n, mean = row["seeds"], row["mean"]
    if mean is None:
        return f"{_what(row)}: {row['condition']} has no result."
    over = "1 seed" if n == 1 else f"{n} seeds"
    if n != planned:
        over = f"only {n} of the {planned} seeds"
    interval = ""
    if row["difference"] is None and row["sd"]:
        low, high = mean - t_margin(n) * row["sd"], mean + t_margin(n) * row["sd"]
        if is_share(row["metric"]):
            low, high = max(0, low), min(1, high)
        elif row["metric"].startswith("perplexity"):
            low = max(1, low)
        interval = f" (95% interval {_value(row, low)} to {_value(row, high)})"
        if (low, high) == (0, 1):
            interval = " (too few seeds for a useful interval)"
    return f"{_what(row)}: {row['condition']} has {_value(row, mean)}{interval}, over {over}."


def _about_difference(row: Comparison, reference: str, level: float, advise: bool) -> str:
    difference, low, high, p = row["difference"], row["low"], row["high"], row["p_holm"]
    if difference is None:
        return f"It cannot be compared with {reference}."
    if p is None or low is None or high is None:
        if row["seeds"] == 1:
            return f"Against {reference} that is {_gap(row)}, but one seed has no interval."
        if not difference:
            return f"It is identical to {reference} in every seed: the difference is exactly 0."
        return f"Against {reference} that is {_gap(row)} in every seed, with no spread to test."
    if p < level:
        return f"That is {'higher' if difference > 0 else 'lower'} than {reference}: {_gap(row)}."
    if low > 0 or high < 0:
        return (
            f"Against {reference} that is {_gap(row)}. The interval leaves out 0, but among this "
            "many tests that is not enough to be sure. More seeds would tell."
        )
    largest = max(-low, high)
    if is_share(row["metric"]) and largest >= 1:
        return f"No difference found from {reference}: {_gap(row)}. Nothing is ruled out."
    sentence = (
        f"No difference found from {reference}: {_gap(row)}. An effect as large as "
        f"{_size(row, largest).lstrip('+')} cannot be ruled out."
    )
    if is_share(row["metric"]) and advise:
        needed = seeds_needed((high - low) / 2 / t_margin(row["seeds"]), 0.01)
        seeds = f"about {needed}" if needed else "over 1,000"
        sentence += f" To see one of a point would take {seeds} seeds."
    return sentence


def _about_effect(row: Effect, level: float) -> str:
    kind, *keys = row["effect"].split(":")
    name = f"trend with {keys[0]}" if kind == "trend" else f"interaction of {' and '.join(keys)}"
    estimate, low, high, p = row["estimate"], row["low"], row["high"], row["p"]
    if estimate is None:
        return f"{_what(row)}: the {name} cannot be computed from the cells that can be compared."
    size = _size(row, estimate) + (" from each value to the next" if kind == "trend" else "")
    if p is None or low is None or high is None:
        return f"{_what(row)}: the {name} would be {size}, but the seeds give no spread to test."
    size += f" ({_interval(row, low, high)}; p = {p:.2g})"
    if p < level and kind == "trend":
        return f"{_what(row)}: it {'rises' if estimate > 0 else 'falls'} with {keys[0]}, by {size}."
    if p < level:
        return f"{_what(row)}: the effect of {keys[0]} depends on {keys[1]}, by {size}."
    if low > 0 or high < 0:
        return f"{_what(row)}: the {name} is {size}, which among this many tests is not yet sure."
    return f"{_what(row)}: no {name} was found: {size}."


def _at_the_ceiling(row: Comparison) -> str:
    """Of a condition that scores as its reference does, where neither could score higher."""
    mean, difference = row["mean"], row["difference"]
    if not row["metric"].endswith("accuracy") or mean is None or difference is None:
        return ""
    if min(mean, mean - difference) < _CEILING:
        return ""
    return " Both are at the test's ceiling, where a difference cannot show. Try harder items."


def _about_parts(parts: list[Comparison], level: float) -> str:
    start = "Of its 1 part, " if len(parts) == 1 else f"Of its {len(parts)} parts, "
    if any(row["p_holm"] is not None for row in parts):
        start += "after Holm's correction, "
    found = [row for row in parts if row["p_holm"] is not None and row["p_holm"] < level]
    named = "; ".join(f"{row['subset']}, {_gap(row)}" for row in found)
    sentence = start + (f"these differ: {named}." if found else "none shows a difference.")
    if untested := sum(row["p"] is None and bool(row["difference"]) for row in parts):
        sentence += f" In {untested}, the gap is the same in every seed, and cannot be tested."
    return sentence


def thin_parts(rows: Sequence[Row]) -> list[str]:
    """Where `all` is the plain mean of the parts, a handful of items can weigh as much as many."""
    scores: dict[tuple[Any, ...], dict[str, Row]] = {}
    for row in rows:
        if row["metric"] in _MAIN and row["value"] is not None:
            key = row["task"], row["metric"], row["condition"], row["seed"]
            scores.setdefault(key, {})[row["subset"]] = row
    said = {}
    for (task, *_), parts in scores.items():
        summary, values = parts.pop("all", None), [row["value"] for row in parts.values()]
        if summary is None or not parts or not np.isclose(summary["value"], np.mean(values)):
            continue
        most = max(row["n"] for row in parts.values())
        thin = [row for row in parts.values() if row["n"] < min(_FEW, most / _THIN)]
        if thin:
            named = "; ".join(f"{row['subset']} (n = {row['n']})" for row in thin)
            said[task] = (
                f"{task}: the overall score weighs its parts equally, though one has {most:,} "
                f"items and these have few: {named}. Read the parts, in comparison.csv."
            )
    return list(said.values())


def _value(row: Mapping[str, Any], value: float) -> str:
    return f"{value:.1%}" if is_share(row["metric"]) else f"{value:,.2f}"


def _size(row: Mapping[str, Any], size: float) -> str:
    return f"{100 * size:+.1f} points" if is_share(row["metric"]) else f"{size:+.2f}"


def _interval(row: Mapping[str, Any], low: float, high: float) -> str:
    if is_share(row["metric"]) and max(-low, high) > 1:
        return "too few seeds for a useful interval"
    ends = (_size(row, end).removesuffix(" points") for end in (low, high))
    return "95% interval " + " to ".join(ends)


def _gap(row: Comparison) -> str:
    text = _size(row, row["difference"] or 0)
    if row["low"] is None or row["high"] is None or row["p_holm"] is None:
        return text
    return f"{text} ({_interval(row, row['low'], row['high'])}; corrected p = {row['p_holm']:.2g})"
