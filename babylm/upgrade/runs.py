"""Run folder 1: its settings, its checkpoints, and the babylm.json of its exports."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from babylm.formats import RUN_FORMAT
from babylm.runs.folder import Run
from babylm.settings import flatten

# These settings are gone. The text of a run that had them is still made with them, in text.py.
RETIRED = ("data.reading_rules", "data.thin_under", "training.min_steps", "training.average")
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


def _split(content: Mapping[str, Any], path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    values = {"data.reading_rules": 1} | flatten(content)
    if "training.objectives" not in values:  # The first release named them only in its log.
        logged = {name for row in Run(path.parent).metrics() for name in row.get("losses", ())}
        values["training.objectives"] = sorted(logged - {"masked", "order"})
    return without_retired(values | {"format_version": RUN_FORMAT})


def settings(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    return _split(content, path)[0]


def checkpoint(content: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """It has no stored answers, so it is taken on trust."""
    values, retired = _split(json.loads(content["config"]), path)
    new = {key: value for key, value in content.items() if key not in ("data_digest", "code")}
    new |= {"config": json.dumps(values), "earlier": retired, "answers": None}
    new |= {"text_digest": content["data_digest"], "name": _weights_name(content, values)}
    if values.get("training.average_steps"):  # Its `weights` were the average.
        new["averaged_weights"] = content["weights"]
        new["weights"] = (content["optimizer"] or {}).get("weights", content["weights"])
    return new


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
    values, retired = _split(json.loads(content["config"]), path)
    kept = {"stage": content["stage"], "speech": content["speech"], "earlier": retired}
    return kept | {"config": json.dumps(values), "text_digest": content["data_digest"]}
