"""Our values beside other people's code. Needs: pip install nltk pingouin minicons transformers

ngrams    Kneser-Ney against NLTK's
partial   partial and rank correlations against pingouin's
gpt2      the learner in experiments/compare.py against minicons
"""

import runpy
import sys
from itertools import chain
from pathlib import Path

import numpy as np

from babylm.data import synthetic
from babylm.data.tokenizer import train_tokenizer
from babylm.evaluation import statistics
from babylm.lab.ngrams import NGram

TEXTS = [text for pairs in synthetic.pairs().values() for pair in pairs[:10] for text in pair]


def ngrams() -> float:
    """NLTK leaves its unigrams unsmoothed, so ours are compared with that one step added to it."""
    from nltk.lm import KneserNeyInterpolated
    from nltk.util import everygrams

    heard = [text for transcript in synthetic.transcripts()[::6] for text in transcript.utterances]
    tokenizer, gaps = train_tokenizer(heard, 400), []
    for order in (2, 3):

        def padded(text: str, order: int = order) -> list[str]:
            return [*["<s>"] * (order - 1), *map(str, tokenizer.encode([text])[0]), "</s>"]

        theirs, words = KneserNeyInterpolated(order, discount=0.75), list(map(padded, heard))
        grams = ([g for g in everygrams(w, max_len=order) if g[-1] != "<s>"] for w in words)
        theirs.fit(grams, chain(*words, map(str, range(tokenizer.size))))
        share = {word: theirs.estimator.unigram_score(word) for word in theirs.vocab}
        total = sum(len(after) for after in theirs.counts[2].values())
        spread = 0.75 * sum(map(bool, share.values())) / total / tokenizer.size
        smoothed = {word: max(0, p - 0.75 / total) + spread for word, p in share.items()}
        theirs.estimator.unigram_score = smoothed.get
        ours = NGram(order, tokenizer.encode(heard), tokenizer).surprisal(TEXTS)
        for value, w in zip(ours, map(padded, TEXTS), strict=True):
            p = [theirs.score(w[n], w[n - order + 1 : n]) for n in range(order - 1, len(w))]
            gaps.append(abs(value + np.log(p).sum()))
    return max(gaps)


def partial() -> float:
    import pandas
    import pingouin

    data = np.random.default_rng(0).normal(size=(300, 5)) @ np.triu(np.ones((5, 5)))
    data[:, 1], data[:, 4] = data[:, 1].round(), data[:, 4] > 0  # ties, and a class
    frame = pandas.DataFrame(data, columns=list("xyabc"))
    theirs = (
        pingouin.partial_corr(frame, "x", "y", list("abc")),
        pingouin.corr(frame.x, frame.y, method="spearman"),
    )
    ours = (
        statistics.partial_r(data[:, 0], data[:, 1], data[:, 2:]),
        statistics.spearman(*data.T[:2]),
    )
    return max(abs(a - b["r"].iloc[0]) for a, b in zip(ours, theirs, strict=True))


def gpt2() -> float:
    from minicons.scorer import IncrementalLMScorer

    published = runpy.run_path(str(Path(__file__).parents[1] / "experiments/compare.py"))[
        "Published"
    ]
    scorer = IncrementalLMScorer("distilbert/distilgpt2", "cpu")
    theirs = scorer.sequence_score(TEXTS, reduction=lambda x: -x.sum().item(), bos_token=True)
    return np.abs(np.subtract(published("distilbert/distilgpt2").surprisal(TEXTS), theirs)).max()


for check in (ngrams, partial, gpt2):
    if check.__name__ in sys.argv[1:] or not sys.argv[1:]:
        print(f"{check.__name__}: the largest difference is {check():.1e}")
