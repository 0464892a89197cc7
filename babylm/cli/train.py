"""`babylm train`: print the plan, train, and print the table by age."""

import json
import math
import platform
import time
from argparse import Namespace
from contextlib import ExitStack, redirect_stderr
from io import StringIO

import numpy
import tokenizers
import torch

from babylm import __version__
from babylm.cli.choose_run import choose_config, choose_run, require_new
from babylm.cli.summaries import print_ending, print_plan
from babylm.evaluation.quick import quick_score
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.messages import UserError, notice
from babylm.runs.folder import Run
from babylm.runs.lock import locked
from babylm.settings import flatten
from babylm.training import distributed
from babylm.training.loop import Trainer
from babylm.training.start import Start, start_again, start_fresh


def run(args: Namespace) -> int:
    device = choose_device(args.device)
    with distributed.process_group(device), ExitStack() as stack:
        first = distributed.rank() == 0
        if not first:
            stack.enter_context(redirect_stderr(StringIO()))  # one voice is enough
        folder, start, hardware = distributed.from_first(lambda: _set_up(args, device, stack))
        if args.dry_run:
            return 0
        hardware, config = Hardware(device, hardware.precision), start.checkpoint.config
        evaluate = quick_score(folder, config) if first else None
        trainer = Trainer(folder, start.checkpoint, start.stages, hardware, evaluate)
        last_stage, max_steps = (math.inf if x is None else x for x in (args.stage, args.max_steps))
        try:
            end = trainer.train(last_stage, max_steps)
        except torch.OutOfMemoryError:
            raise UserError(
                f"{device} is out of memory. To take each batch in pieces, start a new --run-dir "
                f"with --set training.accumulate={4 * config.training.accumulate}."
            ) from None
        if first:
            print_ending(folder, end, start, with_report=not trainer.signals)
        return 128 + trainer.signals[0] if trainer.signals else 0


def _set_up(args: Namespace, device: torch.device, stack: ExitStack) -> tuple[Run, Start, Hardware]:
    """Nothing is written until every check has passed."""
    folder = choose_run(args)
    resuming = args.resume and folder.exists()
    if resuming and not args.dry_run:
        stack.enter_context(locked(folder.path))
    config = choose_config(args, folder.config() if resuming else None)
    start = start_again(folder, config) if resuming else start_fresh(config)
    if (args.stage or 0) > start.about["stage_count"]:
        last = start.about["stage_count"]
        raise UserError(f"There is no stage {args.stage}. Choose a --stage from 0 to {last}.")

    hardware = Hardware(device, choose_precision(device, config.training.precision))
    if args.dry_run:
        print("\n".join(f"{key} = {json.dumps(value)}" for key, value in flatten(config).items()))
    print_plan(start, hardware, args.stage, args.dry_run)
    if not args.dry_run:
        if not resuming:
            stack.enter_context(locked(folder.path))
            require_new(folder)  # again, now that no other trainer can get in
        folder.begin(start.checkpoint, _meta(folder, start, hardware, args.argv))
    return folder, start, hardware


def _meta(folder: Run, start: Start, hardware: Hardware, argv: list[str]) -> dict:
    launches = folder.meta().get("launches", [])
    if launches and launches[-1]["hardware"] != str(hardware):
        notice(f"This run last trained on {launches[-1]['hardware']}, and now uses {hardware}.")
    versions = {"babylm": __version__, "python": platform.python_version()}
    versions |= {module.__name__: str(module.__version__) for module in (torch, tokenizers, numpy)}
    launch = {
        "command": ["babylm", *argv],
        "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "step": start.checkpoint.step,
        "versions": versions,
        "hardware": str(hardware),
        "precision": hardware.precision,
        "processes": distributed.processes(),
    }
    return {
        "data_digest": start.checkpoint.data_digest,
        "corpus": start.about["audit"],
        "left_out": start.about["left_out"] | start.left_out,
        "launches": [*launches, launch],
    }
