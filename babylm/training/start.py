"""Starting or resuming a run: its first checkpoint, its text and its folder.

A new run reads its corpus and gets new weights. A resumed run finds both in its folder.
"""

import platform
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy
import tokenizers
import torch

from babylm import __version__
from babylm.checks import check
from babylm.config import Config
from babylm.data import synthetic
from babylm.data.doses import check_dose, words_heard
from babylm.data.downloads import TERMS
from babylm.data.masking import MASKING_RULES
from babylm.data.prepare import LEARNED, Text, make_text
from babylm.data.speech import check_pattern
from babylm.data.stages import ORDERS
from babylm.data.swaps import CORRUPTIONS
from babylm.data.tokens import rare_token
from babylm.data.transforms import TRANSFORMS
from babylm.hardware import Hardware
from babylm.messages import UserError, notice, suggest
from babylm.model.registry import build_model, require_known_kind
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import RUNS, Run
from babylm.runs.text import find_text, read_again, save_text
from babylm.runs.trained import Origin, Trained
from babylm.settings import PATHS, PATTERNS, flatten, override
from babylm.source import source_digest, write_archive
from babylm.training import distributed
from babylm.training.registry import added_objectives

# A resume may change these. The first say where the files are, and the text is compared instead.
PLACES = ("data.corpus", "data.format", "data.add", "data.mix")
MAY_CHANGE = (
    *PLACES,
    *("training.precision", "training.accumulate", "model.attention"),
    *("training.log_every", "training.save_every", "training.quick_pairs"),
)


def absolute_path(name: str) -> str:
    """A path that will still be right from another folder. Names stay as they are."""
    path = Path(name).expanduser()
    is_name = name in ("", *LEARNED, synthetic.NAME, *TERMS) or not path.exists()
    return name if is_name else str(path.resolve())


def with_absolute_paths(changes: Mapping[str, Any]) -> dict[str, Any]:
    paths = {key: absolute_path(str(changes[key])) for key in PATHS if changes.get(key)}
    lists = (key for key in PATTERNS if str(changes.get(key)).startswith("@"))
    return {**changes} | paths | {key: "@" + absolute_path(changes[key][1:]) for key in lists}


def new_config(recipe: Config, changes: Mapping[str, Any]) -> Config:
    changes = with_absolute_paths(changes)
    if source_path := override(recipe, changes).init_from:
        if "data.tokenizer" in changes:
            raise UserError("--init-from brings its run's tokenizer. Drop --tokenizer.")
        source = Checkpoint.load(Path(source_path)).config
        data = replace(recipe.data, tokenizer=source.data.tokenizer)
        recipe = replace(recipe, model=source.model, data=data)
    return check(override(recipe, changes))


def start_new(config: Config) -> tuple[Checkpoint, Text]:
    _require_usable(config)
    source = Checkpoint.load(Path(config.init_from)) if config.init_from else None
    text = make_text(config, source.tokenizer if source else None)
    return first_checkpoint(config, text, source), text


def first_checkpoint(config: Config, text: Text, source: Checkpoint | None = None) -> Checkpoint:
    """The untrained model, or with --init-from, one that has the weights of `source`."""
    for stage in text.stages:
        check_dose(stage, config)
    added = added_objectives(config, text.stages[0], text.tokenizer)
    config = override(config, {"training.objectives": added})
    weights = build_model(config, text.tokenizer).state_dict()
    if source:
        free = {"dropout": config.model.dropout, "attention": config.model.attention}
        if override(source.config.model, free) != config.model:
            raise UserError("--init-from brings its run's model. Drop the --set model.* options.")
        for name, tensor in source.tested_weights.items():
            if name in weights and tensor.shape == weights[name].shape:  # Order heads may differ.
                weights[name] = tensor
    speech = {key: text.about[key] for key in ("language", "final_marks")}
    return Checkpoint(config, text.tokenizer, text.digest, weights, speech=speech)


def start_again(
    run: Run, changes: Mapping[str, Any], edited: bool = False
) -> tuple[Checkpoint, Text]:
    """Resume, unless that would make a different experiment from the one that was begun."""
    saved = run.newest_checkpoint()
    config = check(override(run.config(), with_absolute_paths(changes)))
    before, now = flatten(saved.config if saved else run.config()), flatten(config)
    changed = [key for key in now if now[key] != before[key]]
    if refused := [key for key in changed if key not in MAY_CHANGE]:
        raise _refusal(run, "; ".join(f"{k} was {before[k]} and is now {now[k]}" for k in refused))
    if saved is None:
        if steps := max((row.get("step", 0) for row in run.metrics()), default=0):
            raise _refusal(run, f"it had taken {steps:,} steps, but all its .pt files are gone")
        return start_new(config)  # It stopped before its first save.

    _require_usable(config)
    trained = Trained.from_checkpoint(saved, torch.device("cpu"), edited)  # It checks the answers.
    assert trained.origin
    origin = replace(Origin.of(saved), config=config)
    names_other_files = any(key in PLACES for key in changed)
    text = (read_again if names_other_files else find_text)(origin, saved.tokenizer)

    added = added_objectives(config, text.stages[0], text.tokenizer)
    if set(added) != set(config.training.objectives):
        were, are = (", ".join(names) or "none" for names in (config.training.objectives, added))
        raise _refusal(run, f"its added objectives were {were}, and in this code are {are}")
    speech = {key: text.about[key] for key in ("language", "final_marks")}
    return replace(saved, config=config, speech=speech, edited=trained.origin.edited), text


