"""Where training starts: from new weights, from another run's, or from this run's checkpoint."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from babylm.config import Config, check
from babylm.data.prepare import prepare
from babylm.data.stages import Stage, make_stages
from babylm.data.swaps import CORRUPTIONS
from babylm.data.tokenizer import load_tokenizer
from babylm.messages import UserError, suggest
from babylm.model.heads import Model
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.settings import flatten, override

# These say how to find and read files, or use the machine. What was read is compared instead.
MAY_CHANGE = {"data.corpus", "data.format", "training.precision"}


@dataclass(frozen=True)
class Start:
    checkpoint: Checkpoint
    stages: list[Stage]
    about: dict[str, Any]  # the corpus's audit and notes
    left_out: Counter[str]  # by the length limits


def start_fresh(config: Config) -> Start:
    if check(config).word_order.corruption not in CORRUPTIONS:
        name = config.word_order.corruption
        raise UserError(f"There is no corruption {name!r}. {suggest(name, CORRUPTIONS)}")
    source = Checkpoint.load(Path(config.init_from)) if config.init_from else None
    data = prepare(config.data, source.tokenizer if source else None)
    stages, left_out = make_stages(data, config)
    weights = Model(config, data.tokenizer).state_dict()
    if source:
        free = {"dropout": config.model.dropout, "attention": config.model.attention}
        if override(source.config.model, free) != config.model:
            raise UserError("--init-from brings its run's model. Drop the --set model.* options.")
        shapes = {name: tensor.shape for name, tensor in weights.items()}  # order heads may differ
        weights |= {name: t for name, t in source.weights.items() if t.shape == shapes.get(name)}
    checkpoint = Checkpoint(config, data.tokenizer, data.digest(), weights)
    return Start(checkpoint, stages, data.about, left_out)


def start_again(run: Run, config: Config) -> Start:
    """Resume, unless that would make a different experiment from the one that was begun."""
    checkpoint = run.newest_checkpoint()
    before, now = flatten(checkpoint.config if checkpoint else run.config()), flatten(check(config))
    changed = [key for key in now if now[key] != before[key] and key not in MAY_CHANGE]
    if changed:
        details = "; ".join(f"{key} was {before[key]} and is now {now[key]}" for key in changed)
        raise _refusal(run, details)
    if checkpoint is None:  # stopped before its first save
        return start_fresh(config)

    tokenizers = [str(run.path / "tokenizer.json"), config.data.tokenizer]
    for path in tokenizers[:1] if config.init_from else tokenizers:
        differs = False
        with suppress(UserError):  # a file that is gone or torn is no loss: the checkpoint has one
            differs = Path(path).exists() and not load_tokenizer(path).same_tokens(
                checkpoint.tokenizer
            )
        if differs:
            raise _refusal(run, f"the tokenizer in {path} has changed")
    data = prepare(config.data, checkpoint.tokenizer)
    if data.digest() != checkpoint.data_digest:
        raise _refusal(
            run, f"the corpus in {config.data.corpus} differs from the one it trained on"
        )
    stages, left_out = make_stages(data, config)
    return Start(replace(checkpoint, config=config), stages, data.about, left_out)


def _refusal(run: Run, cause: str) -> UserError:
    return UserError(f"Cannot resume {run.path}: {cause}.\nUndo that, or start a new --run-dir.")
