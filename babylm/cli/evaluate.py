"""`babylm evaluate`: run a task on each model, keep its results, and print them."""

import errno
import json
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from babylm import HAS_LAB
from babylm.cli.api import add_the_labs_tasks
from babylm.data.downloads import data_home
from babylm.evaluation.request import NoOptions, Request
from babylm.evaluation.tasks import TASKS, run_task, task_named
from babylm.files import is_inside, require_ours, write_text
from babylm.hardware import choose_device
from babylm.messages import UserError, notice, suggest
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Row, describe_method, format_value
from babylm.runs.roberta import import_roberta
from babylm.runs.trained import Trained
from babylm.settings import override, parse_assignments
from babylm.tables import table, to_csv

if HAS_LAB:
    from babylm.lab.export.folder import export
    from babylm.lab.report_extras import save_report_extras

_OUR_COLUMNS = (  # of a test's rows, and of those of `score` and `fill`
    "stage task subset metric value n",
    *("stage text surprisal tokens words scoring", "stage text position word surprisal scoring"),
    *("stage text position token surprisal entropy", "stage text mask rank word probability"),
)
_ARTEFACTS = (  # These rows are printed only if they are not zero.
    *("ties", "identical", "too_long", "final_marks_changed", "marks_dropped"),
    *("in_training", "unequal_tokens"),
)


def run(args: Namespace) -> int:
    add_the_labs_tasks()
    if args.task not in (names := [*TASKS, "report", "export"]):
        raise UserError(f"There is no task {args.task!r}. {suggest(args.task, names)}")
    if args.snapshots:
        if args.model or args.task not in TASKS:
            raise UserError("--snapshots is for a test of a run. Drop it, or give a --run-dir.")
        args.task += "-steps"
    runs = [] if args.model else [Run.open(path) for path in args.run_dir or [None]]
    if runs and not args.run_dir:
        notice(f"Using {runs[0].path}, the run trained last.")
    if args.task in ("report", "export"):
        if args.baseline:
            raise UserError(f"{args.task} does not take a baseline. Drop --baseline.")
        path = _report(args, runs) if args.task == "report" else _export(args, runs)
        print(json.dumps([{"task": args.task, "path": str(path)}]) if args.json else path)
        return 0

    out = Path(args.out) if args.out else None
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".json")):
        raise UserError(f"--out is {out}. For {args.task}, give a file that ends in .csv or .json.")
    if out:
        _require_free(out, args, runs)
    everything: list[Row] = []
    failures: list[str] = []
    for request in list(_requests(args, runs)):
        rows = _run_task(args, request, out, failures)
        name = str(request.run.path) if request.run else args.model
        everything += [row | {"run": name} for row in rows] if len(runs) > 1 else rows
        if not args.json:
            print_rows(args.task, name, rows)
    if out:
        as_csv = out.suffix.lower() == ".csv"
        write_text(out, to_csv(everything) if as_csv else json.dumps(everything, indent=1))
    if args.json:
        print(json.dumps(everything, indent=1))
    if failures:
        raise UserError(failures[0])
    return 0


def _require_free(out: Path, args: Namespace, runs: list[Run]) -> None:
    """--out must not replace, or join, anything that we read, or that a run or a study keeps."""
    names = [args.data or task_named(args.task).data, args.model]
    names += parse_assignments(args.set).values()
    for run in runs:
        data = run.config().data
        names += [data.corpus, data.mix, data.add, data.tokenizer]
    for name in filter(None, names):
        for place in (Path(name).expanduser(), data_home() / name):
            if len(name) < 250 and is_inside(out, place):
                raise UserError(
                    f"--out would overwrite the input, {out}, or join it. Choose another."
                )
    require_ours(out, *_OUR_COLUMNS)


def _requests(args: Namespace, runs: list[Run]) -> Iterator[Request]:
    device = choose_device(args.device)
    common = {"data": args.data, "scoring": args.scoring, "limit": args.limit, "seed": args.seed}
    common |= {"settings": parse_assignments(args.set), "baseline": args.baseline}
    if args.model:
        if args.stage not in (None, "all"):
            raise UserError("A --model has no stages. Drop --stage.")
        if args.model.endswith(".pt"):
            trained = Trained.from_checkpoint(
                Checkpoint.load(Path(args.model)), device, args.edited
            )
        else:
            trained = import_roberta(args.model, device)
        yield replace(Request.of(trained), **common)
    for folder in runs:
        stages = folder.stages() or [0]
        if args.stage is None and (args.task == "export" or task_named(args.task).last_stage):
            stages = stages[-1:]
        elif args.stage not in (None, "all"):
            if not args.stage.isdecimal():
                raise UserError(f"--stage is {args.stage!r}. Give a number, or `all`.")
            stages = [int(args.stage)]
        folder.stage_path(stages[0])  # which fails if there is no such stage
        yield replace(Request.of_run(folder, stages, device, args.edited), **common)


