"""The time of a training step on an idle machine, and on one whose every core has another job.

python benchmarks/busy_machine.py

It compares three lengths of time for which torch's idle threads spin before they sleep. The setting
is read when torch is loaded, so each measurement has a process of its own. Linux only.
"""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from common import processor, stepper

from babylm.hardware import Hardware
from babylm.recipes import get_recipe
from babylm.settings import override

SPINS = {"no spinning": "0", "babylm's": os.environ["GOMP_SPINCOUNT"], "torch's": "300000"}
RECIPES, ROUNDS = ("demo", "lab"), 3


def milliseconds(take_step: Callable[[int], Any], seconds: float) -> float:
    began, steps = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        take_step(steps % 3)
        steps += 1
    return 1000 * (time.perf_counter() - began) / steps


def measure() -> list[float]:
    """Each recipe's step on the idle machine, and then on the busy one."""
    configs = [override(get_recipe(name), {"data.corpus": "synthetic"}) for name in RECIPES]
    steps = [stepper(config, Hardware(torch.device("cpu")))[0] for config in configs]
    for step in steps:
        milliseconds(step, 0.2)  # The first steps are slow.
    idle = [milliseconds(step, 1) for step in steps]
    loop = [sys.executable, "-c", "while True: pass"]
    others = [subprocess.Popen(loop) for _ in os.sched_getaffinity(0)]
    try:
        return idle + [milliseconds(step, 2) for step in steps]
    finally:
        for other in others:
            other.kill()


def main() -> None:
    found: dict[str, list[list[float]]] = {name: [] for name in SPINS}
    for _ in range(ROUNDS):
        for name, spins in SPINS.items():
            command = [sys.executable, __file__, "--measure"]
            printed = subprocess.check_output(command, env=os.environ | {"GOMP_SPINCOUNT": spins})
            found[name].append([float(value) for value in printed.split()])
    print(f"{processor()}; {Hardware(torch.device('cpu'))}")
    columns = [f"{recipe}, {load}" for load in ("idle", "busy") for recipe in RECIPES]
    for name, rounds in found.items():
        for column, times in zip(columns, zip(*rounds, strict=True), strict=True):
            spread = f"{min(times):.0f} to {max(times):.0f}"
            print(f"{name}; {column}: {statistics.median(times):.0f} ms ({spread})")


if __name__ == "__main__":
    if "--measure" in sys.argv:
        print(*measure())
    else:
        main()
