"""What a run prints before it trains, and after."""

from collections.abc import Callable
from typing import Any

from babylm.config import Config, for_stage
from babylm.data.doses import words_heard
from babylm.data.manipulations import describe_manipulations
from babylm.data.prepare import Text
from babylm.hardware import Hardware
from babylm.messages import notice
from babylm.model.sdpa import uses_sdpa
from babylm.model.transformer import Attention, sdpa
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.tables import table
from babylm.training.optimizer import schedule_of

_FEW_STEPS, _ENOUGH_STEPS = 20, 1000  # The laptop recipes were made for 2,000 or more.


def print_reading(config: Config, text: Text) -> None:
    """What became of the corpus. Only a new run says this, since only it reads one."""
    about = text.about
    for note in about["notes"]:
        notice(note)
    if left_out := about["left_out"]:
        notice("Left out: " + "; ".join(f"{n:,} {reason}" for reason, n in left_out.items()) + ".")
    numbers = {stage.number for stage in text.stages}
    if empty := [str(n) for n in range(1, about["stage_count"] + 1) if n not in numbers]:
        notice(f"Skipping empty stages: {', '.join(empty)}.")
    for stage in text.stages:
        schedule, start = schedule_of(stage, config.training)
        asked = for_stage(config.training.warmup, stage.number if config.training.restart else 1)
        if asked >= schedule.steps and start == 0:
            notice(
                f"Stage {stage.number}'s warm-up of {asked:,.0f} does not fit its "
                f"{schedule.steps:,} steps, so it becomes 10% of them."
            )
    budget, is_one_pass = config.data.train_words, config.training.passes == 1
    if budget and is_one_pass and config.data.add and not config.training.steps:
        words = sum(words_heard(stage, config, text.tokenizer) for stage in text.stages)
        if abs(words - budget) > budget / 1000:
            notice(
                f"Warning: the run hears {words:,} words, and not {budget:,}, since the speech has "
                "too few utterances as long as the added sentences for them to replace."
            )
    steps = sum(stage.steps for stage in text.stages)
    training = config.training
    if steps < _FEW_STEPS or (is_one_pass and not training.steps and steps < _ENOUGH_STEPS):
        key = "batch_tokens" if training.batch_tokens else "batch_size"
        passes = training.passes * (10 if steps < _FEW_STEPS else 2)
        heard, read = about["left_after"]["transform"], about["left_after"]["select"]
        more = " --set data.min_items=1 --set data.distinct=false" if 2 * heard < read else ""
        notice(
            f"Warning: the whole run is only {steps} step{'s' * (steps > 1)}, on {heard:,} of the "
            f"corpus's {read:,} utterances, which is too few to learn much. For a small corpus, "
            f"add --set training.{key}={max(1, vars(training)[key] // 4)} "
            f"--set training.passes={passes}{more}."
        )


def print_plan(
    state: Checkpoint, text: Text, hardware: Hardware, last_stage: float, say: Callable[[str], None]
) -> None:
    config = state.config
    parameters = sum(tensor.numel() for tensor in state.weights.values())
    say(f"\n{config.recipe} on the {config.data.corpus} corpus")
    say(f"{parameters:,} parameters, on {hardware}")
    # The model's own attention is asked, since a student may have given it another formula.
    layers = [m for m in state.model_with(state.weights).modules() if isinstance(m, Attention)]
    with hardware.autocast():
        is_fused = any(
            uses_sdpa(layer.formula, sdpa, layer.config, hardware.device) for layer in layers
        )
    if is_fused:
        say("Attention uses SDPA, which was just checked to equal our own code.")
    elif layers:
        say("Attention is computed by our own code, in babylm/model/transformer.py.")
    dose_stage = config.data.add_stage or text.stages[-1].number
    for sentence in describe_manipulations(config.data, last_stage >= dose_stage):
        say(sentence)

    words = {row["stage"]: row["words"] for row in text.about["audit"]}
    rows = []
    for stage in (stage for stage in text.stages if stage.number <= last_stage):
        train, (schedule, start) = stage.train.sequences, schedule_of(stage, config.training)
        row: dict[str, Any] = {"stage": stage.number}
        if any(text.about["removed"]):
            row["utterances removed"] = text.about["removed"][stage.number]
        row["words"] = words[stage.number]
        if text.has_words:
            row["train words"] = words_heard(stage, config, text.tokenizer)
        row["train sequences"] = len(train)
        row["train tokens"] = int(train.lengths.sum())
        row["passes"] = f"{stage.steps / stage.batches_per_epoch:.3g}"
        row["steps"] = stage.steps
        row["warm-up"] = min(stage.steps, max(0, schedule.warmup - start))
        rows.append(row)
    if rows:
        say("Each stage's speech, and the part that it trains on. A pass is one epoch.")
        say(table(list(rows[0]), [list(row.values()) for row in rows]) + "\n")


def print_scores(run: Run, end: Checkpoint, text: Text) -> None:
    edges, dated = end.config.data.age_edges, text.about["stage_count"] > 1
    if validations := [row for row in end.metrics if row["event"] == "validation"]:
        numbers = map(int, validations[0]["perplexity"])
        ages = [f"age {edges[n - 1]:g}-{edges[n]:g}" if dated else "all" for n in numbers]
        rows = [
            [
                row["stage"],
                *(f"{row[name]:.1%}" if name in row else None for name in ("grammar", "trigram")),
                *(value and f"{value:,.1f}" for value in _on_new_text(row).values()),
            ]
            for row in validations
        ]
        test = next((row["grammar_test"] for row in validations if "grammar" in row), "not scored")
        print("\n" + table(["stage", "grammar", "trigram", *ages], rows))
        print(f"grammar: the share of minimal pairs that the model gets right ({test}).")
        print("trigram: the same, for a learner that only counts runs of three tokens.")
        print("The rest: perplexity on held-out speech. It is high for an age that is yet to come.")
    if not end.has_finished(text.stages[-1].number):
        where = "after" if end.finished else "in"
        print(f"\nSaved {where} stage {end.stage}, at step {end.step:,}. To go on:")
        print(f'  python train.py --resume --run-dir "{run.path}"')


def _on_new_text(row: dict[str, Any]) -> dict[str, float | None]:
    """Speech repeats itself, so much held-out text is in training too. This leaves that out."""
    return dict(row.get("perplexity_new") or row["perplexity"])
