"""A study on a cluster: a job array with a task for each cell, and a last job that gathers."""

import os
import shlex
import sys
from pathlib import Path

from babylm.data.downloads import data_home
from babylm.files import write_text
from babylm.lab.studies.plan import Plan
from babylm.source import PACKAGE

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
    exec {study} --cell "$SLURM_ARRAY_TASK_ID"
fi
cd {logs}
cells=$(sbatch --parsable "$@" {script})
options=(--job-name=babylm-gather --dependency="afterany:${{cells%%;*}}")
while [ $# -gt 0 ]; do  # The job that gathers runs once, so it gets no --array.
    case $1 in
        -a | --array) shift ;;
        -a* | --array=*) ;;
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
    write_text(
        folder / "slurm.sh", _SCRIPT.format(last=len(plan.cells()) - 1, study=study, **quoted)
    )
    return plan.folder / "slurm.sh"