def _require_usable(config: Config) -> None:
    """Refuse what needs no corpus to be found wrong, before the corpus is read."""
    require_known_kind(config)
    chosen: list[tuple[str, str | None, Mapping[str, Any]]] = [
        ("corruption", config.word_order.corruption, CORRUPTIONS),
        ("masking.rule", config.masking.rule, MASKING_RULES),
        ("masking.validation_rule", config.masking.validation_rule, MASKING_RULES),
        ("data.order", config.data.order, ORDERS),
        ("data.transform", config.data.transform, TRANSFORMS),
    ]
    for what, name, registry in chosen:
        if name is not None and name not in registry:
            raise UserError(f"There is no {what} {name!r}. {suggest(name, registry)}")
    for pattern in {config.data.remove, config.data.remove_matched} - {None}:
        check_pattern(str(pattern), config.data.match_in)
    batch = max(config.training.batch_size, config.word_order.batch_size or 0)
    if config.training.accumulate > 1.5 * batch:  # A few empty micro-batches do no harm.
        raise UserError(
            f"training.accumulate is {config.training.accumulate}, but a batch has only {batch} "
            "sequences to share out. Lower it, or raise training.batch_size."
        )


def _refusal(run: Run, cause: str) -> UserError:
    return UserError(f"Cannot resume {run.path}: {cause}.\nUndo that, or start a new --run-dir.")


def choose_run(recipe: str | None, run_dir: str | Path | None, resume: bool) -> Run:
    run = Run(Path(run_dir).expanduser() if run_dir else RUNS / (recipe or "demo"))
    if resume and not run_dir and not recipe:
        run = Run.latest() or run
    if resume and run_dir and not recipe and not run.path.exists():
        raise UserError(f"{run.path} does not exist. Check the path, or add --recipe to start it.")
    if resume:
        notice(
            f"Resuming {run.path}." if run.exists() else f"Nothing to resume: starting {run.path}."
        )
    return run


def require_new(run: Run) -> None:
    if run.exists():
        raise UserError(f"{run.path} holds a run. Add --resume, or choose another --run-dir.")
    names = ["config.json", "tokenizer.json", "metrics.jsonl", "report.html", "*.pt"]
    if "launches" not in run.meta():  # Otherwise they are from a run that was killed as it began.
        names += ["meta.json", "text.npz", "code.zip"]
    if clash := [path.name for name in names for path in run.path.glob(name)]:
        raise UserError(f"{run.path} has a {clash[0]} of its own. Choose another --run-dir.")


def begin(run: Run, state: Checkpoint, text: Text, hardware: Hardware, command: list[str]) -> None:
    """Record the launch in meta.json. The run keeps its text and its code from here on."""
    config, is_new = state.config, not state.has_finished(0)
    launches = run.meta().get("launches", []) if run.exists() else []
    if launches and launches[-1]["hardware"] != str(hardware):
        notice(f"This run last trained on {launches[-1]['hardware']}, and now uses {hardware}.")
    versions = {"babylm": __version__, "python": platform.python_version()}
    versions |= {module.__name__: str(module.__version__) for module in (torch, tokenizers, numpy)}
    launch = {
        "command": command,
        "time": time.strftime("%Y-%m-%dT%H:%M:%S%z"),
        "step": state.step,
        "versions": versions,
        "code": source_digest(),
        "hardware": str(hardware),
        "precision": hardware.precision,
        "processes": distributed.processes(),
    }
    meta = {
        "data_digest": text.about["corpus_digest"],
        "corpus": text.about["audit"],
        "parameters": sum(tensor.numel() for tensor in state.weights.values()),
        "vocabulary": {
            "size": text.tokenizer.size,
            "stems": rare_token(text.tokenizer) is not None,
        },
        "months": text.about["months"],
        "left_out": text.about["left_out"],
        "words_heard": {s.number: words_heard(s, config, text.tokenizer) for s in text.stages},
        "passes": {stage.number: stage.steps / stage.batches_per_epoch for stage in text.stages},
        "launches": [*launches, launch],
    }
    if is_new:
        run.set_aside_leftovers()
    run.begin(state, meta)
    if is_new or not (run.path / "text.npz").exists():
        save_text(text, run.path / "text.npz", config)
    archive = run.path / (f"code-edited-{len(launches) + 1}.zip" if state.edited else "code.zip")
    if is_new or not archive.exists():
        write_archive(archive)
