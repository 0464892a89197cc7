"""Training a stage once, for all the runs that are the same up to its end.

Each stage gets a key: a digest of the starting weights, the settings, the code, the hardware, and
every example and learning rate up to the stage's end. The settings of `data` are not in it, since
all that they do shows in the examples. Two runs with one key must reach the same weights, so the
second copies them from the first. A folder holds a small note for each key, saying who has it.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from babylm.config import Config, DataConfig
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.files import write_text
from babylm.hardware import Hardware
from babylm.messages import UserError
from babylm.runs.checkpoint import Checkpoint, config_to_json
from babylm.runs.folder import Run
from babylm.runs.lock import in_turn
from babylm.runs.store import weights_digest
from babylm.seeds import generator
from babylm.settings import flatten, override
from babylm.training.registry import make_objectives


def stage_keys(untrained: Checkpoint, stages: list[Stage], hardware: Hardware) -> dict[int, str]:
    config = override(Config(), flatten(replace(untrained.config, data=DataConfig())))
    start = config_to_json(config), weights_digest(untrained), untrained.code, str(hardware)
    digest = hashlib.sha256(repr(start).encode())
    keys = {}
    for stage in stages:
        for part in _what_it_trains_on(stage, untrained.config, untrained.tokenizer):
            digest.update(part)
        keys[stage.number] = digest.hexdigest()[:24]
    return keys


def _what_it_trains_on(stage: Stage, config: Config, tokenizer: Tokenizer) -> Iterator[bytes]:
    objectives = make_objectives(config, stage, tokenizer)
    for step in range(stage.schedule.steps):
        yield repr((stage.number, step, stage.schedule.factor(step))).encode()
        for name, objective in objectives.items():
            examples = objective.examples(step, generator(config.seed, stage.number, step, name))
            yield repr((name, objective.weight(), examples.causal, len(examples.ids))).encode()
            yield from (a.tobytes() for a in (examples.ids, examples.lengths, examples.labels))


@dataclass(frozen=True)
class Donation:
    """A finished stage of another run."""

    end: Checkpoint
    snapshots: list[Checkpoint]
    validation: str  # a digest of the text that its validation row is about


@dataclass(frozen=True)
class SharedStages:
    folder: Path
    keys: dict[int, str]

    def turn(self, stage: int) -> AbstractContextManager:
        """While one run trains a stage, any other that needs it waits."""
        return in_turn(self.folder / f"{self.keys[stage]}.lock")

    def offer(self, run: Run, end: Checkpoint, validation: str) -> None:
        note = {
            "run": os.path.relpath(run.path, self.folder),
            "weights": weights_digest(end),
            "validation": validation,
        }
        write_text(self.folder / f"{self.keys[end.stage]}.json", json.dumps(note))

    def find(self, stage: int) -> Donation | None:
        """None if no run has offered the stage, or if its files are no longer as they were."""
        try:
            note = json.loads((self.folder / f"{self.keys[stage]}.json").read_bytes())
            run = Run(self.folder / note["run"])
            end = Checkpoint.load(run.stage_path(stage))
            first = end.step - end.stage_step + 1
            steps = [n for n in end.config.training.snapshots if first <= n <= end.step]
            snapshots = [Checkpoint.load(run.path / f"snapshots/step-{n}.pt") for n in steps]
        except (OSError, ValueError, KeyError, UserError):
            return None
        is_intact = weights_digest(end) == note["weights"]
        return Donation(end, snapshots, note["validation"]) if is_intact else None
