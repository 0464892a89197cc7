"""Our PLL scorer beside a plain batched one on transformers, on Zorro, at BabyBERTa's size."""

import argparse
from functools import partial

import numpy as np
from common import processor, rival, rival_pll, seconds

from babylm.config import Config
from babylm.data.downloads import locate
from babylm.data.prepare import open_tokenizer
from babylm.evaluation.learner import Scorer
from babylm.evaluation.read_pairs import read_suite
from babylm.hardware import Hardware, choose_device
from babylm.model.transformer import Model
from babylm.runs.trained import Trained

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--limit", type=int, default=200)
parser.add_argument("--device", default="auto")
args = parser.parse_args()

tokenizer, device = open_tokenizer("babyberta-tokenizer"), choose_device(args.device)
trained = Trained(Model(Config(), tokenizer).to(device).eval(), tokenizer, Config())
suite = [pairs[: args.limit] for pairs in read_suite(locate("zorro")).values()]
scorers = {
    "ours": Scorer(trained, "pll").surprisal,
    "transformers": partial(rival_pll, *rival(trained)),
}
times = dict.fromkeys(scorers, 0.0)
scores: dict[str, list[float]] = {who: [] for who in scorers}
for half in (suite[::2], suite[1::2]):  # the two take turns
    texts = [text for pairs in half for pair in pairs for text in (pair.good, pair.bad)]
    for who, score in scorers.items():
        times[who] += seconds(lambda: scores[who].extend(score(texts)))  # noqa: B023

print(f"{processor()}; {Hardware(device)}; {len(scores['ours']):,} sentences")
print(", ".join(f"{who}: {value:.1f} s" for who, value in times.items()))
print(f"ratio: {times['transformers'] / times['ours']:.2f}")
print(f"largest difference in a score: {abs(np.subtract(*scores.values())).max():.1e} nats")
