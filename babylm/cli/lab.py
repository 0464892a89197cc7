"""The lab's own commands: `babylm study`, `babylm play` and `babylm exercise`."""

import json
import sys
import webbrowser
from argparse import Namespace
from contextlib import redirect_stdout, suppress
from pathlib import Path
from threading import Thread

from babylm.lab.exercises import EXERCISES, make_exercise
from babylm.lab.play.server import open_server
from babylm.lab.studies.study import IncompleteStudy, study
from babylm.messages import UserError, notice
from babylm.runs.folder import Run
from babylm.settings import parse_assignments

_NOT_ARGUMENTS = ("command", "set", "condition", "limit", "json", "vary", "task_set")


def study_command(args: Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name not in _NOT_ARGUMENTS}
    limits = dict(args.limit)
    flags |= {"limit": limits.pop("", None), "task_limits": limits}
    conditions = {name: parse_assignments(own) for name, *own in args.condition}
    if len(conditions) < len(args.condition):
        raise UserError("Two conditions have one name. Give each its own.")
    flags["vary"] = {key: values for key, *values in args.vary}
    if len(flags["vary"]) < len(args.vary):
        raise UserError("A key is varied twice. Give all its values after one --vary.")
    flags["task_options"] = {}
    for key, value in parse_assignments(args.task_set).items():
        task, _, option = key.rpartition(".")
        if not task:
            raise UserError(f"--task-set takes TASK.OPTION=VALUE, as in pairs.by=kind, not {key}.")
        flags["task_options"].setdefault(task, {})[option] = value
    rows = None
    try:
        with redirect_stdout(sys.stderr if args.json else sys.stdout):
            rows = study(**flags, settings=parse_assignments(args.set), conditions=conditions)
    except IncompleteStudy as error:
        rows = error.comparison
        raise
    finally:
        if args.json and rows is not None:
            print(json.dumps(rows, indent=1))
    return 0


def play_command(args: Namespace) -> int:
    runs = [Run.open(path) for path in args.runs or [None]]
    with open_server(args.port) as server:  # A port that is in use is refused before any loading.
        notice(f"Loading {' and '.join(str(run.path) for run in runs)}.")
        server.load(runs, args.edited)
        print(server.address)
        notice("Open that address in a browser on this computer. Press Ctrl-C to stop.")
        if not args.no_browser:  # A browser that runs in the terminal would hold up the server.
            Thread(target=webbrowser.open, args=[server.address], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    return 0


def exercise_command(args: Namespace) -> int:
    folder = Path(args.folder).expanduser()
    make_exercise(args.name, folder)
    exercise = EXERCISES[args.name]
    print(f"Write {exercise.function}, in {folder / 'babylm' / exercise.file}. In {folder}, run:")
    print("  pytest -m exercise")
    print(f"When that passes, this runs the demo on your code:\n  {exercise.command}")
    return 0
