"""What a run prints before it trains, and after."""

from typing import Any

from babylm.config import for_stage
from babylm.data import synthetic
from babylm.data.manipulations import describe_manipulations
from babylm.hardware import Hardware
from babylm.messages import notice
from babylm.model.registry import build_model
from babylm.model.sdpa import uses_sdpa
from babylm.model.transformer import Attention
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.tables import table
from babylm.training.start import Start


def print_plan(start: Start, hardware: Hardware, last_stage: int | None, dry_run: bool) -> None:
    checkpoint, config = start.checkpoint, start.checkpoint.config
    for note in start.about["notes"]:
        notice(note)
    if left_out := start.about["left_out"] + start.left_out:
        notice("Left out: " + "; ".join(f"{n:,} {reason}" for reason, n in left_out.items()) + ".")
    numbers = {stage.number for stage in start.stages}
    if empty := [str(n) for n in range(1, start.about["stage_count"] + 1) if n not in numbers]:
        notice(f"Skipping empty stages: {', '.join(empty)}.")

    words = {row["stage"]: row["words"] for row in start.about["audit"]}
    passes = start.passes()
    words_heard = start.words_heard()
    rows = []
    for stage in start.stages:
        if last_stage is not None and stage.number > last_stage:
            break
        schedule = stage.schedule
        train = stage.train.sequences
        row: dict[str, Any] = {"stage": stage.number}
        if any(other.removed for other in start.stages):
            row["utterances removed"] = stage.removed
        row["words"] = words[stage.number]
        row["train words"] = words_heard[stage.number]
        row["train sequences"] = len(train)
        row["train tokens"] = int(train.lengths.sum())
        row["passes"] = f"{passes[stage.number]:.3g}"
        row["steps"] = schedule.steps
        row["warm-up"] = min(schedule.steps, max(0, schedule.warmup - schedule.before))
        rows.append(row)
        if stage.unmatched:
            notice(
                f"Warning: stage {stage.number} has too few other utterances to match, so the "
                f"control leaves out {stage.unmatched:,} fewer than the removal does."
            )
        if schedule.shortened and not schedule.before:
            asked = for_stage(config.training.warmup, stage.number)
            notice(
                f"Stage {stage.number}'s warm-up of {asked:,.0f} does not fit its "
                f"{schedule.steps + schedule.after:,} steps, so it becomes 10% of them."
            )
    parameters = sum(tensor.numel() for tensor in checkpoint.weights.values())
    say = print if dry_run else notice
    say(f"\n{config.recipe} on the {config.data.corpus} corpus")
    say(f"{parameters:,} parameters, on {hardware}")
    if config.model.kind == "transformer":
        say(f"Attention uses {_attention_in_use(start, hardware)}.")
    dose_stage = config.data.add_stage or max(numbers)
    dose_is_reached = last_stage is None or last_stage >= dose_stage
    for sentence in describe_manipulations(config.data, dose_is_reached):
        say(sentence)
    if config.data.train_tokens:
        tokens = sum(int(stage.train.sequences.lengths.sum()) for stage in start.stages)
        say(
            f"data.train_tokens counts before the filters, and gives {tokens:,} tokens to train "
            "on. For an exact budget, use data.train_words."
        )
    if dry_run:
        say(table(["step", "utterances left"], list(start.left_after.items()), left=1) + "\n")
    if rows:
        say(table(list(rows[0]), [list(row.values()) for row in rows]) + "\n")


def _attention_in_use(start: Start, hardware: Hardware) -> str:
    """The model's own attention is asked, since a student may have given it another formula."""
    model = build_model(start.checkpoint.config, start.checkpoint.tokenizer)
    layers = [part for part in model.modules() if isinstance(part, Attention)]
    fused = [uses_sdpa(layer.formula, layer.config, hardware.device) for layer in layers]
    return "SDPA, which was just checked to equal the formula" if any(fused) else "the formula"


def print_scores(run: Run, end: Checkpoint, start: Start) -> None:
    if end.step == start.checkpoint.step and start.checkpoint.finished:
        notice(f"No steps were taken: {run.path} is already done through stage {end.stage}.")
    print(_table_by_age(end, dated=start.about["stage_count"] > 1))
    if not end.finished or end.stage < start.stages[-1].number:
        where = "after" if end.finished else "in"
        print(f"\nSaved {where} stage {end.stage}, at step {end.step:,}. To go on:")
        print(f'  python train.py --resume --run-dir "{run.path}"')


def print_next_command(end: Checkpoint) -> None:
    if end.config.data.corpus == synthetic.NAME:
        print("\nThat corpus was synthetic. For real child-directed speech (it downloads), run:")
        print("  python train.py --recipe lab")


def _table_by_age(end: Checkpoint, dated: bool) -> str:
    edges = end.config.data.age_edges
    validations = [row for row in end.metrics if "perplexity" in row]
    if not validations:
        return ""

    def ages(stage: int) -> str:
        return f"age {edges[stage - 1]:g}-{edges[stage]:g}" if dated else "all"

    held_out = list(validations[0]["perplexity"])
    test = next((row["grammar_test"] for row in validations if "grammar" in row), "not scored")
    rows = [
        [
            row["stage"],
            *(f"{row[score]:.1%}" if score in row else None for score in ("grammar", "trigram")),
            *(value and f"{value:,.1f}" for value in row["perplexity"].values()),
        ]
        for row in validations
    ]
    if new := validations[-1].get("perplexity_new"):
        shares = validations[-1]["share_new"].values()
        rows.append(["new only", "", "", *(value and f"{value:,.1f}" for value in new.values())])
        rows.append(["share new", "", "", *(s if s is None else f"{s:.0%}" for s in shares)])
    header = ["stage", "grammar", "trigram", *(ages(int(stage)) for stage in held_out)]
    title = f"Grammar ({test}) beside a trigram's, and perplexity on held-out text, by stage:\n"
    text = title + table(header, rows)
    if new:
        text += "\nThe last two lines are for held-out utterances that are not in training too."
    if whole := validations[-1].get("grammar_whole"):
        text += f"\n\nOn the whole of the test, the finished model scores {whole:.1%}."
    return text
