"""The CPU time of one recipe's steps against another's, or against another copy of babylm.

python benchmarks/small_speed.py --corpus childes --recipe lab --beside quick
python benchmarks/small_speed.py --corpus childes --recipe quick --against FOLDER

Each copy runs its own form of this script. The two take turns, so that whatever else slows the
machine slows both.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import torch
from common import processor, stepper

from babylm.hardware import Hardware
from babylm.recipes import get_recipe
from babylm.settings import override

STEPS, ROUNDS, WARM_ROUNDS = 8, 9, 2


def serve(recipe: str, corpus: str, hardware: Hardware) -> None:
    """For each line on stdin, take a round of steps. Prints a step's seconds, and the run's."""
    config = override(get_recipe(recipe), {"data.corpus": corpus})
    take, _, _, text = stepper(config, hardware)
    for number, _ in enumerate(sys.stdin):
        began = time.process_time()
        for step in range(number * STEPS, (number + 1) * STEPS):
            take(step)
        each = (time.process_time() - began) / STEPS
        print(each, each * sum(stage.steps for stage in text.stages), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in {"recipe": "lab", "corpus": "aochildes", "precision": "float32"}.items():
        parser.add_argument(f"--{flag}", default=default)
    parser.add_argument("--beside", help="another recipe")
    parser.add_argument("--against", help="the folder of another copy")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    args = parser.parse_args()
    hardware = Hardware(torch.device("cpu"), args.precision)
    if args.serve:
        return serve(args.serve, args.corpus, hardware)

    here = str(Path(__file__).parents[1])
    sides = [(args.recipe, here), (args.beside or args.recipe, args.against or here)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    copies = [
        subprocess.Popen(
            [
                sys.executable,
                Path(home, "benchmarks/small_speed.py"),
                *sys.argv[1:],
                "--serve",
                recipe,
            ],
            env=os.environ | {"PYTHONPATH": home},
            **pipes,
        )
        for recipe, home in sides
    ]
    rounds = []
    for _ in range(WARM_ROUNDS + ROUNDS):
        rounds.append([])
        for copy in copies:
            print(file=copy.stdin, flush=True)
            rounds[-1].append(list(map(float, copy.stdout.readline().split())))
    rounds = rounds[WARM_ROUNDS:]
    print(f"{processor()}; {hardware}")
    for (recipe, home), copy, found in zip(sides, copies, zip(*rounds, strict=True), strict=True):
        copy.communicate()
        step, run = map(statistics.median, zip(*found, strict=True))
        print(f"{recipe} in {home}: {1000 * step:.0f} ms a step, and {run / 60:.1f} minutes a run")
    ratios = [ours[1] / theirs[1] for ours, theirs in rounds]
    print(f"ratio: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


if __name__ == "__main__":
    main()
