"""A study's answer: one table, with one correction, and one sentence about its main outcome.

The table has each task's overall score for each condition, and any trend or interaction. One of
many tests may come out at p < 0.05 by luck, so Holm's correction is made over all of the table's
rows. With no true effect anywhere, at most one study in twenty then claims anything.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from babylm.lab.studies.compare import Comparison, Effect, holm, seeds_needed, t_margin
from babylm.lab.studies.plan import as_number, is_numeric
from babylm.runs.results import Row, is_share

_MAIN = (
    *("accuracy", "head_accuracy", "surprisal_accuracy", "share", "effect"),
    *("perplexity", "nats_per_word", "spearman", "partial_r"),
    *("acquired_at", "acquired", "effect_lost"),
)
_SUMMARIES = ("all", "errors", "brown_order", "controlled", "beyond_frequency")
_BOOKKEEPING = ("ties", "identical", "too_long", "in_training", "rare_words", "unequal_tokens")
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
    tested = Counter(row["metric"] for row in summaries if row["difference"] is not None)
    spare = min("nats_per_word", "perplexity", key=tested.__getitem__)  # Tokenizers may differ.
    summaries = [row for row in summaries if row["metric"] != spare]
    known = {row["task"] for row in summaries if row["metric"] in _MAIN}
    summaries = [row for row in summaries if row["metric"] not in _BOOKKEEPING]
    return [row for row in summaries if row["metric"] in _MAIN or row["task"] not in known]


def answer_rows(table: Sequence[Comparison], effects: Sequence[Effect] = ()) -> list[Any]:
    """The rows that the answer shows, outcome by outcome. This sets their `p_holm`."""
    headlines = headline_rows(table)
    both: list[Any] = [*headlines, *effects]
    rows = [
        row
        for outcome in dict.fromkeys(map(_outcome, headlines))
        for row in both
        if _outcome(row) == outcome
    ]
    tested = [row for row in rows if row["p"] is not None]
    for row, corrected in zip(tested, holm([row["p"] for row in tested]), strict=True):
        row["p_holm"] = corrected
    return rows


def answer_table(rows: Sequence[Row]) -> list[list[str]]:
    """With its header. A difference in a share is in points."""
    lines = [
        [
            "outcome",
            "condition",
            "stage",
            "seeds",
            "mean",
            "difference",
            "95% interval",
            "corrected p",
        ]
    ]
    for row in rows:
        size, mean, p = _estimate(row), row.get("mean"), row["p_holm"]
        lines.append(
            [
                _outcome(row),
                row.get("condition") or _effect_name(row),
                str(row["stage"]),
                str(row.get("seeds", "")),
                "" if mean is None else _value(row, mean),
                "" if size is None else _size(row, size),
                "" if row["low"] is None else _interval(row),
                "" if p is None else f"{p:.2g}",
            ]
        )
    return lines


def main_sentence(rows: Sequence[Row]) -> str:
    """The main outcome is the first task's overall score."""
    if not rows:
        return "No overall score could be computed, so nothing is compared."
    outcome = _outcome(rows[0])
    reference, *others = (row for row in rows if _outcome(row) == outcome)
    tested = [row for row in others if row["p_holm"] is not None]
    found = [row for row in tested if row["p_holm"] < _LEVEL]
    if effects := [row for row in found if "effect" in row]:
        return f"On {outcome}, {' and '.join(map(_about_effect, effects))}."
    if found:
        claims = (_about_difference(row, reference["condition"]) for row in found)
        return f"On {outcome}, {'; '.join(claims)}."
    if differences := [row for row in tested if "condition" in row]:
        largest = max(max(-row["low"], row["high"]) for row in differences)
        largest = min(1, largest) if is_share(reference["metric"]) else largest
        return (
            f"On {outcome}, no difference from {reference['condition']} was found, though one as "
            f"large as {_size(reference, largest).lstrip('+')} cannot be ruled out."
        )
    gaps = [row for row in others if row.get("difference") is not None]
    if gaps and not any(row["difference"] for row in gaps):
        return f"On {outcome}, the difference is exactly 0 in every seed."
    if gaps:
        why = "one seed has no interval" if gaps[0]["seeds"] == 1 else "no gap varies between seeds"
        return f"On {outcome}, nothing can be tested, since {why}."
    return f"On {outcome}, {_about_score(reference)}."


