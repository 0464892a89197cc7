"""A study's answer in plain words: each difference, what it leaves open, and what else differs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from babylm.runs.results import Row
from babylm.studies.compare import Comparison, seeds_needed, t_margin

_MAIN = (
    "accuracy",
    "head_accuracy",
    "surprisal_accuracy",
    "perplexity_new",
    "spearman",
    "partial_r",
)
_SUMMARIES = ("all", "errors", "brown_order", "controlled", "beyond_frequency")
_LEVEL = 0.05
_CEILING = 0.995
_THIN = 10  # a part is thin if another has over this many times its items, and it has under _FEW
_FEW = 30
_CONFOUNDED = 0.02  # the share by which words heard, or steps, may differ before it matters


def headline_rows(table: Sequence[Comparison]) -> list[Comparison]:
    """Each task's main summaries. A new task's are all of them."""
    summaries = [row for row in table if row["subset"] in _SUMMARIES]
    known = {row["task"] for row in summaries if row["metric"] in _MAIN}
    return [row for row in summaries if row["metric"] in _MAIN or row["task"] not in known]


def answer_sentences(table: Sequence[Comparison], reference: str, planned: int) -> list[str]:
    lines = []
    for row in headline_rows(table):
        lines.append(_sentence(row, reference, planned) + _at_the_ceiling(row))
        same = ("condition", "task", "metric")
        parts = [r for r in table if r["subset"] != "all" and all(r[k] == row[k] for k in same)]  # type: ignore[literal-required]
        compared = row["difference"] is not None and row["condition"] != reference
        if parts and compared and row["subset"] == "all" and row["seeds"] > 1:
            lines.append("  " + _about_parts(parts))
    return lines


def _sentence(row: Comparison, reference: str, planned: int) -> str:
    subset = "" if row["subset"] == "all" else f" {row['subset']}"
    what = f"{row['task']}{subset}, {row['metric']}" + (
        f" at stage {row['stage']}" if row["seeds"] else ""
    )
    name, n, mean = row["condition"], row["seeds"], row["mean"]
    if mean is None:
        return f"{what}: {name} has no result."
    over = f"{n} seed{'s' * (n > 1)}" if n == planned else f"only {n} of the {planned} seeds"
    if row["difference"] is None:
        margin = t_margin(n) * row["sd"] if row["sd"] else 0
        ends = f" (95% interval {_value(row, mean - margin)} to {_value(row, mean + margin)})"
        alone = "" if name == reference else f" {reference} has no such seed to compare it with."
        return f"{what}: {name} has {_value(row, mean)}{ends * bool(margin)}, over {over}.{alone}"
    start = f"{what}: {name} has {_value(row, mean)}, over {over}."
    if row["p"] is None or row["low"] is None or row["high"] is None:
        if n == 1:
            return f"{start} Against {reference} that is {_gap(row)}, but one seed has no interval."
        if not row["difference"]:
            return (
                f"{start} It is identical to {reference} in every seed: the difference "
                "is exactly 0."
            )
        return (
            f"{start} Against {reference} that is {_gap(row)} in every seed, so there is no "
            "spread to test."
        )
    if (row["p_holm"] or 0) < _LEVEL:
        return (
            f"{start} That is {'higher' if row['difference'] > 0 else 'lower'} than "
            f"{reference}: {_gap(row)}."
        )
    largest = _gap(row, max(-row["low"], row["high"])).lstrip("+")
    sentence = (
        f"{start} No difference found from {reference}: {_gap(row)}. An effect as large as "
        f"{largest} cannot be ruled out."
    )
    if _is_share(row):
        needed = seeds_needed((row["high"] - row["low"]) / 2 / t_margin(n), 0.01)
        sentence += (
            " To see one of a point would take "
            f"{f'about {needed}' if needed else 'over 1,000'} seeds."
        )
    return sentence


def _at_the_ceiling(row: Comparison) -> str:
    """Of a condition that scores as its reference does, where neither could score higher."""
    mean, difference = row["mean"], row["difference"]
    if not _is_share(row) or mean is None or difference is None:
        return ""
    return (
        " Both are at the test's ceiling, where a difference cannot show. Try harder items."
    ) * (min(mean, mean - difference) >= _CEILING)


def _about_parts(parts: list[Comparison]) -> str:
    """A gap that is the same in every seed has no p, and is named too."""
    found = [r for r in parts if (r["difference"] if r["p_holm"] is None else r["p_holm"] < _LEVEL)]
    tested = any(row["p_holm"] is not None for row in parts)
    start = (
        f"Of its {len(parts)} part{'s' * (len(parts) > 1)}, " + "after Holm's correction, " * tested
    )
    if not found:
        return start + "none shows a difference."
    return start + "these differ: " + "; ".join(f"{r['subset']}, {_gap(r)}" for r in found) + "."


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


def _is_share(row: Comparison) -> bool:
    return row["metric"].endswith("accuracy")


def _value(row: Comparison, value: float) -> str:
    return f"{value:.1%}" if _is_share(row) else f"{value:,.2f}"


def _gap(row: Comparison, size: float | None = None) -> str:
    """The row's difference with its interval and p, or just a size in the same unit."""
    scale, form, unit = (100, "+.1f", " points") if _is_share(row) else (1, "+.2f", "")
    text = f"{scale * (size if size is not None else row['difference'] or 0):{form}}{unit}"
    if size is not None or row["low"] is None or row["high"] is None or row["p_holm"] is None:
        return text
    interval = f"{scale * row['low']:{form}} to {scale * row['high']:{form}}"
    return f"{text} (95% interval {interval}; corrected p = {row['p_holm']:.2g})"


def what_else_differs(facts: dict[str, list[dict[str, Any]]], reference: str) -> list[str]:
    """`facts` has, for each condition, what gather.py found out about each finished cell."""
    lines, theirs = [], facts.get(reference)
    for name, mine in facts.items():
        if name == reference or not mine or not theirs:
            continue
        said, confounded = [], False
        for key in ("steps", "words heard", "parameters"):
            a, b = (np.mean([cell[key] for cell in cells]) for cells in (mine, theirs))
            if a != b:
                said.append(f"{key} ({a:,.0f} against {b:,.0f})")
                confounded |= key != "parameters" and abs(a - b) > _CONFOUNDED * b
        for key in ("tokenizer", "scoring", "precision", "the ages of its stages", "held-out text"):
            ours, others = (
                ", ".join(sorted({cell[key] for cell in cells})) for cells in (mine, theirs)
            )
            if ours != others:
                said.append(
                    f"{key} ({ours} against {others})" if key in ("scoring", "precision") else key
                )
        if not said:
            lines.append(
                f"{name} and {reference} have the same steps, words heard, tokenizer and scoring."
            )
            continue
        lines.append(f"{name} also differs from {reference} in: {'; '.join(said)}.")
        if confounded:
            lines[-1] += (
                " So it is confounded with the amount of speech or of training. To even "
                "that out, use "
                "data.remove_matched or data.train_tokens."
            )
    return lines
