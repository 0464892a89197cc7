"""Running cells side by side: in processes on this machine, or as a job array on a Slurm cluster.

A worker is a process that reads cells from its stdin, and stops when that closes. So no worker
outlives its study, even if the study is killed.
"""

import json
import os
import pickle
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import torch

from babylm.data.downloads import data_home
from babylm.data.masking import MASKING_RULES
from babylm.data.stages import ORDERS
from babylm.data.steps import STEPS
from babylm.data.swaps import CORRUPTIONS
from babylm.data.transforms import TRANSFORMS
from babylm.evaluation.scoring import QUESTIONS
from babylm.evaluation.tasks import task_named
from babylm.files import write_text
from babylm.lab.studies.cell import run_cell
from babylm.lab.studies.plan import Cell, Plan, saved_plan
from babylm.model.registry import MODELS
from babylm.source import PACKAGE, is_in_the_package
from babylm.training.registry import OBJECTIVES, OPTIONAL

Finished = tuple[Cell, str | None]  # and why it failed, if it did


def run_side_by_side(
    plan: Plan, cells: list[Cell], jobs: int, device: str
) -> Generator[Finished, None, None]:
    to_do, done = SimpleQueue[Cell](), SimpleQueue[Finished]()
    for cell in cells:
        to_do.put(cell)
    workers: list[subprocess.Popen[str]] = []
    stopping, gate = threading.Event(), threading.Lock()

    def supervise(index: int) -> None:
        worker = None
        with suppress(Empty):
            while cell := to_do.get_nowait():
                try:
                    with gate:
                        if stopping.is_set():
                            return
                        if worker is None or worker.poll() is not None:
                            workers.append(worker := _start(plan, index, jobs, device))
                    done.put((cell, _ask(worker, cell)))
                except (OSError, ValueError) as error:
                    done.put((cell, f"its process could not be used: {error}"))

    for index in range(jobs):
        threading.Thread(target=supervise, args=(index,), daemon=True).start()
    try:
        yield from (done.get() for _ in cells)
    finally:
        with gate:
            stopping.set()
        for worker in workers:
            with suppress(OSError):
                worker.stdin.close()  # type: ignore[union-attr]
        for worker in workers:
            worker.wait()


def default_jobs(device: str = "auto") -> int:
    """One job for each GPU, or else for each core, if half of the memory has room for them.

    A job is taken to need what this process has needed, which has read the corpus and taken steps.
    """
    if device in ("auto", "cuda") and torch.cuda.is_available():
        return torch.cuda.device_count()
    if device not in ("auto", "cpu") or sys.platform == "win32":  # Windows has no `resource`.
        return 1
    import resource

    needed = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    needed *= 1 if sys.platform == "darwin" else 1024  # Linux counts kilobytes.
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # A container may have a limit of its own.
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1, min(torch.get_num_threads(), memory // 2 // needed))


def defined_outside(plan: Plan) -> list[str]:
    """What the plan may use that a script or a notebook has registered, and the package lacks."""
    parts: list[Any] = [task_named(task.partition("=")[0]).function for task in plan.tasks]
    parts += [*OBJECTIVES.values(), *STEPS.values(), *QUESTIONS.values()]
    for name in plan.conditions:
        config, _ = plan.config_of(Cell(name, 0))
        parts += [MODELS.get(config.model.kind), TRANSFORMS.get(config.data.transform or "")]
        parts += [ORDERS.get(config.data.order)]
        parts += [
            MASKING_RULES.get(config.masking.rule),
            CORRUPTIONS.get(config.word_order.corruption),
        ]
        parts += map(OPTIONAL.get, config.training.objectives)
    outside = [part for part in parts if part and not is_in_the_package(part)]
    return [getattr(part, "__qualname__", type(part).__name__) for part in outside]


def workers_know(plan: Plan) -> bool:
    """Would a new process find all that the plan names, which this one found outside babylm?"""
    check = (
        "import pickle, sys; from babylm.lab.studies.workers import defined_outside; "
        "print(defined_outside(pickle.load(sys.stdin.buffer)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", check],
        input=pickle.dumps(plan),
        capture_output=True,
        env=os.environ | _import_path(),
    )
    return done.stdout.decode().strip() == str(defined_outside(plan))


