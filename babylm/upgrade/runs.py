"""Run folders 1 and 2: their settings, their checkpoints, and the babylm.json of their exports."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from babylm.formats import RUN_FORMAT
from babylm.runs.folder import Run
from babylm.settings import flatten
from babylm.upgrade.masking import RULE

# These settings are gone. The text of a run that had them is still made with them, in text.py.
RETIRED: tuple[str, ...] = (
    "data.reading_rules",
    "data.thin_under",
    "training.min_steps",
    "training.average",
)
# This was never a setting. In Checkpoint.earlier, it says that text.py must make the run's text.
FORMAT_2 = {"run_format": 2}
RETIRED += tuple(FORMAT_2)
_AVERAGE_STEPS = 48  # This takes the place of an average whose window grew with the run.

# Results named their weights by a digest that took in each of these that had another value.
_MODEL_DEFAULTS: dict[str, Any] = {
    "layers": 8,
    "width": 256,
    "heads": 8,
    "feed_forward": 1024,
    "max_tokens": 128,
    "dropout": 0.1,
    "init_std": 0.02,
    "norm_epsilon": 1e-5,
    "norm": "post",
    "positions": "learned",
    "activation": "gelu",
    "endings": 0,
    "neighbours": False,
    "head_layer": True,
    "kind": "transformer",
}


def without_retired(values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Today's settings, and the retired ones, from dotted keys."""
    retired = {key: float(values[key]) for key in RETIRED if key in values}
    today = {key: value for key, value in values.items() if key not in RETIRED}
    if retired.get("training.average"):
        today["training.average_steps"] = _AVERAGE_STEPS
    return today, retired


def as_it_trained(values: Mapping[str, Any]) -> dict[str, Any]:
    """Dotted settings from before format 3, with what was then fixed in the code filled in."""
    values = {"training.adam_epsilon": 1e-8, "masking.validation_rule": RULE, **values}
    if values.get("masking.rule", "tokens") == "tokens":
        values["masking.rule"] = RULE
    if not values.get("training.zorro_scoring"):  # It depended on the recipe's name.
        is_shahs = values.get("recipe") in ("age-ordered", "age-agnostic")
        values["training.zorro_scoring"] = "holistic" if is_shahs else "pll"
    return values


def _split(content: Mapping[str, Any], path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    values = flatten(content)
    if values["format_version"] == 1:
        values.setdefault("data.reading_rules", 1)
    if "training.objectives" not in values:  # The first release named them only in its log.
        logged = {name for row in Run(path.parent).metrics() for name in row.get("losses", ())}
        values["training.objectives"] = sorted(logged - {"masked", "order"})
    return without_retired(as_it_trained(values) | {"format_version": RUN_FORMAT})


def settings(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    return _split(content, path)[0]


def checkpoint(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """One in format 1 has no stored logits, so it is taken on trust."""
    if content["format_version"] == 2:
        return _from_format_2(content)
    values, retired = _split(json.loads(content["config"]), path)
    new = {key: value for key, value in content.items() if key not in ("data_digest", "code")}
    new |= {"config": json.dumps(values), "earlier": retired, "answers": None}
    new |= {"text_digest": content["data_digest"], "name": _weights_name(content, values)}
    if values.get("training.average_steps"):  # Its `weights` were the average.
        new["averaged_weights"] = content["weights"]
        new["weights"] = (content["optimizer"] or {}).get("weights", content["weights"])
    return new


def _from_format_2(content: Mapping[str, Any]) -> dict[str, Any]:
    """Its settings name their own format, and so are converted when they are read."""
    return {**content, "earlier": content["earlier"] or FORMAT_2}


def _weights_name(content: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    stored = {
        key: type(usual)(values.get(f"model.{key}", usual))
        for key, usual in _MODEL_DEFAULTS.items()
    }
    design = {key: value for key, value in stored.items() if value != _MODEL_DEFAULTS[key]}
    digest = hashlib.sha256(repr(design).encode() + content["tokenizer"].encode())
    for tensor in content["weights"].values():
        digest.update(tensor.contiguous().numpy().tobytes())
    return "w" + digest.hexdigest()[:11]


def export(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    if content.get("format_version") == 2:
        return _from_format_2(content)
    values, retired = _split(json.loads(content["config"]), path)
    kept = {"stage": content["stage"], "speech": content["speech"], "earlier": retired}
    return kept | {"config": json.dumps(values), "text_digest": content["data_digest"]}
