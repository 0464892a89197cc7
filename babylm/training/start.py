"""Where training starts: from new weights, from another run's, or from this run's checkpoint."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from babylm.config import Config, check
from babylm.data.prepare import Prepared, prepare
from babylm.data.stages import Stage, make_stages
from babylm.data.swaps import CORRUPTIONS
from babylm.data.tokenizer import load_tokenizer
from babylm.messages import UserError, suggest
from babylm.model.transformer import Model
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.settings import flatten, override
from babylm.training.registry import BUILT_IN, added_objectives

# These say how to find and read files, or use the machine. What was read is compared instead.
MAY_CHANGE = {"data.corpus", "data.format", "training.precision"}


@dataclass(frozen=True)
class Start:
    checkpoint: Checkpoint
    stages: list[Stage]
    about: dict[str, Any]  # the corpus's audit and notes
    left_out: Counter[str]  # by the length limits, and by removal

    def words_heard(self) -> dict[int, int]:
        """In each stage's training text, each utterance once."""
        starts = self.checkpoint.tokenizer.starts_word
        return {s.number: int(np.sum(starts[s.train.sequences.flat()])) for s in self.stages}


def start_fresh(config: Config) -> Start:
    if check(config).word_order.corruption not in CORRUPTIONS:
        name = config.word_order.corruption
        raise UserError(f"There is no corruption {name!r}. {suggest(name, CORRUPTIONS)}")
    batch = max(config.training.batch_size, config.word_order.batch_size or 0)
    if config.training.accumulate > 1.5 * batch:  # a few empty pieces do no harm
        raise UserError(
            f"training.accumulate is {config.training.accumulate}, but a batch has only {batch} "
            "sequences to share out. Lower it, or raise training.batch_size."
        )
    source = Checkpoint.load(Path(config.init_from)) if config.init_from else None
    data = prepare(config.data, source.tokenizer if source else None)
    stages, left_out = make_stages(data, config)
    added = added_objectives(config, stages[0], data.tokenizer)
    config = override(config, {"training.objectives": added})
    weights = Model(config, data.tokenizer).state_dict()
    if source:
        free = {"dropout": config.model.dropout, "attention": config.model.attention}
        if override(source.config.model, free) != config.model:
            raise UserError("--init-from brings its run's model. Drop the --set model.* options.")
        shapes = {name: tensor.shape for name, tensor in weights.items()}  # order heads may differ
        weights |= {name: t for name, t in source.weights.items() if t.shape == shapes.get(name)}
    checkpoint = Checkpoint(config, data.tokenizer, data.digest(), weights, speech=_speech(data))
    return Start(checkpoint, stages, data.about, left_out)


def start_again(run: Run, config: Config) -> Start:
    """Resume, unless that would make a different experiment from the one that was begun."""
    checkpoint = run.newest_checkpoint()
    before, now = flatten(checkpoint.config if checkpoint else run.config()), flatten(check(config))
    changed = [key for key in now if now[key] != before[key] and key not in MAY_CHANGE]
    if changed:
        details = "; ".join(f"{key} was {before[key]} and is now {now[key]}" for key in changed)
        raise _refusal(run, details)
    if checkpoint is None:
        if steps := max((row.get("step", 0) for row in run.metrics()), default=0):
            raise _refusal(run, f"it had taken {steps:,} steps, but all its .pt files are gone")
        return start_fresh(config)  # it stopped before its first save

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
    # Older runs name their added objectives only in their log.
    logged = {name for row in checkpoint.metrics for name in row.get("losses", ())} - {*BUILT_IN}
    had, has = (
        {*config.training.objectives, *logged},
        added_objectives(config, stages[0], data.tokenizer),
    )
    if had != set(has) and (had or checkpoint.speech):
        were, are = (", ".join(sorted(names)) or "none" for names in (had, has))
        raise _refusal(run, f"its added objectives were {were}, and in this code are {are}")
    checkpoint = replace(
        checkpoint, config=override(config, {"training.objectives": has}), speech=_speech(data)
    )
    return Start(checkpoint, stages, data.about, left_out)


def _speech(data: Prepared) -> dict[str, Any]:
    return {key: data.about[key] for key in ("language", "final_marks")}


def _refusal(run: Run, cause: str) -> UserError:
    return UserError(f"Cannot resume {run.path}: {cause}.\nUndo that, or start a new --run-dir.")