def _run_task(
    args: Namespace, request: Request, out: Path | None, failures: list[str]
) -> list[Row]:
    """The results of a --model are kept beside --out, if there is one."""
    task, beside = args.task, out.with_suffix("") if out else None
    folder = request.run.results if request.run else beside
    outcome = run_task(task, request, folder, reuse=not args.again)
    if not folder or not task_named(task).kept:
        return outcome.rows
    if outcome.reused:
        stages = ", ".join(str(stage) for stage in outcome.reused if stage is not None)
        notice(
            f"Saved {task} results were reused{stages and f' (stage {stages})'}, since the "
            "weights, data, method and code are the same. To compute them anew, add --again."
        )
    if getattr(outcome.unsaved, "errno", None) in (errno.EACCES, errno.EROFS):  # another's run
        notice(f"Warning: {folder} cannot be written, so the results are not saved there.")
    elif outcome.unsaved:
        failures.append(f"The results are not saved in {folder}. {outcome.unsaved}")
    else:
        if HAS_LAB and request.run:
            save_report_extras(task, request, outcome, folder)
        details = f", with details in {folder / task}/" if (folder / task).is_dir() else ""
        notice(f"Results are in {folder / task}.csv{details}.")
        if request.run:
            notice(f'To draw them: python evaluate.py report --run-dir "{request.run.path}"')
    return outcome.rows


def _report(args: Namespace, runs: list[Run]) -> Path:
    from babylm.report.page import Options, write_report  # which needs matplotlib

    if not runs:
        raise UserError("A report is about runs. Give --run-dir, not --model.")
    path = Path(args.out) if args.out else runs[0].path if len(runs) == 1 else Path()
    options = override(Options(), parse_assignments(args.set))
    is_folder = path.is_dir() or path.suffix.lower() not in (".html", ".htm")
    path = path / "report.html" if is_folder else path
    require_ours(path, "html babylm report")
    return write_report(runs, path, options)


def _export(args: Namespace, runs: list[Run]) -> Path:
    if not HAS_LAB:
        raise UserError("export needs babylm/lab/, which has been deleted. Restore it.")
    override(NoOptions(), parse_assignments(args.set))
    requests = list(_requests(args, runs))
    if len(runs) != 1 or len(requests[0].stages) != 1:
        raise UserError("export takes one --run-dir, and one --stage.")
    [trained] = requests[0].models()
    return export(trained, Path(args.out).expanduser() if args.out else None, runs[0])


def print_rows(task: str, name: str, rows: Sequence[Row]) -> None:
    if task == "score":
        print(_scores(rows))
    elif task == "generate":
        print(table(["stage", "text"], [[r["stage"], r["text"]] for r in rows], left=2))
    elif task == "fill":
        body = [
            [r["stage"], r["text"], r["mask"], r["word"], f"{r['probability']:.1%}"] for r in rows
        ]
        print(table(["stage", "text", "mask", "word", "probability"], body, left=4))
    elif rows and "step" in rows[0]:
        overall = [r for r in rows if r["subset"] == "all" and r["metric"] == _main_metric(rows)]
        body = [[r["step"], r["words"], format_value(r["metric"], r["value"])] for r in overall]
        print(f"\n{task} on {name}\n" + table(["step", "words heard", _main_metric(rows)], body))
        ages = [r for r in rows if r["metric"] == "acquired_at"]
        if body := [[r["subset"], "never" if r["value"] is None else r["value"]] for r in ages]:
            print("\n" + table(["part", "acquired at step"], body, left=1))
    else:
        by_method = defaultdict(list)
        for row in rows:
            by_method[describe_method(row)].append(row)
        for method, found in by_method.items():
            print(
                f"\n{task} on {name}" + (f" ({method})" if method else "") + "\n" + _by_stage(found)
            )


def _scores(rows: Sequence[Row]) -> str:
    """A line for each text, word or token. The other columns of a user's table come first."""
    names = list(rows[0])
    theirs, ours = names[: names.index("text")], names[names.index("text") :]
    shown = ["surprisal", "tokens", "text"]
    if "position" in ours:
        shown = ["position", "surprisal", *(["word"] if "word" in ours else ["entropy", "token"])]
    header, numbers = ["stage", *theirs, *shown], {"surprisal", "entropy"} & set(shown)
    body = [
        [format_value("", row[n]) if n in numbers else row.get(n) for n in header] for row in rows
    ]
    return table(header, body, left=len(header))


def _main_metric(rows: Sequence[Row]) -> str:
    return str(next((row for row in rows if row["subset"] == "all"), rows[0])["metric"])


def _by_stage(rows: Sequence[Row]) -> str:
    """Result rows with a line per subset and metric, and a column per stage."""
    stages = list(dict.fromkeys(row["stage"] for row in rows))
    lines: dict[tuple[str, str], dict[Any, Any]] = {}
    found = {row["metric"] for row in rows if row["value"]}
    unremarkable = set(_ARTEFACTS) - found  # They are all in the saved rows.
    for row in rows:
        if row["metric"].removeprefix("accuracy_without_") in unremarkable:
            continue
        if row["metric"] == "chance" and row["value"] == 0.5:
            continue
        line = lines.setdefault((row["subset"], row["metric"]), {})
        line |= {"n": row["n"], row["stage"]: format_value(row["metric"], row["value"])}
    header = ["subset", "metric", "n", *("value" if s is None else f"stage {s}" for s in stages)]
    body = [[*key, *map(line.get, ["n", *stages])] for key, line in lines.items()]
    return table(header, body, left=2)
