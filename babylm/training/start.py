"""Starting or resuming a run: its first checkpoint, its text and its folder.

A new run reads its corpus and gets new weights. A resumed run finds both in its folder.
"""

import platform
import time
from collections.abc import Mapping, Set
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
from babylm.data.transforms import TRANSFORMS
from babylm.hardware import Hardware
from babylm.messages import UserError, notice, suggest
from babylm.model.registry import build_model, require_known_kind
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import RUNS, Run
from babylm.runs.text import changed_inputs, find_text, input_digests, read_again, save_text
from babylm.runs.trained import Origin
from babylm.settings import PATHS, PATTERNS, flatten, override
from babylm.source import source_digest, write_archive
from babylm.training import distributed
from babylm.training.first_steps import first_steps, same_steps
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


def start_new(config: Config, edited: bool = False) -> tuple[Checkpoint, Text]:
    _require_usable(config)
    source = Checkpoint.load(Path(config.init_from)) if config.init_from else None
    is_edited = bool(source and (_is_edited(source, edited) or source.edited))
    text = make_text(config, source.tokenizer if source else None)
    return replace(first_checkpoint(config, text, source), edited=is_edited), text


def _is_edited(saved: Checkpoint, allowed: bool) -> bool:
    """Has the code changed since it was trained? That is refused, unless it is `allowed`."""
    changed = saved.what_has_changed(saved.model_with(saved.tested_weights).eval())
    if saved.first_steps and not changed:
        is_the_same = same_steps(first_steps(saved.config, saved.tokenizer), saved.first_steps)
        changed = None if is_the_same else "training"
    if changed and not allowed:
        raise saved.refusal(changed)
    return bool(changed)


def _about_speech(text: Text) -> dict[str, Any]:
    return {
        key: text.about[key] for key in text.about.keys() & {"language", "final_marks", "marks"}
    }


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
    return Checkpoint(config, text.tokenizer, text.digest, weights, speech=_about_speech(text))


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
        return start_new(config, edited)  # It stopped before its first save.

    _require_usable(config)
    text = _text_to_resume_on(run, saved, config, named=changes.keys())
    added = added_objectives(config, text.stages[0], text.tokenizer)
    if set(added) != set(config.training.objectives):
        were, are = (", ".join(names) or "none" for names in (config.training.objectives, added))
        raise _refusal(run, f"its added objectives were {were}, and in this code are {are}")
    state = replace(saved, config=config, speech=_about_speech(text))
    if _is_edited(saved, edited):  # `begin` then takes the fingerprint of the edited code.
        state.edited, state.first_steps = True, None
    return state, text


def _text_to_resume_on(run: Run, saved: Checkpoint, config: Config, named: Set[str]) -> Text:
    """The text that the run kept. Any file that the command names must still give that text."""
    origin, stored = replace(Origin.of(saved), config=config), run.meta().get("inputs", {})
    changed, before, now = changed_inputs(config, stored), flatten(saved.config), flatten(config)
    in_doubt = changed.keys() | (input_digests(config).keys() - stored.keys())
    if any(before[key] != now[key] for key in PLACES) or (named & in_doubt) - {"init_from"}:
        return read_again(origin, saved.tokenizer)
    text = find_text(origin, saved.tokenizer)
    for name in changed.values():
        notice(f"{name} has changed since the run began. It goes on with the text that it kept.")
    return text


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
    state.first_steps = state.first_steps or first_steps(config, state.tokenizer)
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
    countable = text.stages if text.has_words else []
    meta = {
        "data_digest": text.about["corpus_digest"],
        "inputs": input_digests(config) if is_new else run.meta().get("inputs", {}),
        "corpus": text.about["audit"],
        "parameters": sum(tensor.numel() for tensor in state.weights.values()),
        "vocabulary": {"size": text.tokenizer.size, "stems": config.data.tokenizer == "stems"},
        "months": text.about["months"],
        "left_out": text.about["left_out"],
        "words_heard": {s.number: words_heard(s, config, text.tokenizer) for s in countable},
        "passes": {stage.number: stage.steps / stage.batches_per_epoch for stage in text.stages},
        "launches": [*launches, launch],
    }
    if is_new:
        run.set_aside_leftovers()
    run.begin(state, meta)
    if is_new or not (run.path / "text.npz").exists():
        save_text(text, run.path / "text.npz", config)
    archive = run.path / (
        f"code-edited-{len(launches) + 1}.zip" if state.edited and not is_new else "code.zip"
    )
    if is_new or not archive.exists():
        write_archive(archive)
