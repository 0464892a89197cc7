"""`python train.py`, which is also `babylm.train`."""

import json
import math
from argparse import Namespace
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from babylm.checks import require_effect
from babylm.cli.api import LanguageModel, load
from babylm.cli.quick import quick_test
from babylm.config import Config
from babylm.data import synthetic
from babylm.data.batches import words_heard
from babylm.data.stages import Text
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.messages import Stopped, UserError, notice
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.lock import locked
from babylm.settings import flatten, parse_assignments, require_count
from babylm.tables import table
from babylm.training import distributed
from babylm.training.launch import begin, choose_run, require_new
from babylm.training.loop import train_stages
from babylm.training.start import new_config, start_again, start_new
from babylm.training.summaries import print_plan, print_reading, print_scores


def run(args: Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name not in ("command", "set")}
    train(**flags, settings=parse_assignments(args.set))
    return 0


def train(
    recipe: str | None = None,
    *,
    run_dir: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    corpus: str | Path | None = None,
    format: str | None = None,
    tokenizer: str | Path | None = None,
    order: str | None = None,
    seed: int | None = None,
    init_from: str | Path | None = None,
    stage: int | None = None,
    max_steps: int | None = None,
    resume: bool = False,
    edited: bool = False,
    device: str = "auto",
    dry_run: bool = False,
) -> LanguageModel | None:
    """All that train.py does, with its flags as arguments. Returns what `load` would.

    That is None after a dry run, and under torchrun in every process but the first.
    """
    require_count("stage", stage, 0)
    require_count("max_steps", max_steps, 0)
    last_stage, most_steps = (math.inf if limit is None else limit for limit in (stage, max_steps))
    named = {"data.corpus": corpus, "data.format": format, "data.tokenizer": tokenizer}
    named |= {"data.order": order, "init_from": init_from, "recipe": recipe}
    changes = {
        **(settings or {}),
        **{k: v for k, v in {**named, "seed": seed}.items() if v is not None},
    }
    base = get_recipe(recipe or "demo")
    chosen = choose_device(str(device))
    flags = {"run-dir": run_dir, "stage": stage, "max-steps": max_steps, "device": device}

    def set_up() -> tuple[Run, Checkpoint, Text, str]:
        """Nothing is written until every check has passed."""
        run = choose_run(recipe, run_dir, resume)
        resuming = resume and run.exists()
        if resuming:
            if not dry_run:
                locks.enter_context(locked(run.path))
            state, text = start_again(run, changes, edited)
        else:
            if not dry_run:
                require_new(run)
            state, text = start_new(_new_config(base, changes))
        if (stage or 0) > (last := text.about["stage_count"]):
            raise UserError(f"There is no stage {stage}. Choose a --stage from 0 to {last}.")

        hardware = Hardware(chosen, choose_precision(chosen, state.config.training.precision))
        if dry_run or not resuming:
            print_reading(state.config, text)
        if dry_run:
            _print_settings(state.config, text)
        print_plan(state, text, hardware, last_stage, print if dry_run else notice)
        if not dry_run:
            if not resuming:
                locks.enter_context(locked(run.path))
                require_new(run)  # again, now that no other trainer can get in
            begin(run, state, text, hardware, _command(flags, changes, resume, edited))
        return run, state, text, hardware.precision

    with distributed.process_group(chosen), ExitStack() as locks:
        run, state, text, precision = distributed.from_first(set_up)
        if dry_run:
            return None
        is_first, began_at = distributed.is_first(), (state.step, state.finished)
        test = quick_test(run, state.config, text) if is_first else lambda trained: {}
        hardware = Hardware(chosen, precision)
        try:
            train_stages(run, state, text.stages, hardware, test, last_stage, most_steps)
        except Stopped:
            if is_first:
                print_scores(run, state, text)
            raise
        except torch.OutOfMemoryError:
            training = state.config.training
            raise UserError(
                f"{chosen} is out of memory. To take each batch in parts, add --resume --set "
                f"training.accumulate={min(4 * training.accumulate, training.batch_size)}."
            ) from None
    if not is_first:
        return None
    if began_at == (state.step, True):
        notice(f"No steps were taken: {run.path} is already done through stage {state.stage}.")
    print_scores(run, state, text)
    _write_report(run)
    if state.config.data.corpus == synthetic.NAME:
        print("\nThat corpus was synthetic. For real child-directed speech (it downloads), run:")
        print("  python train.py --recipe lab")
    return load(run.path, device=str(chosen), edited=edited or state.edited)


def words_by_stage(
    recipe: str, corpus: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[int, int]:
    """How many words each stage's training text would have. Nothing is trained or written."""
    config = new_config(get_recipe(recipe), {**(settings or {}), "data.corpus": corpus})
    _, text = start_new(config)
    return {stage.number: words_heard(stage, config, text.tokenizer) for stage in text.stages}


def _new_config(recipe: Config, changes: Mapping[str, Any]) -> Config:
    config = new_config(recipe, changes)
    require_effect(changes, recipe, config)
    return config


def _print_settings(config: Config, text: Text) -> None:
    print("\n".join(f"{key} = {json.dumps(value)}" for key, value in flatten(config).items()))
    print("\n" + table(["step", "utterances left"], list(text.about["left_after"].items()), left=1))


def _command(
    flags: Mapping[str, Any], changes: Mapping[str, Any], resume: bool, edited: bool
) -> list[str]:
    """The command line that asks for the same, for meta.json."""
    flags = {"recipe": changes.get("recipe"), **flags}
    words = [w for name, value in flags.items() if value is not None for w in (f"--{name}", value)]
    words += [w for key in changes if key != "recipe" for w in ("--set", f"{key}={changes[key]}")]
    return ["babylm", "train", *map(str, words), *["--resume"] * resume, *["--edited"] * edited]


def _write_report(run: Run) -> None:
    try:
        from babylm.report.page import write_report  # It needs matplotlib.

        print(f"\nReport: {write_report([run], run.path / 'report.html')}")
    except (UserError, OSError) as error:
        notice(f"No report was written. {error}")
