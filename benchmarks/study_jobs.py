"""A study of the demo with --jobs 2, beside the same cells in a row, each on one thread."""

import argparse
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from common import processor, seconds

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--seeds", default="3")
study = "--task pairs --condition age --condition shuffled data.order=shuffled --device cpu"
command = [
    sys.executable,
    "-m",
    "babylm",
    "study",
    *study.split(),
    "--seeds",
    parser.parse_args().seeds,
]
run = partial(
    subprocess.run, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True, capture_output=True
)

with tempfile.TemporaryDirectory() as folder:
    times = [seconds(partial(run, [*command, f"{folder}/{n}", "--jobs", n])) for n in "12"]
    same = len({Path(folder, n, "comparison.csv").read_bytes() for n in "12"}) == 1
print(f"{processor()}\nin a row: {times[0]:.0f} s; two jobs: {times[1]:.0f} s")
print(
    f"ratio: {times[0] / times[1]:.2f}; the comparisons are {'the same' if same else 'DIFFERENT'}"
)
