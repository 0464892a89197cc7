"""Does transformers, given our export and raw BLiMP text, give our scores?"""

import argparse

import numpy as np
from common import rival, rival_pll

import babylm
from babylm.data.downloads import locate
from babylm.evaluation.learner import Scorer
from babylm.evaluation.read_pairs import read_suite

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--run-dir")
parser.add_argument("--limit", type=int, default=3, help="pairs per paradigm")
args = parser.parse_args()

trained = babylm.load(args.run_dir)
pairs = [pair for found in read_suite(locate("blimp")).values() for pair in found[: args.limit]]
texts = [text for pair in pairs for text in (pair.good, pair.bad)]
gap = abs(
    np.array(Scorer(trained, "pll").surprisal(texts)) - rival_pll(*rival(trained), texts)
).max()
print(f"{len(texts)} sentences; largest difference in PLL: {gap:.1e} nats")
raise SystemExit(0 if gap < 1e-3 else "The two disagree.")
