"""Choosing a run's folder, and writing into it all that a launch of training begins with."""

import platform
import time
from pathlib import Path

import numpy
import tokenizers
import torch

from babylm import __version__
from babylm.data.batches import passes, words_heard
from babylm.data.stages import Text
from babylm.hardware import Hardware
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import RUNS, Run
from babylm.runs.text import save_text
from babylm.source import source_digest, write_archive
from babylm.training import distributed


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
        "vocabulary": {"size": text.tokenizer.size, "stems": text.tokenizer.rare is not None},
        "months": text.about["months"],
        "left_out": text.about["left_out"],
        "words_heard": {s.number: words_heard(s, config, text.tokenizer) for s in text.stages},
        "passes": {stage.number: passes(stage, config) for stage in text.stages},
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
