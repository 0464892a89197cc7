"""`python train.py`, which is also `babylm.train`."""

import json
import math
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from babylm import HAS_LAB
from babylm.checks import require_effect
from babylm.cli.api import LanguageModel, load
from babylm.config import Config
from babylm.data import synthetic
from babylm.data.doses import words_heard
from babylm.data.downloads import locate
from babylm.data.prepare import Text
from babylm.data.tokens import join, texts_of
from babylm.evaluation.heard import Heard
from babylm.evaluation.pairs import ENGLISH
from babylm.evaluation.perplexity import are_new
from babylm.evaluation.read_pairs import read_suite
from babylm.evaluation.request import Request
from babylm.evaluation.tasks import run_task
from babylm.hardware import Hardware, choose_device, choose_precision
from babylm.messages import Stopped, UserError, notice, quietly
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run, locked
from babylm.runs.trained import Trained
from babylm.settings import flatten, parse_assignments, require_count
from babylm.tables import table
from babylm.training import distributed
from babylm.training.start import begin, choose_run, new_config, require_new, start_again, start_new
from babylm.training.summaries import print_plan, print_reading, print_scores
from babylm.training.trainer import train_stages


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
    """Train a model, with train.py's flags as arguments, and return it as `load` would.

    It returns None after a dry run, and under torchrun in every process but the first.
    """
    require_count("stage", stage, 0)
    require_count("max_steps", max_steps, 0)
    last_stage, most_steps = (math.inf if limit is None else limit for limit in (stage, max_steps))
    named: dict[str, Any] = {
        "data.corpus": corpus,
        "data.format": format,
        "data.tokenizer": tokenizer,
    }
    named |= {"data.order": order, "init_from": init_from, "recipe": recipe, "seed": seed}
    changes = {**(settings or {}), **{k: v for k, v in named.items() if v is not None}}
    chosen = choose_device(str(device))

    def start(run: Run) -> tuple[Checkpoint, Text, Hardware]:
        """Start or resume, and check all that can be checked. This writes nothing."""
        if resume and run.exists():
            state, text = start_again(run, changes, edited)
        else:
            state, text = start_new(_new_config(get_recipe(recipe or "demo"), changes), edited)
        if (stage or 0) > (last := text.about["stage_count"]):
            raise UserError(f"There is no stage {stage}. Choose a --stage from 0 to {last}.")
        precision = choose_precision(chosen, state.config.training.precision)
        return state, text, Hardware(chosen, precision)

    if dry_run:
        state, text, hardware = start(choose_run(recipe, run_dir, resume))
        print_reading(state.config, text)
        _print_settings(state.config, text)
        print_plan(state, text, hardware, last_stage, print)
        return None

    def open_run() -> tuple[Run, Checkpoint, Text, str]:
        run = choose_run(recipe, run_dir, resume)
        if resume and run.exists():
            locks.enter_context(locked(run.path))
            state, text, hardware = start(run)
        else:  # The lock would make the folder, so a new run takes it only after its checks.
            require_new(run)
            state, text, hardware = start(run)
            print_reading(state.config, text)
            locks.enter_context(locked(run.path))
            require_new(run)  # Another trainer may have started there in the meantime.
        print_plan(state, text, hardware, last_stage, notice)
        flags = {"run-dir": run_dir, "stage": stage, "max-steps": max_steps, "device": device}
        begin(run, state, text, hardware, _command(flags, changes, resume, edited))
        return run, state, text, hardware.precision

    with distributed.process_group(chosen), ExitStack() as locks:
        run, state, text, precision = distributed.from_first(open_run)
        _train(run, state, text, Hardware(chosen, precision), last_stage, most_steps)
        if not distributed.is_first():
            return None
    print_scores(run, state, text)
    _write_report(run)
    if state.config.data.corpus == synthetic.NAME:
        print("\nThat corpus was a toy grammar, and each year brought new rules. A trigram learns")
        print("every rule but agreement across a phrase, as in `the dog near the cats has a ball`.")
        print("For real child-directed speech (it downloads), run:")
        print("  python train.py --recipe lab")
        if HAS_LAB:
            print("To try your own sentences on this model, at every age, in a browser:")
            print(f'  python -m babylm play "{run.path}"')
    return load(run.path, device=str(chosen), edited=edited or state.edited)


