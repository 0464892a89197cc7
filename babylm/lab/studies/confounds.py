"""Confounds: what else differs between a study's conditions, such as their steps or tokenizers."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from babylm.lab.studies.plan import Cell, Plan
from babylm.runs.folder import Run
from babylm.runs.results import Row

Facts = dict[str, Any]
_AMOUNTS = ("steps", "words heard", "parameters")
_KINDS = ("tokenizer", "scoring", "precision", "the ages of its stages", "held-out text")
_CONFOUNDED = 0.02  # Words heard, or steps, may differ by this share before it matters.
# Where one of these keys is varied, the fact beside it is the very thing that is being studied.
_SAME_THING = {
    "words heard": ("data.train_words", "data.train_tokens", "data.add_count"),
    "steps": ("training.steps", "training.passes"),
    "tokenizer": ("data.tokenizer", "data.vocab_size"),
    "precision": ("training.precision",),
    "the ages of its stages": ("data.age_edges",),
}


def facts_of(run: Run, stage: int, rows: Sequence[Row]) -> Facts:
    """From the run's small files, which stay when its checkpoints are deleted to save room."""
    meta, data = run.meta(), run.config().data
    split = data.min_items, data.train_fractions, data.test_fraction, data.chunks, data.mix
    masks = run.config().masking.validation_rule if run.config().next_token.share < 1 else None
    return {
        "steps": max(row["step"] for row in run.metrics() if row["stage"] <= stage),
        "words heard": sum(n for s, n in meta["words_heard"].items() if int(s) <= stage),
        "parameters": meta.get("parameters"),
        "tokenizer": hashlib.sha256((run.path / "tokenizer.json").read_bytes()).hexdigest(),
        "scoring": "/".join(dict.fromkeys(row.get("scoring") or "-" for row in rows)),
        "precision": meta["launches"][-1]["precision"],
        "the ages of its stages": repr(data.age_edges),
        "held-out text": repr((meta["corpus"], split)),
        "masks": masks,
        "edges": data.age_edges,
        "budget": data.train_tokens or data.train_words,
        "weights": rows[-1].get("weights"),
    }


def basis_of(row: Row, facts: Facts, fixed_stage: bool) -> tuple[tuple[str, Any], ...]:
    """What two rows must have in common for their difference to mean anything, each by name."""
    basis: dict[str, Any] = {}
    if fixed_stage and row["stage"]:
        basis["their stages end at different ages"] = facts["edges"][row["stage"]]
    if row["task"] == "perplexity":
        basis["they are measured on different texts"] = facts["held-out text"], row["n"]
        basis["one predicts masked tokens, and one next tokens"] = row.get("scoring")
        if row.get("scoring") == "masked":
            basis["their masks differ"] = facts["masks"]
        if row["metric"].startswith("perplexity"):
            basis["their tokenizers differ"] = facts["tokenizer"]
    return tuple(basis.items())


def not_compared(rows: Sequence[Row], reference: str) -> list[str]:
    def place(row: Row) -> tuple:
        return row["task"], row["subset"], row["metric"], row["stage"], row["seed"]

    theirs = {place(row): dict(row["basis"]) for row in rows if row["condition"] == reference}
    metrics: dict[tuple[str, str, str], dict[str, None]] = {}
    for row in rows:
        for reason, value in row["basis"]:
            if theirs.get(place(row), {}).get(reason, value) != value:
                metrics.setdefault((row["task"], row["condition"], reason), {})[row["metric"]] = (
                    None
                )
    return [
        f"{task}: {name} is not tested against {reference} in {', '.join(which)} where {reason}."
        for (task, name, reason), which in metrics.items()
    ]


def what_else_differs(plan: Plan, facts: Mapping[Cell, Facts]) -> Iterator[str]:
    reference, *others = plan.conditions
    by_condition = {n: [f for c, f in facts.items() if c.condition == n] for n in plan.conditions}
    theirs = by_condition[reference]
    for name in others:
        if not (mine := by_condition[name]) or not theirs:
            continue
        varied = plan.vary.keys() if plan.levels(name) and plan.levels(reference) else set()
        said, in_amount = _differences(mine, theirs)
        said = {k: text for k, text in said.items() if varied.isdisjoint(_SAME_THING.get(k, ()))}
        if said and varied:
            yield f"From {reference} to {name}, these change as well: {'; '.join(said.values())}."
        elif said:
            sentence = f"{name} also differs from {reference} in: {'; '.join(said.values())}."
            if in_amount:
                has_budget = mine[0]["budget"] or theirs[0]["budget"]
                ways = "data.remove_matched, data.train_words or training.steps"
                sentence += (
                    " So it is confounded with the amount of speech or of training. To even that "
                    f"out, use {'training.steps' if has_budget else ways}."
                )
            yield sentence


def _differences(mine: list[Facts], theirs: list[Facts]) -> tuple[dict[str, str], bool]:
    """Each fact that differs, in words, and whether the amount of training is one of them."""
    said = {}
    in_amount = False
    for key in _AMOUNTS:
        if all(cell[key] is not None for cell in [*mine, *theirs]):
            a, b = (np.mean([cell[key] for cell in cells]) for cells in (mine, theirs))
            if abs(a - b) > b / 1000:
                said[key] = f"{key} ({a:,.0f} against {b:,.0f})"
                in_amount |= key != "parameters" and abs(a - b) > _CONFOUNDED * b
    for key in _KINDS:
        ours, others = (", ".join(sorted({c[key] for c in cells})) for cells in (mine, theirs))
        if ours != others:
            is_short = key in ("scoring", "precision")
            said[key] = f"{key} ({ours} against {others})" if is_short else key
    return said, in_amount


def same_weights(plan: Plan, facts: Mapping[Cell, Facts]) -> Iterator[str]:
    weights: dict[str, dict[int, str]] = {name: {} for name in plan.conditions}
    for cell, own in facts.items():
        weights[cell.condition][cell.seed] = own["weights"]
    for first, second in combinations(plan.conditions, 2):
        seeds = weights[first].keys() & weights[second].keys()
        if seeds and all(
            weights[first][s] and weights[first][s] == weights[second][s] for s in seeds
        ):
            yield (
                f"Warning: {first} and {second} have the same weights in every seed. What sets "
                "them apart had no effect on training up to the stage that was tested."
            )
