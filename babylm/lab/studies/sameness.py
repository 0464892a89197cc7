"""Would today's code and files give the cells that a study already has?

A new cell is compared with the old ones, so it must be made in the same way. When a condition is
first checked, the plan records its settings, its text and what its first steps give. They are
computed again before any cell is added.
"""

from dataclasses import replace
from typing import Any

import torch

from babylm.data.stages import Text
from babylm.hardware import Hardware
from babylm.lab.studies.cell import file_digest, settings_as_json
from babylm.runs.answers import model_answers, same_answers
from babylm.runs.checkpoint import Checkpoint
from babylm.training.loop import train_step
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives
from babylm.training.start import PLACES

_TOLERANCE = 1e-3  # Steps magnify the small differences between two processors.


def record_of(untrained: Checkpoint, text: Text) -> dict[str, Any]:
    config = untrained.config
    record = {
        "settings": settings_as_json(config),
        "objectives": list(config.training.objectives),
        "corpus": text.about["corpus_digest"],
        "text": text.digest,
        "stages": [0, *(stage.number for stage in text.stages)],
        "first_steps": first_steps(untrained, text),
    }
    return record | ({"init_from": file_digest(config.init_from)} if config.init_from else {})


def first_steps(untrained: Checkpoint, text: Text) -> dict[str, list[float]]:
    """Three steps in float32 on the CPU. They take the peak rate, so that a change shows."""
    config, first = untrained.config, text.stages[0]
    stage = replace(first, schedule=replace(first.schedule, warmup=0, decay=False))
    model = untrained.model_with(untrained.weights).train()
    objectives = make_objectives(config, stage, text.tokenizer)
    optimizer = Optimizer(model, config.training, Hardware(torch.device("cpu")))
    losses = [train_step(model, objectives, optimizer, config, stage, step) for step in range(3)]
    answers = model_answers(model, config, text.tokenizer)
    steps = [(s.schedule, step) for s in text.stages for step in (0, s.schedule.steps - 1)]
    return {
        "losses": torch.cat(losses).tolist(),
        "answers": answers[:: 1 + len(answers) // 24].tolist(),
        "rates": [schedule.factor(step) for schedule, step in steps],
    }


def changed_settings(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    return [
        f"{key} was {value} and is now {now.get(key)}"
        for key, value in before.items()
        if now.get(key) != value and key not in (*PLACES, "training.objectives")
    ]


def differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Between two records, in words. One from an earlier release may lack some of the entries."""
    found = changed_settings(before["settings"], now["settings"])
    names = {
        "objectives": "objectives",
        "corpus": "text",
        "text": "text",
        "init_from": "init_from file",
    }
    changed = {name for key, name in names.items() if key in before and before[key] != now.get(key)}
    found += [f"its {name} changed" for name in sorted(changed)]
    for key, values in before.get("first_steps", {}).items():
        pair = torch.tensor(now["first_steps"][key]), torch.tensor(values)
        if not found and not same_answers(*pair, _TOLERANCE):
            found.append("today's code does not reproduce its first steps")
    return found
