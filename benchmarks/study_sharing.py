"""What five doses in the last stage cost, in CPU time, beside one run with the same test.

python benchmarks/study_sharing.py --corpus childes
"""

import argparse
import tempfile
import time
from pathlib import Path

import babylm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--corpus", default="aochildes")
parser.add_argument("--recipe", default="lab")
args = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    added = babylm.save_table([{"text": "look at these wugs ."}], Path(folder, "wugs.csv"))
    settings = {"data.add": added, "data.new_words": "wug"}
    babylm.words_by_stage(args.recipe, args.corpus)  # This reads the corpus into the cache.
    seconds = []
    for doses in ([0], [0, 1, 10, 100, 1000]):
        began = time.process_time()
        babylm.study(
            Path(folder, str(len(doses))),
            args.recipe,
            corpus=args.corpus,
            settings=settings,
            vary={"data.add_count": doses},
            seeds=1,
            tasks="balanced",
        )
        seconds.append(time.process_time() - began)
one, five = seconds
print(f"One dose takes {one:.0f} s, and five take {five:.0f} s: a ratio of {five / one:.2f}.")
