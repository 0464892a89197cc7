"""The third part of a fingerprint: what training does. See runs/fingerprint.py."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch

from babylm.config import Config
from babylm.data.sequences import Sequences
from babylm.data.stages import Split, Stage
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import Hardware
from babylm.model.registry import build_model
from babylm.runs.fingerprint import TEXT, reference_logits, same_logits
from babylm.settings import override
from babylm.training import distributed
from babylm.training.loop import train_step
from babylm.training.optimizer import Optimizer, learning_rate_factor
from babylm.training.registry import make_objectives

TOLERANCE = 1e-3  # Steps magnify the small differences between two processors.


def first_steps(config: Config, tokenizer: Tokenizer) -> dict[str, list[float]]:
    """The losses of three steps in float32 on the CPU, how far they move the logits, and the rates.

    The steps take a fixed, high learning rate, so that a change to the update shows at once.
    """
    text = Sequences.from_lists(ids[: config.model.max_length] for ids in tokenizer.encode(TEXT))
    split, half = Split(text, text), len(TEXT) // 2
    stage = Stage(
        1, split, split, split, True, batches_per_epoch=2, steps=3, steps_before=0, run_steps=3
    )
    fixed = {"training.learning_rate": 1e-3, "training.warmup": 0, "training.decay": False}
    small = {"training.batch_size": half, "word_order.batch_size": half, "training.accumulate": 1}
    trial = override(config, fixed | small | {"model.attention": "manual"})

    model = build_model(trial, tokenizer).train()
    before = reference_logits(model, trial, tokenizer)
    objectives = make_objectives(trial, stage, tokenizer)
    optimizer = Optimizer(model, trial.training, Hardware(torch.device("cpu")))
    with distributed.alone():
        losses = [train_step(model, objectives, optimizer, trial, stage, n) for n in range(3)]
    moved = reference_logits(model, trial, tokenizer) - before

    long = replace(stage, steps=200_000, run_steps=400_000)
    steps = (0, 10, 1000, 100_000, 199_999)
    return {
        "losses": torch.cat(losses).tolist(),
        "moved": moved[:: 1 + len(moved) // 40].tolist(),
        "rates": [learning_rate_factor(long, step, config.training) for step in steps],
    }


def same_steps(now: Mapping[str, Sequence[float]], stored: Mapping[str, Sequence[float]]) -> bool:
    return all(
        same_logits(torch.tensor(now[part]), torch.tensor(values), TOLERANCE)
        for part, values in stored.items()
    )
