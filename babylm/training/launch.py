"""From a request to train to a trained run: check everything, lock the folder, and run the loop."""

import json
import math
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr
from dataclasses import dataclass, replace
from io import StringIO

import numpy
import tokenizers
import torch

from babylm import __version__
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.code import digest_of_code, notice_edits_since_import
from babylm.runs.folder import Run
from babylm.runs.lock import locked
from babylm.settings import flatten
from babylm.training import distributed
from babylm.training.choose import (
    TrainingRequest,
    config_for,
    require_new,
    run_for,
    settings_without_effect,
)
from babylm.training.loop import Evaluate, Trainer
from babylm.training.sharing import SharedStages, stage_keys
from babylm.training.start import Start, start_again, start_fresh, with_todays_code
from babylm.training.summaries import print_plan


@dataclass(frozen=True)
class Ending:
    run: Run
    start: Start
    end: Checkpoint
    signal: int | None  # that stopped it
    writer: bool  # is this the process that writes the folder?
    device: torch.device


def launch_training(
    order: TrainingRequest, scorer: Callable[[Run, Start], Evaluate | None] | None = None
) -> Ending | None:
    """None after a dry run. `scorer` makes the callback that scores each stage."""
    device = choose_device(order.device)
    with distributed.process_group(device), ExitStack() as stack:
        first = distributed.rank() == 0
        if not first:
            stack.enter_context(redirect_stderr(StringIO()))  # Only the first process speaks.
        run, start, hardware = distributed.from_first(lambda: _set_up(order, device, stack))
        if order.dry_run:
            return None
        evaluate = scorer(run, start) if scorer and first else None
        hardware = Hardware(device, hardware.precision)
        shared = _shared_stages(order, run, start, hardware)
        trainer = Trainer(run, start.checkpoint, start.stages, hardware, evaluate, shared)
        try:
            end = trainer.train(_or_endless(order.stage), _or_endless(order.max_steps))
        except torch.OutOfMemoryError:
            settings = start.checkpoint.config.training
            pieces = min(4 * settings.accumulate, settings.batch_size)
            raise UserError(
                f"{device} is out of memory. To take each batch in pieces, start a new --run-dir "
                f"with --set training.accumulate={pieces}."
            ) from None
        return Ending(run, start, end, next(iter(trainer.signals), None), first, device)


def _shared_stages(
    order: TrainingRequest, run: Run, start: Start, hardware: Hardware
) -> SharedStages | None:
    """A run whose steps were taken by other code, or on other hardware, is like no other."""
    if order.share_in is None or distributed.processes() > 1 or len(start.checkpoint.code) > 1:
        return None
    if len({launch["hardware"] for launch in run.meta()["launches"]}) > 1:
        return None
    untrained = start.checkpoint
    if untrained.step:
        try:
            untrained = replace(untrained, weights=Checkpoint.load(run.stage_path(0)).weights)
        except UserError:
            return None
    return SharedStages(order.share_in, stage_keys(untrained, start.stages, hardware))


def _or_endless(limit: int | None) -> float:
    return math.inf if limit is None else limit


def _set_up(
    order: TrainingRequest, device: torch.device, stack: ExitStack
) -> tuple[Run, Start, Hardware]:
    """Nothing is written until every check has passed."""
    run = run_for(order)
    resuming = order.resume and run.exists()
    if resuming and not order.dry_run:
        stack.enter_context(locked(run.path))
    config = config_for(order, run.config() if resuming else None)
    for warning in settings_without_effect(order, config):
        notice(warning)
    start = start_again(run, config) if resuming else start_fresh(config)
    _require_stage(order.stage, start)
    notice_edits_since_import()
    start = with_todays_code(start, order.stage)

    hardware = Hardware(device, choose_precision(device, config.training.precision))
    if order.dry_run:
        settings = flatten(start.checkpoint.config)
        print("\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()))
    print_plan(start, hardware, order.stage, order.dry_run)
    if not order.dry_run:
        if not resuming:
            stack.enter_context(locked(run.path))
            require_new(run)  # again, now that no other trainer can get in
            run.set_aside_leftovers()
        run.begin(start.checkpoint, _meta(run, start, hardware, order))
    return run, start, hardware


def _require_stage(stage: int | None, start: Start) -> None:
    if (stage or 0) > (last := start.about["stage_count"]):
        raise UserError(f"There is no stage {stage}. Choose a --stage from 0 to {last}.")


def _meta(run: Run, start: Start, hardware: Hardware, order: TrainingRequest) -> dict:
    launches = run.meta().get("launches", [])
    if launches and launches[-1]["hardware"] != str(hardware):
        notice(f"This run last trained on {launches[-1]['hardware']}, and now uses {hardware}.")
    versions = {"babylm": __version__, "python": platform.python_version()}
    versions |= {module.__name__: str(module.__version__) for module in (torch, tokenizers, numpy)}
    launch = {
        "command": order.command(),
        "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "step": start.checkpoint.step,
        "versions": versions,
        "code": digest_of_code(start.checkpoint.code[-1]),
        "hardware": str(hardware),
        "precision": hardware.precision,
        "processes": distributed.processes(),
    }
    return {
        "data_digest": start.checkpoint.data_digest,
        "corpus": start.about["audit"],
        "parameters": sum(tensor.numel() for tensor in start.checkpoint.weights.values()),
        "months": start.about["months"],
        "left_out": dict(start.about["left_out"] + start.left_out),
        "words_heard": start.words_heard(),
        "passes": start.passes(),
        "launches": [*launches, launch],
    }
