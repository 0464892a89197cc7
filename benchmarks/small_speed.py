"""A recipe's training step in tokens a second, beside another copy of babylm, taking turns.

git worktree add ../babylm-0.1 ebaf2a7
python benchmarks/small_speed.py --corpus childes --against ../babylm-0.1
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

import torch
from common import processor, seconds
from train_speed import matmul_rate

from babylm.data.sequences import IGNORE
from babylm.hardware import Hardware
from babylm.recipes import get_recipe
from babylm.runs.trained import Trained
from babylm.seeds import generator
from babylm.settings import override
from babylm.training.start import start_fresh
from babylm.training.update import Updater

STEPS, ROUNDS, WARM_ROUNDS = 10, 9, 3


def serve(args: argparse.Namespace, hardware: Hardware) -> None:
    """For each line on stdin, take a round of steps, and print tokens and operations a second."""
    start = start_fresh(override(get_recipe(args.recipe), {"data.corpus": args.corpus}))
    trained, size = (
        Trained.from_checkpoint(start.checkpoint, hardware.device),
        start.checkpoint.config.model,
    )
    stage = max(start.stages, key=lambda stage: stage.schedule.steps)
    updater = Updater(trained.model, trained.config, stage, trained.tokenizer, hardware)
    block = sum(p.numel() for p in trained.model.encoder.blocks[0].parameters() if p.ndim == 2)
    after_attention = block - 3 * size.width**2  # which the last block runs on kept tokens only
    for number, _ in enumerate(sys.stdin):
        steps = range(number * STEPS, (number + 1) * STEPS)
        batches = [updater.objectives["masked"].examples(n, generator(n)) for n in steps]
        tokens, kept = (
            sum(len(b.ids) for b in batches),
            sum((b.labels != IGNORE).sum() for b in batches),
        )
        head = size.width * (size.width + trained.tokenizer.size)
        operations = 6 * (
            tokens * (size.layers * block - after_attention) + kept * (after_attention + head)
        )
        time = seconds(lambda: list(map(updater.update, steps)))  # noqa: B023
        print(tokens / time, operations / time, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in {"recipe": "fast", "corpus": "aochildes", "precision": "float32"}.items():
        parser.add_argument(f"--{flag}", default=default)
    parser.add_argument("--against", help="the folder of another copy")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    hardware = Hardware(torch.device("cpu"), args.precision)
    if args.serve:
        return serve(args, hardware)

    command, pipes = (
        [sys.executable, *sys.argv, "--serve"],
        {"stdin": -1, "stdout": -1, "text": True},
    )
    homes = list(filter(None, [str(Path(__file__).parents[1]), args.against]))
    copies = [subprocess.Popen(command, env=os.environ | {"PYTHONPATH": h}, **pipes) for h in homes]
    rounds = []
    for _ in range(WARM_ROUNDS + ROUNDS):
        rounds.append([])
        for copy in copies:
            print(file=copy.stdin, flush=True)
            rounds[-1].append(list(map(float, copy.stdout.readline().split())))
    rounds, best = rounds[WARM_ROUNDS:], matmul_rate(hardware)
    print(f"{processor()}; {hardware}; {args.recipe}")
    for home, copy, found in zip(homes, copies, zip(*rounds, strict=True), strict=True):
        copy.communicate()
        tokens, operations = map(statistics.median, zip(*found, strict=True))
        print(
            f"{home}: {tokens:,.0f} tokens/s; {operations / best:.0%} of {best / 1e9:.0f} GFLOP/s"
        )
    if args.against:
        ratios = [ours[0] / theirs[0] for ours, theirs in rounds]
        print(f"ratio: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
