"""Where training starts: from new weights, from another run's, or from this run's checkpoint."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from babylm.config import Config, check
from babylm.data.batches import Batches, text_heard
from babylm.data.masking import MASKING_RULES
from babylm.data.patterns import check_pattern
from babylm.data.prepare import Prepared, name_inputs, prepare
from babylm.data.stages import Stage, make_curriculum
from babylm.data.steps import STEPS
from babylm.data.swaps import CORRUPTIONS
from babylm.data.transforms import TRANSFORMS
from babylm.data.utterances import count_words_of
from babylm.data.vocabulary import open_tokenizer
from babylm.messages import UserError, suggest
from babylm.model.registry import MODELS, build_model, require_known_kind
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.code import Code, notice_other_code, outside_code, training_code
from babylm.runs.folder import Run
from babylm.settings import flatten, override
from babylm.training.registry import BUILT_IN, OBJECTIVES, OPTIONAL, added_objectives

# These say how to find and read files, or use the machine. What was read is compared instead.
MAY_CHANGE = {"data.corpus", "data.format", "data.add", "data.mix", "training.precision"}


@dataclass(frozen=True)
class Start:
    checkpoint: Checkpoint
    stages: list[Stage]
    about: dict[str, Any]  # the corpus's audit and notes
    left_out: Counter[str]  # by the length limits, and by removal
    left_after: dict[str, int] = field(default_factory=dict)  # utterances, after each step
    data: Prepared | None = None  # that the stages were made from

    def words_heard(self) -> dict[int, int]:
        """In each stage's training text, each utterance once."""
        tokenizer = self.checkpoint.tokenizer
        texts = {stage.number: text_heard(stage, self.checkpoint.config) for stage in self.stages}
        return {
            number: int(count_words_of(text.regrouped(text.lengths), tokenizer).sum())
            for number, text in texts.items()
        }

    def passes(self) -> dict[int, float]:
        """How often each stage goes through its text."""
        config = self.checkpoint.config
        return {s.number: s.schedule.steps / Batches(s, config).in_a_pass for s in self.stages}


def registered_parts(config: Config) -> list[Any]:
    """The functions and classes that the settings choose by name."""
    require_known_kind(config)
    parts: list[Any] = [MODELS[config.model.kind], *OBJECTIVES.values(), *STEPS.values()]
    parts += [OPTIONAL[name] for name in config.training.objectives if name in OPTIONAL]
    chosen: list[tuple[str, str, dict]] = [
        ("corruption", config.word_order.corruption, CORRUPTIONS),
        ("masking.rule", config.masking.rule, MASKING_RULES),
    ]
    if config.data.transform:
        chosen.append(("data.transform", config.data.transform, TRANSFORMS))
    for what, name, registry in chosen:
        if name not in registry:
            raise UserError(f"There is no {what} {name!r}. {suggest(name, registry)}")
        parts.append(registry[name])
    return parts


def todays_code(config: Config) -> Code:
    return training_code() | outside_code(registered_parts(config))


def start_fresh(config: Config) -> Start:
    code = todays_code(check(config))
    for pattern in {config.data.remove, config.data.remove_matched}:
        if pattern is not None:
            check_pattern(pattern, config.data.match_in)
    batch = max(config.training.batch_size, config.word_order.batch_size or 0)
    if config.training.accumulate > 1.5 * batch:  # A few empty pieces do no harm.
        raise UserError(
            f"training.accumulate is {config.training.accumulate}, but a batch has only {batch} "
            "sequences to share out. Lower it, or raise training.batch_size."
        )
    source = Checkpoint.load(Path(config.init_from)) if config.init_from else None
    data = prepare(config.data, source.tokenizer if source else None)
    curriculum = make_curriculum(data, config)
    stages = curriculum.stages
    for stage in stages:
        Batches(stage, config)  # This refuses a dose that is too large.
    added = added_objectives(config, stages[0], data.tokenizer)
    config = override(config, {"training.objectives": added})
    weights = build_model(config, data.tokenizer).state_dict()
    if source:
        free = {"dropout": config.model.dropout, "attention": config.model.attention}
        if override(source.config.model, free) != config.model:
            raise UserError("--init-from brings its run's model. Drop the --set model.* options.")
        shapes = {name: tensor.shape for name, tensor in weights.items()}  # order heads may differ
        weights |= {name: t for name, t in source.weights.items() if t.shape == shapes.get(name)}
    checkpoint = Checkpoint(config, data.tokenizer, data.digest(), weights)
    checkpoint = replace(checkpoint, speech=_speech(data), code=[code])
    return Start(checkpoint, stages, data.about, curriculum.left_out, curriculum.left_after, data)


