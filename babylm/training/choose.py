"""From what was asked for to a run folder and its settings."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from babylm.config import Config
from babylm.data import synthetic
from babylm.data.downloads import TERMS
from babylm.data.vocabulary import LEARNED
from babylm.messages import UserError, notice
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import RUNS, Run
from babylm.settings import flatten, override, require_count

PATHS = ("data.corpus", "data.tokenizer", "data.add", "data.mix", "init_from")
_REPLACED_BY = {
    "training.batch_size": "training.batch_tokens",
    "training.passes": "training.steps",
    "training.min_steps": "training.steps",
}


@dataclass(frozen=True)
class TrainingRequest:
    """What was asked of babylm.train."""

    recipe: str | None = None
    run_dir: str | Path | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    stage: int | None = None
    max_steps: int | None = None
    resume: bool = False
    device: str = "auto"
    dry_run: bool = False
    share_in: Path | None = None  # where a study's runs note the stages that they can share

    def __post_init__(self) -> None:
        for name in ("stage", "max_steps"):
            require_count(name, getattr(self, name), 0)

    def command(self) -> list[str]:
        """The command line that asks for the same."""
        flags = {"--recipe": self.recipe, "--run-dir": self.run_dir, "--stage": self.stage}
        flags |= {"--max-steps": self.max_steps, "--device": self.device}
        words = [str(w) for flag in flags.items() if flag[1] is not None for w in flag]
        words += [w for key, value in self.settings.items() for w in ("--set", f"{key}={value}")]
        if self.resume:
            words.append("--resume")
        return ["babylm", "train", *words]


def run_for(order: TrainingRequest) -> Run:
    recipe = get_recipe(order.recipe or "demo").recipe
    run = Run(Path(order.run_dir).expanduser() if order.run_dir else RUNS / recipe)
    if order.resume and not order.run_dir and not order.recipe:
        run = Run.latest() or run
    if order.resume and order.run_dir and not order.recipe and not run.path.exists():
        raise UserError(f"{run.path} does not exist. Check the path, or add --recipe to start it.")
    if order.resume:
        notice(
            f"Resuming {run.path}." if run.exists() else f"Nothing to resume: starting {run.path}."
        )
    if not order.dry_run and not (order.resume and run.exists()):
        require_new(run)
    return run


def require_new(run: Run) -> None:
    if run.exists():
        raise UserError(f"{run.path} holds a run. Add --resume, or choose another --run-dir.")
    names = ["config.json", "tokenizer.json", "metrics.jsonl", "report.html", "*.pt"]
    names += [] if "launches" in run.meta() else ["meta.json"]
    if clash := [path.name for name in names for path in run.path.glob(name)]:
        raise UserError(f"{run.path} has a {clash[0]} of its own. Choose another --run-dir.")


def config_for(order: TrainingRequest, saved: Config | None) -> Config:
    """The saved settings, or else the recipe's, with the changes on top."""
    changes = dict(order.settings) | ({"recipe": order.recipe} if order.recipe else {})
    changes |= {key: absolute_path(str(changes[key])) for key in PATHS if changes.get(key)}
    if saved:
        return override(saved, changes)
    config = get_recipe(order.recipe or "demo")
    if override(config, changes).init_from:
        if "data.tokenizer" in changes:
            raise UserError("--init-from brings its run's tokenizer. Drop --tokenizer.")
        source = Checkpoint.load(Path(changes["init_from"])).config
        data = replace(config.data, tokenizer=source.data.tokenizer)
        config = replace(config, model=source.model, data=data)
    return override(config, changes)


def settings_without_effect(order: TrainingRequest, config: Config) -> list[str]:
    """A warning for each setting that was asked for, but that another one stands in for."""
    values = flatten(config)
    return [
        f"Warning: {key} has no effect, since {other} takes its place. To use it, add "
        f"--set {other}=null."
        for key, other in _REPLACED_BY.items()
        if key in order.settings and values[other]
    ]


def absolute_path(name: str) -> str:
    """A path that will still be right from another folder. Names stay as they are."""
    path = Path(name).expanduser()
    is_name = name in ("", *LEARNED, synthetic.NAME, *TERMS) or not path.exists()
    return name if is_name else str(path.resolve())
