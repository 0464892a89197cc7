"""Are the percentiles of a corpus's own transcripts spread evenly?

python benchmarks/recording_percentiles.py runs/lab

The run's corpus must be a folder of CHAT files. Every held-out transcript, and 100 others, are each
given to `recording` in turn. If its percentiles are right, a fifth of them fall in each fifth.
"""

import copy
import random
import sys
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from scipy.stats import kstest

from babylm.data.downloads import locate
from babylm.evaluation.request import Request
from babylm.lab import recording
from babylm.messages import quietly
from babylm.runs.folder import Run
from babylm.tables import table

run = Run.open(sys.argv[1])
request = Request.of_run(run, run.stages(), torch.device("cpu"))
request.load = cache(request.load)
last = request.load(request.stages[-1])
trained_on = set(request.heard(last).about["trained_on"])

corpus = recording.corpus_samples(last)  # It is the same each time, so it is read only once.
recording.corpus_samples = lambda trained: {
    group: [replace(sample, values=copy.copy(sample.values)) for sample in samples]
    for group, samples in corpus.items()
}
names = [sample.name for sample in corpus["child"] if 12 <= sample.months < 72]
chosen = random.Random(0).sample([name for name in names if name in trained_on], 100)
chosen += [name for name in names if name not in trained_on]

found = defaultdict(list)
for name in chosen:
    data = str(locate(last.config.data.corpus) / name)
    limit = 1 if name in trained_on else None  # Such a transcript gets no percentile of surprisal.
    with quietly():
        [result] = recording.recording(replace(request, data=data, limit=limit))
    for row in result.rows:
        if row["metric"].endswith("_percentile") and row["value"] is not None:
            found[row["subset"], row["metric"]].append(row["value"])

rows = [
    [
        *key,
        len(values),
        *(f"{count / len(values):.0%}" for count in np.histogram(values, 5, (0, 100))[0]),
        f"{kstest(values, 'uniform', (0, 100)).pvalue:.2f}",
    ]
    for key, values in sorted(found.items())
]
fifths = [f"{low}-{low + 20}" for low in range(0, 100, 20)]
print(table(["subset", "metric", "n", *fifths, "p (Kolmogorov-Smirnov)"], rows, left=2))
