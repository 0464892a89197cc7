"""Training a stage once, for all the cells that are the same up to its end.

Each stage gets a key: a digest of the starting weights, the settings, the hardware, and every
example and learning rate up to the stage's end. The settings of `data` are not in it, since all
that they do shows in the examples. Two cells with one key must reach the same weights, so the
second copies the first one's stage, and resumes it. A small note for each key says who has it.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from babylm.config import Config, DataConfig
from babylm.data.stages import Stage
from babylm.data.tokenizer import Tokenizer
from babylm.files import write_text
from babylm.hardware import Hardware
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint, config_to_json
from babylm.runs.folder import Run
from babylm.runs.trained import weights_name
from babylm.seeds import generator
from babylm.settings import flatten, override
from babylm.training.loop import train_stages
from babylm.training.registry import make_objectives


def train_with_sharing(
    run: Run,
    state: Checkpoint,
    stages: list[Stage],
    hardware: Hardware,
    last_stage: int,
    notes: Path,
) -> None:
    train_stages(run, state, stages, hardware, last_stage=0)
    used = {launch["hardware"] for launch in run.meta()["launches"]}
    if len(used) > 1 or state.edited or 0 not in run.stages():  # This run is like no other.
        train_stages(run, state, stages, hardware, last_stage=last_stage)
        return

    wanted = [stage for stage in stages if stage.number <= last_stage]
    untrained = replace(
        state, weights=Checkpoint.load(run.stage_path(0)).weights, averaged_weights=None
    )
    for number, key in stage_keys(untrained, wanted, hardware).items():
        if state.has_finished(number):
            continue
        note = notes / f"{key}.json"
        with FileLock(note.with_suffix(".lock")):  # While one cell trains it, any other waits.
            state = _copy_stage(note, number, run, state) or state
            train_stages(run, state, stages, hardware, last_stage=number)
            ours = {"run": os.path.relpath(run.path, notes), "weights": weights_name(state)}
            write_text(note, json.dumps(ours))


def _copy_stage(note: Path, number: int, run: Run, state: Checkpoint) -> Checkpoint | None:
    """Copy a stage that another cell has trained. All that is left is to validate and save it."""
    try:
        said = json.loads(note.read_bytes())
        other = Run(note.parent / said["run"])
        end = Checkpoint.load(other.stage_path(number))
        own_steps = range(end.step - end.stage_step + 1, end.step + 1)
        steps = filter(end.config.training.takes_snapshot, own_steps)
        snapshots = [Checkpoint.load(other.path / f"snapshots/step-{n}.pt") for n in steps]
    except (OSError, ValueError, KeyError, UserError):  # No cell has it, or its files are gone.
        return None
    if weights_name(end) != said["weights"]:
        return None

    def as_ours(theirs: Checkpoint) -> Checkpoint:
        metrics = [row for row in state.metrics if row["stage"] < number]
        metrics += [r for r in theirs.metrics if r["stage"] == number and r["event"] == "train"]
        ours = replace(theirs, config=state.config, metrics=metrics, finished=False)
        return replace(
            ours, text_digest=state.text_digest, speech=state.speech, earlier=state.earlier
        )

    for snapshot in snapshots:
        run.save_snapshot(as_ours(snapshot))
    notice(f"Stage {number} is copied from {other.path.resolve()}, which is the same so far.")
    return as_ours(end)


def stage_keys(untrained: Checkpoint, stages: list[Stage], hardware: Hardware) -> dict[int, str]:
    config = override(Config(), flatten(replace(untrained.config, data=DataConfig())))
    start = config_to_json(config), weights_name(untrained), str(hardware)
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