def start_again(run: Run, config: Config) -> Start:
    """Resume, unless that would make a different experiment from the one that was begun."""
    checkpoint = run.newest_checkpoint()
    before = flatten(checkpoint.config if checkpoint else run.config())
    now = flatten(check(config))
    changed = [key for key in now if now[key] != before[key] and key not in MAY_CHANGE]
    if changed:
        details = "; ".join(f"{key} was {before[key]} and is now {now[key]}" for key in changed)
        raise _refusal(run, details)
    if checkpoint is None:
        if steps := max((row.get("step", 0) for row in run.metrics()), default=0):
            raise _refusal(run, f"it had taken {steps:,} steps, but all its .pt files are gone")
        return start_fresh(config)  # it stopped before its first save

    _require_same_tokenizer(run, config, checkpoint)
    data = prepare(config.data, checkpoint.tokenizer)
    if data.digest() != checkpoint.data_digest:
        raise _refusal(run, f"{name_inputs(config.data)} differs from the one it trained on")
    curriculum = make_curriculum(data, config)
    stages = curriculum.stages
    added = added_objectives(config, stages[0], data.tokenizer)
    _require_same_objectives(run, checkpoint, added)
    config = override(config, {"training.objectives": added})
    checkpoint = replace(checkpoint, config=config, speech=_speech(data))
    return Start(checkpoint, stages, data.about, curriculum.left_out, curriculum.left_after, data)


def with_todays_code(start: Start, last_stage: int | None) -> Start:
    """Say so if the code has changed, and record today's if it is going to take any step."""
    checkpoint = start.checkpoint
    notice_other_code(checkpoint.code, "resuming", registered_parts(checkpoint.config))
    code = todays_code(checkpoint.config)
    numbers = [stage.number for stage in start.stages]
    wanted = [number for number in numbers if last_stage is None or number <= last_stage]
    if checkpoint.code[-1:] == [code] or all(map(checkpoint.has_finished, wanted)):
        return start
    return replace(start, checkpoint=replace(checkpoint, code=[*checkpoint.code, code]))


def _require_same_tokenizer(run: Run, config: Config, checkpoint: Checkpoint) -> None:
    paths = [str(run.path / "tokenizer.json")]
    if not config.init_from:
        paths.append(config.data.tokenizer)
    for path in paths:
        try:
            on_disk = open_tokenizer(path) if Path(path).is_absolute() or path == paths[0] else None
        except UserError:  # A file that is gone or torn is no loss, since the checkpoint has one.
            continue
        if on_disk and not on_disk.same_tokens(checkpoint.tokenizer):
            raise _refusal(run, f"the tokenizer in {path} has changed")


def _require_same_objectives(run: Run, checkpoint: Checkpoint, now: tuple[str, ...]) -> None:
    # Runs of version 0.1, which have no `speech`, name their added objectives only in their log.
    logged = {name for row in checkpoint.metrics for name in row.get("losses", ())}
    before = {*checkpoint.config.training.objectives, *logged} - set(BUILT_IN)
    if before != set(now) and (before or checkpoint.speech):
        were, are = (", ".join(sorted(names)) or "none" for names in (before, now))
        raise _refusal(run, f"its added objectives were {were}, and in this code are {are}")


def _speech(data: Prepared) -> dict[str, Any]:
    return {key: data.about[key] for key in ("language", "final_marks")}


def _refusal(run: Run, cause: str) -> UserError:
    return UserError(f"Cannot resume {run.path}: {cause}.\nUndo that, or start a new --run-dir.")