def _import_path() -> dict[str, str]:
    places = [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, places))}


def _start(plan: Plan, index: int, jobs: int, device: str) -> subprocess.Popen[str]:
    if device in ("auto", "cuda") and torch.cuda.is_available():
        device = f"cuda:{index % torch.cuda.device_count()}"
    threads = str(max(1, torch.get_num_threads() // jobs))
    names = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"]
    environment = _import_path() | dict.fromkeys(names, threads)
    command = [sys.executable, "-m", __name__, str(plan.folder), device]
    pipe = subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, text=True, env=os.environ | environment
    )


def _ask(worker: subprocess.Popen[str], cell: Cell) -> str | None:
    assert worker.stdin and worker.stdout
    print(json.dumps(cell), file=worker.stdin, flush=True)
    if answer := worker.stdout.readline():
        return json.loads(answer)
    return f"its process ended with status {worker.wait()}. If memory ran out, use fewer --jobs."


def _work(folder: Path, device: str) -> None:
    cells: SimpleQueue[Cell] = SimpleQueue()
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # so that nothing else can write among the answers

    def listen() -> None:
        for line in os.fdopen(os.dup(0)):
            cells.put(Cell(*json.loads(line)))
        signal.raise_signal(signal.SIGTERM)  # A trainer saves first. os.kill would not, on Windows.

    threading.Thread(target=listen, daemon=True).start()
    with suppress(KeyboardInterrupt, BrokenPipeError):
        while (cell := cells.get()) and (plan := saved_plan(folder)):
            print(json.dumps(run_cell(plan, cell, device)), file=answers, flush=True)


if __name__ == "__main__":
    _work(Path(sys.argv[1]), sys.argv[2])


_LARGEST_ARRAY = 1000
_SCRIPT = """#!/bin/bash
#SBATCH --job-name=babylm
#SBATCH --array=0-{last}
#SBATCH --cpus-per-task=2
#
# To submit every cell, and then the job that gathers them:   bash slurm.sh
# Anything after it goes to sbatch:   bash slurm.sh --partition=gpu --gres=gpu:1 --time=2:00:00
set -euo pipefail
export BABYLM_DATA={data}
export PYTHONPATH={code}
export OMP_NUM_THREADS="${{SLURM_CPUS_PER_TASK:-1}}"
if [ -n "${{SLURM_ARRAY_TASK_ID:-}}" ]; then
    status=0  # In a study of over {most} cells, a job takes several.
    for cell in $(seq "$SLURM_ARRAY_TASK_ID" {most} {last_cell}); do
        {study} --cell "$cell" || status=$?
    done
    exit $status
fi
cd {logs}
cells=$(sbatch --parsable "$@" {script})
options=(--job-name=babylm-gather --dependency="afterany:${{cells%%;*}}")
while [ $# -gt 0 ]; do  # The job that gathers runs once, and needs no GPU.
    case $1 in
        -a | --array | -G | --gres | --gpus | --gpus-per-* | --*-per-gpu | --gpu-bind)
            [[ $1 == *=* ]] || shift ;;
        -a* | --array=* | -G* | --gres=* | --gpus=* | --*-per-gpu=* | --gpu-bind=*) ;;
        *) options+=("$1") ;;
    esac
    shift
done
sbatch "${{options[@]}}" --wrap={gather}
"""


def write_script(plan: Plan) -> Path:
    folder = plan.folder.resolve()
    study = shlex.join([sys.executable, "-m", "babylm", "study", str(folder)])
    code = os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
    places = {"data": data_home().resolve(), "code": code, "gather": f"{study} --gather"}
    places |= {"logs": folder / "logs", "script": folder / "slurm.sh"}
    quoted = {name: shlex.quote(str(value)) for name, value in places.items()}
    (folder / "logs").mkdir(exist_ok=True)
    cells = len(plan.cells())
    sizes = {"most": _LARGEST_ARRAY, "last": min(cells, _LARGEST_ARRAY) - 1, "last_cell": cells - 1}
    write_text(folder / "slurm.sh", _SCRIPT.format(study=study, **sizes, **quoted))
    return plan.folder / "slurm.sh"