def _train(
    run: Run, state: Checkpoint, text: Text, hardware: Hardware, last_stage: float, max_steps: float
) -> None:
    is_first, began_at = distributed.is_first(), (state.step, state.finished)
    test = quick_test(run, state.config, text) if is_first else lambda trained: {}
    try:
        train_stages(run, state, text.stages, hardware, test, last_stage, max_steps)
    except Stopped:
        if is_first:
            print_scores(run, state, text)
        raise
    except torch.OutOfMemoryError:
        training = state.config.training
        raise UserError(
            f"{hardware.device} is out of memory. To take each batch in parts, add --resume --set "
            f"training.accumulate={min(4 * training.accumulate, training.batch_size)}."
        ) from None
    if began_at == (state.step, True):
        notice(f"No steps were taken: {run.path} is already done through stage {state.stage}.")


def words_by_stage(
    recipe: str, corpus: str | Path, settings: Mapping[str, Any] | None = None
) -> dict[int, int]:
    """How many words each stage's training text would have. Nothing is trained or written."""
    config, text = _text_of(recipe, corpus, settings)
    return {stage.number: words_heard(stage, config, text.tokenizer) for stage in text.stages}


def held_out(
    recipe: str, corpus: str | Path, settings: Mapping[str, Any] | None = None
) -> list[str]:
    """The distinct utterances that such a run holds out and never hears. No seed changes them."""
    _, text = _text_of(recipe, corpus, settings)
    utterances = join([stage.validation.utterances for stage in text.stages])
    [new] = are_new([utterances], text.stages)
    return list(dict.fromkeys(texts_of(text.tokenizer, utterances.take(new))))


def _text_of(
    recipe: str, corpus: str | Path, settings: Mapping[str, Any] | None
) -> tuple[Config, Text]:
    config = new_config(get_recipe(recipe), {**(settings or {}), "data.corpus": corpus})
    return config, start_new(config)[1]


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


if HAS_LAB:
    from babylm.lab.report_extras import save_report_extras, save_samples


def quick_test(run: Run, config: Config, text: Text) -> Callable[[Trained], dict[str, Any]]:
    """Make the quick grammar test that follows each stage. It returns columns for metrics.jsonl."""
    task, limit = _choose_test(config, text.about["language"])
    heard = Heard(text, config)

    def test(trained: Trained) -> dict[str, Any]:
        if HAS_LAB:
            save_samples(trained, run.results)
        if task is None:
            return {}
        request = replace(Request.of(trained), limit=limit, text=heard)
        with quietly():  # Its notices are for a test that the user has chosen.
            outcome = run_task(task, request, run.results)
        if outcome.unsaved:  # as on Windows, while a spreadsheet has the file open
            notice(f"Warning: this stage's {task} results are not saved ({outcome.unsaved}).")
        row = next(row for row in outcome.rows if row["subset"] == "all")
        name = f"{row['data']}, {row['scoring']}" + (f", {limit} pairs a paradigm" if limit else "")
        columns = {"grammar": row["value"], "grammar_test": name}
        baselines = save_report_extras(task, request, outcome, run.results) if HAS_LAB else []
        for row in baselines:
            if (row["baseline"], row["subset"], row["metric"]) == ("trigram", "all", "accuracy"):
                columns["trigram"] = row["value"]
        return columns

    return test


def _choose_test(config: Config, language: str) -> tuple[str | None, int | None]:
    """The task and its limit: Zorro, or the toy corpus's own pairs.

    There is a limit only if it truncates the suite.
    """
    limit = config.training.quick_pairs
    if not limit:
        return None, None
    if language not in ENGLISH:
        notice(f"The corpus is not in English ({language}), so it gets no English grammar score.")
        return None, None
    task = "pairs" if config.data.corpus == synthetic.NAME else "zorro"
    try:
        suite = synthetic.pairs() if task == "pairs" else read_suite(locate("zorro"))
    except UserError as error:
        notice(f"Could not load Zorro, so training goes on without a grammar score. {error}")
        return None, None
    return task, limit if any(len(paradigm) > limit for paradigm in suite.values()) else None
