"""Does our encoder, with roberta-base's weights, give the holistic scores that Zorro published?"""

import argparse
from pathlib import Path

import numpy as np

import babylm
from babylm.files import find_files

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scores", type=Path, help="files of `sentence score` lines, from phueb/Zorro")
lines = [line for file in find_files(parser.parse_args().scores) for line in file.lines() if line]
texts, published = zip(*(line.rsplit(" ", 1) for line in lines), strict=True)

rows = babylm.load_roberta("FacebookAI/roberta-base").score(texts, "holistic")
ours = np.array([row["surprisal"] / row["tokens"] for row in rows])
gap = abs(ours - np.array(published, float)).max()
print(f"{len(texts):,} sentences; largest difference in mean cross-entropy: {gap:.1e} nats")
raise SystemExit(0 if gap < 1e-3 else "The two disagree.")
