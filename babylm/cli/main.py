"""The command line: parse the flags, run the command, and turn a user's mistake into status 2.

Nothing here imports torch, so --help is quick.
"""

import argparse
import io
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from typing import Any, NoReturn, TextIO

from babylm import HAS_LAB, __version__
from babylm.data.stages import ORDERS
from babylm.messages import Stopped, UserError, notice
from babylm.recipes import RECIPES

_COMMANDS = {  # the module and the function of each. Only the one that is run gets imported.
    "train": ("train", "run"),
    "evaluate": ("evaluate", "run"),
    "data": ("data", "run"),
    "study": ("lab", "study_command"),
    "play": ("lab", "play_command"),
    "exercise": ("lab", "exercise_command"),
}


class BrokenPipeSafe:
    """Wraps stdout or stderr, so that the work goes on if a reader such as `| head` leaves."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a pipe is not UTF-8 by default
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def main(argv: Sequence[str] | None = None) -> int:
    with redirect_stdout(BrokenPipeSafe(sys.stdout)), redirect_stderr(BrokenPipeSafe(sys.stderr)):  # type: ignore[type-var]
        return _dispatch(list(sys.argv[1:] if argv is None else argv))


def _dispatch(argv: list[str]) -> int:
    try:
        args = make_parser().parse_args(argv)
        in_the_core = args.command in ("train", "evaluate") or getattr(args, "action", "") in (
            "fetch",
            "inspect",
        )
        if not (HAS_LAB or in_the_core):
            raise UserError("This command needs babylm/lab/, which has been deleted. Restore it.")
        module, function = _COMMANDS[args.command]
        return int(getattr(import_module(f"babylm.cli.{module}"), function)(args))
    except UserError as error:
        notice(f"Error: {error}")
        return 2
    except OSError as error:
        notice(f"Error: {error}. Check the path, its permissions and the disk's free space.")
        return 2
    except Stopped as stop:
        return 128 + stop.signal
    except KeyboardInterrupt:
        notice("Interrupted.")
        return 130


TASKS = """zorro, blimp, pairs, contrasts, balanced, perplexity, glue, word-order, function-words,
    attention, embeddings, acquisition, morphemes, child-speech, recording, probe,
    ablate, patch, score, fill, generate, report or export"""
FORMATS = "chat, childes-db, table, lines or prose (default: by extension and columns)"
_SCORINGS = "causal, holistic, pll or pll-word"


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def at_least(lowest: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(f"give a whole number from {lowest}, not {text!r}")
        return int(text)

    return convert


def _task_limit(text: str) -> tuple[str, int]:
    task, _, count = text.rpartition("=")
    return task, at_least(1)(count)


def make_parser() -> Parser:
    parser = Parser("babylm", description="How a small language model learns children's grammar.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    _train(commands.add_parser("train", help="train a model, one year of age at a time"))
    _evaluate(commands.add_parser("evaluate", help="test a run's stages, or a published model"))
    _study(commands.add_parser("study", help="compare conditions over several seeds"))
    _data(
        commands.add_parser("data", help="fetch a data set, or inspect, search or export a corpus")
    )
    _play(commands.add_parser("play", help="try sentences on a model at every age, in a browser"))
    exercise = commands.add_parser("exercise", help="copy the project, with one part left to write")
    exercise.add_argument("name", metavar="NAME", help="such as masking or attention")
    exercise.add_argument("folder", metavar="DIR", help="a new folder for the copy")
    return parser


def _settings(parser: Parser, example: str) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help=f"such as {example}"
    )


def _device(parser: Parser) -> None:
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:N or mps (default: auto)")


def _train(parser: Parser) -> None:
    add = parser.add_argument
    add("--recipe", metavar="NAME", help=f"{', '.join(RECIPES)} (default: demo)")
    add("--corpus", metavar="NAME|PATH", help="a data set's name, a folder, a zip or a file")
    add("--format", metavar="F", help=FORMATS)
    add(
        "--tokenizer", metavar="NAME|PATH", help="a saved one, or train, stems, letters or phonemes"
    )
    add("--order", metavar="NAME", help=f"the curriculum: {', '.join(ORDERS)} (default: age)")
    add("--run-dir", metavar="DIR", help="the run folder (default: runs/RECIPE)")
    add("--stage", type=at_least(0), metavar="N", help="train through the N-th year, then stop")
    add("--resume", action="store_true", help="continue the run, or start it if there is none")
    add("--init-from", metavar="FILE", help="start from another run's stage-N.pt")
    add("--max-steps", type=at_least(0), metavar="N", help="save and stop after N more steps")
    add("--seed", type=at_least(0), metavar="N", help="default: 0")
    _device(parser)
    _settings(parser, "model.layers=4; --dry-run lists them all")
    add("--edited", action="store_true", help="train on although the code has changed")
    add("--dry-run", action="store_true", help="print the settings and the plan, and stop")


def _evaluate(parser: Parser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK", help=TASKS)
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--run-dir", nargs="+", action="extend", metavar="DIR", help="default: the run trained last"
    )
    source.add_argument("--model", metavar="DIR|HUB_NAME", help="a RoBERTa, or a stage-N.pt")
    add("--stage", metavar="N|all", help="default: all; the last for glue, export and texts")
    add("--data", metavar="PATH", help="the task's input, in place of its default")
    add("--scoring", help=f"{_SCORINGS} (default: causal for next-token models)")
    add("--baseline", metavar="NAME", help="test an n-gram in the model's place, such as trigram")
    add("--edited", action="store_true", help="test a model whose code has changed since training")
    add("--snapshots", action="store_true", help="test every snapshot, and find acquired_at")
    add("--again", action="store_true", help="compute a result even if it is saved")
    add("--limit", type=at_least(1), metavar="N", help="items per subset")
    _device(parser)
    add(
        "--seed",
        type=at_least(0),
        default=0,
        metavar="N",
        help="for GLUE, swaps, samples and intervals",
    )
    _settings(parser, "tasks=sst2,rte for glue, or text='the <mask> ran .' for fill")
    add("--out", metavar="PATH", help="also write rows here; for report and export, their place")
    add("--json", action="store_true", help="print one JSON array of rows")


def _study(parser: Parser) -> None:
    add = parser.add_argument
    add("folder", metavar="DIR", help="the study's folder; alone, it resumes the study")
    add("--recipe", metavar="NAME", help=f"{', '.join(RECIPES)} (default: demo)")
    add("--corpus", metavar="NAME|PATH", help="a data set's name, a folder, a zip or a file")
    _settings(parser, "training.passes=2, for every condition")
    many: dict[str, Any] = {"action": "append", "default": []}
    add(
        "--condition",
        nargs="+",
        metavar=("NAME", "KEY=VALUE"),
        help="the first is the reference",
        **many,
    )
    add(
        "--vary",
        nargs="+",
        metavar=("KEY", "VALUE"),
        help="a condition for each value; several keys are crossed",
        **many,
    )
    add("--drop", metavar="NAME", help="take a condition out of the plan; its folder stays", **many)
    add(
        "--retrain",
        action="store_true",
        help="train again the cells that today's code and recipe would not give",
    )
    add("--task-set", metavar="TASK.OPTION=VALUE", help="such as contrasts.per=word", **many)
    add("--seeds", type=at_least(1), metavar="N", help="how many")
    add("--first-seed", type=at_least(0), metavar="N", help="default: 0")
    add(
        "--task",
        dest="tasks",
        metavar="TASK[=DATA]",
        help="such as zorro, or pairs=mine.csv",
        **many,
    )
    add(
        "--stage",
        metavar="N|all",
        help="test every stage, or stop at N and test it (default: the last)",
    )
    add("--snapshots", action="store_true", help="test every snapshot, and compare by acquired_at")
    add("--scoring", metavar="NAME", help="default: as evaluate.py's")
    add(
        "--limit",
        type=_task_limit,
        metavar="[TASK=]N",
        help="items per subset, for every task or for one",
        **many,
    )
    add("--jobs", type=at_least(1), metavar="N", help="cells at once (default: what fits)")
    _device(parser)
    part = parser.add_mutually_exclusive_group().add_argument
    part("--cell", type=at_least(0), metavar="N", help="run only this cell, counted from 0")
    part(
        "--dry-run",
        action="store_true",
        help="save the plan and a Slurm script, and list the cells",
    )
    part("--gather", action="store_true", help="compare the cells that are done, and run none")
    add("--json", action="store_true", help="print the comparison as one JSON array")


def _play(parser: Parser) -> None:
    add = parser.add_argument
    add("runs", nargs="*", metavar="RUN", help="run folders (default: the run trained last)")
    add("--port", type=at_least(0), default=8642, metavar="N", help="default: 8642; 0 for any")
    add("--no-browser", action="store_true", help="only print the page's address")
    add("--edited", action="store_true", help="load a model whose code has changed since training")


def _data(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    fetch = actions.add_parser("fetch", help="download data sets into $BABYLM_DATA, or data/")
    fetch.add_argument("names", nargs="+", metavar="NAME")
    inspect = actions.add_parser("inspect", help="count what a corpus holds, and what is left out")
    search = actions.add_parser("search", help="count the utterances that match a pattern, by age")
    export = actions.add_parser("export", help="write every utterance to one table")
    tag = actions.add_parser("tag", help="export, with each word's part of speech and relation")
    heard = actions.add_parser("heard", help="write exactly what a run trains on, and how often")
    heard.add_argument("run_dir", metavar="RUN_DIR")
    for action in (inspect, search, export, tag):
        action.add_argument("corpus", metavar="CORPUS")
        action.add_argument("--format", metavar="F", help=FORMATS)
        _settings(action, "data.roles=Mother")
    search.add_argument("pattern", metavar="PATTERN", help="a regular expression, or @FILE")
    search.add_argument("--out", metavar="FILE", help="list the matches, for @FILE or data.add")
    search.add_argument("--recipe", metavar="NAME", help="count only what it would train on")
    search.add_argument("--json", action="store_true", help="print the counts as JSON")
    search.add_argument("--in", dest="column", metavar="COLUMN", help="mor, gra, tags or the like")
    for action in (export, tag, heard):
        action.add_argument("out", metavar="OUT.csv")
    tag.add_argument("--model", default="en_core_web_sm", help="spaCy's (default: %(default)s)")
    output = inspect.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print the counts as JSON")
    output.add_argument("--text", action="store_true", help="print stage<TAB>utterance lines")