def advice(rows: Sequence[Row]) -> list[str]:
    """Why the main outcome may have shown no difference, and what it would take to see one."""
    for row in rows:
        is_null = row.get("difference") is not None and (row["p_holm"] or 1) >= _LEVEL
        if is_null and _outcome(row) == _outcome(rows[0]) and is_share(row["metric"]):
            if min(row["mean"], row["mean"] - row["difference"]) >= _CEILING:
                return ["At the test's ceiling, no difference can show. Try harder items."]
            if row["p"] is not None and not any((other["p_holm"] or 1) < _LEVEL for other in rows):
                needed = seeds_needed((row["high"] - row["low"]) / 2 / t_margin(row["seeds"]), 0.01)
                seeds = f"about {needed}" if needed else "over 1,000"
                return [f"To see a difference of one point would take {seeds} seeds."]
    return []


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


def never_acquired(rows: Sequence[Row]) -> list[str]:
    """Such a seed has no step to average, so it is counted."""
    missing = (row for row in rows if row["metric"] == "acquired_at" and row["value"] is None)
    never = Counter((row["condition"], row["subset"]) for row in missing)
    listed = "; ".join(f"{part} in {n} of {name}" for (name, part), n in never.items())
    return [
        "acquired_at is the mean over the seeds that did acquire a part, and `acquired` is their "
        f"share. Seeds that never did: {listed}."
    ] * bool(never)


def why_blank(rows: Sequence[Row]) -> list[str]:
    """The reason for each difference in the table that has no test."""
    names: dict[str, list[str]] = {}
    for row in rows:
        if _estimate(row) is not None and row["p"] is None:
            why = (
                "there is only one seed"
                if row.get("seeds") == 1
                else "no seed differs from another"
            )
            name = row.get("condition") or _effect_name(row)
            names.setdefault(why, []).append(f"{_outcome(row)} of {name}")
    return [f"These have no test, since {why}: {'; '.join(own)}." for why, own in names.items()]


def _outcome(row: Mapping[str, Any]) -> str:
    return " ".join(name for name in (row["task"], row["subset"], row["metric"]) if name != "all")


def _estimate(row: Row) -> float | None:
    return row["estimate"] if "effect" in row else row["difference"]


def _effect_name(row: Row) -> str:
    kind, *keys = row["effect"].split(":")
    return f"trend with {keys[0]}" if kind == "trend" else f"interaction of {' and '.join(keys)}"


def _about_effect(row: Row) -> str:
    kind, *keys = row["effect"].split(":")
    if kind == "trend":
        way = "rises" if row["estimate"] > 0 else "falls"
        return f"the score {way} with {keys[0]}, from each value to the next {_gap(row)}"
    return f"the effect of {keys[0]} depends on {keys[1]}, {_gap(row)}"


def _about_difference(row: Row, reference: str) -> str:
    way = "higher" if row["difference"] > 0 else "lower"
    return f"{row['condition']} is {way} than {reference}, {_gap(row)}"


def _about_score(row: Row) -> str:
    if row["mean"] is None:
        return f"{row['condition']} has no result"
    text = f"{row['condition']} has {_value(row, row['mean'])}"
    if not row["sd"]:
        return text
    margin = t_margin(row["seeds"]) * row["sd"]
    low, high = row["mean"] - margin, row["mean"] + margin
    if is_share(row["metric"]):
        low, high = max(0, low), min(1, high)
    return f"{text} (95% interval {_value(row, low)} to {_value(row, high)})"


def _value(row: Row, value: float) -> str:
    return f"{value:.1%}" if is_share(row["metric"]) else f"{value:,.2f}"


def _size(row: Row, size: float) -> str:
    return f"{100 * size:+.1f} points" if is_share(row["metric"]) else f"{size:+.2f}"


def _interval(row: Row) -> str:
    """A t interval from few seeds can reach past what two shares could differ by."""
    most = 1 if is_share(row["metric"]) and "condition" in row else np.inf
    ends = np.clip([row["low"], row["high"]], -most, most)
    return " to ".join(_size(row, end).removesuffix(" points") for end in ends)


def _gap(row: Row) -> str:
    size = _size(row, _estimate(row) or 0)
    return f"by {size} (95% interval {_interval(row)}; corrected p = {row['p_holm']:.2g})"
