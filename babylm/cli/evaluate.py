"""`babylm evaluate`: run a task on each model, keep its results, and print them."""

import json
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from babylm.cli.tables import print_rows
from babylm.evaluation.request import NoOptions, Request
from babylm.evaluation.tasks import TASKS
from babylm.files import write_text
from babylm.hardware import choose_device
from babylm.messages import UserError, notice, suggest
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import Row, save_result, to_csv
from babylm.runs.roberta import export_roberta, import_roberta
from babylm.runs.trained import Trained
from babylm.settings import override, parse_assignments

LAST_STAGE_BY_DEFAULT = ("glue", "score", "fill", "export")
NOT_KEPT = ("score", "fill")  # answers about the user's own texts, and no part of the report


def run(args: Namespace) -> int:
    names = [*TASKS, "report", "export"]
    if args.task not in names:
        raise UserError(f"There is no task {args.task!r}. {suggest(args.task, names)}")
    runs = [] if args.model else [Run.open(path) for path in args.run_dir or [None]]
    if runs and not args.run_dir:
        notice(f"Using {runs[0].path}, the run trained last.")
    if args.task in ("report", "export"):
        override(NoOptions(), parse_assignments(args.set))
        path = _report(args, runs) if args.task == "report" else _export(args, runs)
        print(json.dumps([{"task": args.task, "path": str(path)}]) if args.json else path)
        return 0

    out = Path(args.out) if args.out else None
    if out and (out.is_dir() or out.suffix.lower() not in (".csv", ".json")):
        raise UserError(f"--out is {out}. For {args.task}, give a file that ends in .csv or .json.")
    if out and args.data and out.resolve() == Path(args.data).resolve():
        raise UserError(f"--out would overwrite the input, {out}. Choose another.")
    everything: list[Row] = []
    for request in list(_requests(args, runs)):
        rows = _run_task(args.task, request, out)
        name = str(request.run.path) if request.run else args.model
        everything += [row | {"run": name} for row in rows] if len(runs) > 1 else rows
        if not args.json:
            print_rows(args.task, name, rows)
    if out:
        as_csv = out.suffix.lower() == ".csv"
        write_text(out, to_csv(everything) if as_csv else json.dumps(everything, indent=1))
    if args.json:
        print(json.dumps(everything, indent=1))
    return 0


def _requests(args: Namespace, runs: list[Run]) -> Iterator[Request]:
    device = choose_device(args.device)
    common = {"data": args.data, "scoring": args.scoring, "limit": args.limit, "seed": args.seed}
    common["settings"] = parse_assignments(args.set)
    if args.model:
        if args.stage not in (None, "all"):
            raise UserError("A --model has no stages. Drop --stage.")
        if args.model.endswith(".pt"):
            trained = Trained.from_checkpoint(Checkpoint.load(Path(args.model)), device)
        else:
            trained = import_roberta(args.model, device)
        yield replace(Request.of(trained), **common)
    for folder in runs:
        stages = folder.stages() or [0]
        if args.stage is None and args.task in LAST_STAGE_BY_DEFAULT:
            stages = stages[-1:]
        elif args.stage not in (None, "all"):
            if not args.stage.isdecimal():
                raise UserError(f"--stage is {args.stage!r}. Give a number, or `all`.")
            stages = [int(args.stage)]
        folder.stage_path(stages[0])  # which fails if there is no such stage
        yield replace(Request.of_run(folder, stages, device), **common)


def _run_task(task: str, request: Request, out: Path | None) -> list[Row]:
    """Results are saved as they come. Those of a --model go beside --out, if there is one."""
    folder = request.run.path / "results" if request.run else out and out.with_suffix("")
    keep, rows = task not in NOT_KEPT, []
    for result in TASKS[task](request):
        rows += result.rows
        if folder and keep:
            try:
                save_result(folder, result)
            except OSError as error:
                notice(f"Warning: the results are not saved in {folder} ({error.strerror}).")
                keep = False
    if folder and keep:
        notice(f"Results are in {folder / task}.csv, with details in {folder / task}/.")
        if request.run:
            notice(f'To draw them: python evaluate.py report --run-dir "{request.run.path}"')
    return rows


def _report(args: Namespace, runs: list[Run]) -> Path:
    from babylm.report.page import write_report  # which needs matplotlib

    if not runs:
        raise UserError("A report is about runs. Give --run-dir, not --model.")
    path = Path(args.out) if args.out else runs[0].path if len(runs) == 1 else Path()
    is_folder = path.is_dir() or path.suffix.lower() not in (".html", ".htm")
    return write_report(runs, path / "report.html" if is_folder else path)


def _export(args: Namespace, runs: list[Run]) -> Path:
    requests = list(_requests(args, runs))
    if len(runs) != 1 or len(requests[0].stages) != 1:
        raise UserError("export takes one --run-dir, and one --stage.")
    [trained] = requests[0].models()
    folder = Path(args.out) if args.out else runs[0].path / f"roberta-stage-{trained.stage}"
    export_roberta(trained, folder)
    return folder
