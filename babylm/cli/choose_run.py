"""From train.py's flags to a run folder and its settings."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from babylm.config import Config
from babylm.data import synthetic
from babylm.data.downloads import TERMS
from babylm.messages import UserError, notice
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import RUNS, Run
from babylm.settings import override, parse_assignments

FLAGS = {"corpus": "data.corpus", "format": "data.format", "tokenizer": "data.tokenizer"}
FLAGS |= {"order": "data.order", "seed": "seed", "init_from": "init_from", "recipe": "recipe"}
PATHS = ("data.corpus", "data.tokenizer", "init_from")


def choose_run(args: Namespace) -> Run:
    recipe = get_recipe(args.recipe or "demo").recipe
    run = Run(Path(args.run_dir).expanduser() if args.run_dir else RUNS / recipe)
    if args.resume and not args.run_dir and not args.recipe:
        run = Run.latest() or run
    if args.resume and args.run_dir and not args.recipe and not run.path.exists():
        raise UserError(f"{run.path} does not exist. Check the path, or add --recipe to start it.")
    if args.resume:
        notice(
            f"Resuming {run.path}." if run.exists() else f"Nothing to resume: starting {run.path}."
        )
    elif not args.dry_run:
        require_new(run)
    return run


def require_new(run: Run) -> None:
    if run.exists():
        raise UserError(f"{run.path} holds a run. Add --resume, or choose another --run-dir.")
    names = ["config.json", "tokenizer.json", "metrics.jsonl", "report.html", "*.pt"]
    names += [] if "launches" in run.meta() else ["meta.json"]
    if clash := [path.name for name in names for path in run.path.glob(name)]:
        raise UserError(f"{run.path} has a {clash[0]} of its own. Choose another --run-dir.")


def choose_config(args: Namespace, saved: Config | None) -> Config:
    """The saved settings, or else the recipe's, with the flags on top."""
    changes: dict[str, Any] = parse_assignments(args.set)
    changes |= {
        key: vars(args)[flag] for flag, key in FLAGS.items() if vars(args)[flag] is not None
    }
    changes |= {key: _absolute(changes[key]) for key in PATHS if key in changes}
    if saved:
        return override(saved, changes)
    config = get_recipe(args.recipe or "demo")
    if "init_from" in changes:
        if "data.tokenizer" in changes:
            raise UserError("--init-from brings its run's tokenizer. Drop --tokenizer.")
        source = Checkpoint.load(Path(changes["init_from"])).config
        data = replace(config.data, tokenizer=source.data.tokenizer)
        config = replace(config, model=source.model, data=data)
    return override(config, changes)


def _absolute(name: str) -> str:
    """A path that will still be right from another folder. Names stay as they are."""
    path = Path(name).expanduser()
    is_name = name in ("", "train", synthetic.NAME, *TERMS) or not path.exists()
    return name if is_name else str(path.resolve())
