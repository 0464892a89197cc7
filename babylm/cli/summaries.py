"""What a run prints before it trains, and after."""

from babylm.cli.tables import table
from babylm.config import for_stage
from babylm.data import synthetic
from babylm.hardware import Hardware
from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.training.start import Start


def print_plan(start: Start, hardware: Hardware, last_stage: int | None, dry_run: bool) -> None:
    checkpoint, config = start.checkpoint, start.checkpoint.config
    for note in start.about["notes"]:
        notice(note)
    if left_out := start.about["left_out"] | start.left_out:
        notice("Left out: " + "; ".join(f"{n:,} {reason}" for reason, n in left_out.items()) + ".")
    numbers = {stage.number for stage in start.stages}
    if empty := [str(n) for n in range(1, start.about["stage_count"] + 1) if n not in numbers]:
        notice(f"Skipping empty stages: {', '.join(empty)}.")

    words = {row["stage"]: row["words"] for row in start.about["audit"]}
    rows = []
    for stage in start.stages:
        if last_stage is not None and stage.number > last_stage:
            break
        schedule, train = stage.schedule, stage.train.sequences
        sizes = [words[stage.number], len(train), int(train.lengths.sum())]
        warmup = min(schedule.steps, max(0, schedule.warmup - schedule.before))
        rows.append([stage.number, *sizes, schedule.steps, warmup])
        if schedule.shortened and not schedule.before:
            asked = for_stage(config.training.warmup, stage.number)
            notice(
                f"Stage {stage.number}'s warm-up of {asked:,.0f} does not fit its "
                f"{schedule.steps + schedule.after:,} steps, so it becomes 10% of them."
            )
    parameters = sum(tensor.numel() for tensor in checkpoint.weights.values())
    say = print if dry_run else notice
    header = ["stage", "words", "train sequences", "train tokens", "steps", "warm-up"]
    say(f"\n{config.recipe} on the {config.data.corpus} corpus")
    say(f"{parameters:,} parameters, on {hardware}\n{table(header, rows)}\n")


def print_ending(run: Run, end: Checkpoint, start: Start, with_report: bool) -> None:
    if end.step == start.checkpoint.step and start.checkpoint.finished:
        notice(f"No steps were taken: {run.path} is already done through stage {end.stage}.")
    print(_table_by_age(end, dated=start.about["stage_count"] > 1))
    if not end.finished or end.stage < start.stages[-1].number:
        where = "after" if end.finished else "in"
        print(f"\nSaved {where} stage {end.stage}, at step {end.step:,}. To go on:")
        print(f'  python train.py --resume --run-dir "{run.path}"')
    if with_report:
        try:
            from babylm.report.page import write_report

            print(f"\nReport: {write_report([run], run.path / 'report.html')}")
        except (UserError, OSError) as error:
            notice(f"No report was written. {error}")
    if end.config.data.corpus == synthetic.NAME:
        print("\nThat corpus was synthetic. For real child-directed speech (it downloads), run:")
        print("  python train.py --recipe fast")


def _table_by_age(end: Checkpoint, dated: bool) -> str:
    edges, validations = end.config.data.age_edges, [r for r in end.metrics if "perplexity" in r]
    if not validations:
        return ""

    def ages(stage: int) -> str:
        return f"age {edges[stage - 1]:g}-{edges[stage]:g}" if dated else "all"

    held_out = list(validations[0]["perplexity"])
    test = next((row["grammar_test"] for row in validations if "grammar" in row), "not scored")
    rows = [
        [
            row["stage"],
            f"{row['grammar']:.1%}" if "grammar" in row else None,
            *(value and f"{value:,.1f}" for value in row["perplexity"].values()),
        ]
        for row in validations
    ]
    title = f"Grammar ({test}), and perplexity on held-out text, after each stage:\n"
    return title + table(["stage", "grammar", *(ages(int(stage)) for stage in held_out)], rows)
