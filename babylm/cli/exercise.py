"""`babylm exercise`."""

from argparse import Namespace
from pathlib import Path

from babylm.lab.exercises.catalogue import EXERCISES
from babylm.lab.exercises.make import make_exercise


def run(args: Namespace) -> int:
    folder = Path(args.folder).expanduser()
    make_exercise(args.name, folder)
    exercise = EXERCISES[args.name]
    print(f"Write {exercise.function}, in {folder / 'babylm' / exercise.file}. In {folder}, run:")
    print("  pytest -m exercise")
    print(f"When that passes, this runs the demo on your code:\n  {exercise.command}")
    return 0
