"""Fung et al.'s paper: does learning to spot swapped words help a model to learn syntax?

Models with and without the word-order head each train on three sizes of text. This makes the panels
of the paper's figure, with their tables, and then sets each of its findings beside ours. `paper` is
their model, and `laptop` a far smaller one. `tiny` only shows what the output looks like: a toy
grammar stands in for the books and for BLiMP, and its sentences are too short for their lengths.

The paper prints no numbers, so the ranges that count as agreeing are ours. "The same" is within 3
points. Each finding is measured as the mean over the sizes of text.
"""

import math
import sys
from typing import Any

import numpy as np

import babylm
from babylm import Finding, Scores, scores_table

ABOVE_ZERO, BELOW_ZERO, THE_SAME = (0, math.inf), (-math.inf, 0), (-3, 3)
SIZES = {
    "tiny": {
        "cost": "about a minute, offline",
        "recipe": "demo",
        "corpus": "synthetic",
        "seeds": 2,
        "tokens": (2000, 6000, 20_000),
        "lengths": (4, 6),
        "settings": {  # With these, the head learns in a few seconds.
            "data.age_edges": "0,6",
            "masking.rate": 0.25,
            "word_order.swap_rate": 0.25,
            "model.width": 32,
            "model.feed_forward": 64,
            "model.heads": 2,
            "model.norm": "pre",
            "model.positions": "rotary",
            "model.neighbours": True,
            "model.init_std": 0.15,
            "training.steps": 150,
            "training.batch_size": 32,
            "training.optimizer": "muon",
            "training.learning_rate": 0.02,
            "training.order_head_rate": 0.3,
            "word_order.head_width": 32,
        },
        "limit": 30,
    },
    "laptop": {
        "cost": "about an hour with --jobs 2",
        "recipe": "word-order-small",
        "corpus": "books",
        "seeds": 5,
        "tokens": (100_000, 300_000, 1_000_000),
        "lengths": (6, 24),
        "settings": {"training.steps": 800, "training.quick_pairs": 0},
        "task_limits": {"function-words": 2000, "word-order": 150, "blimp": 20, "zorro": 50},
    },
    "paper": {
        "cost": "over a year of one core, or a month on `books`, so it needs a GPU",
        "recipe": "word-order",
        "corpus": "books",
        "seeds": 2,
        "tokens": (5_000_000, 15_000_000, 50_000_000),
        "lengths": (6, 24),
    },
}

if __name__ == "__main__":  # With --jobs, other processes import this file.
    options = babylm.paper_options(__doc__, SIZES)
    sizes, lengths = options.pop("tokens"), options.pop("lengths")
    if options["corpus"] == "books" and sizes[-1] > 5_000_000:
        print("`books` has room for the smallest size only. Give a --corpus.", file=sys.stderr)
        sizes = sizes[:1]
    blimp = "pairs" if options["recipe"] == "demo" else "blimp"
    # So small a model is near chance on BLiMP, where any two are "the same". Zorro is easier.
    easier = ["zorro"] if options["recipe"] == "word-order-small" else []
    scores = Scores.of_study(
        **options,
        conditions={
            f"{model}-{size}": {"word_order.enabled": model == "order", "data.train_tokens": size}
            for size in sizes
            for model in ("baseline", "order")
        },
        stage="all",  # Stage 0 shows what untrained models would give.
        tasks=["function-words", "word-order", blimp, *easier],
        task_options={"word-order": {"lengths": ",".join(map(str, lengths))}},
    )

    baselines = scores.baselines(options["folder"])

    def score(
        model: str, task: str, subset: str = "all", metric: str = "accuracy", of: Scores = scores
    ) -> np.ndarray:
        """[sizes, seeds], at the end of training."""
        names = [f"{model}-{size}" for size in sizes]
        return np.array([of.of(n, task, scores.stages(n)[-1], subset, metric) for n in names])

    def gain(
        task: str, subset: str = "all", metrics: tuple = ("accuracy",) * 2, of: Scores = scores
    ) -> np.ndarray:
        """[seeds]: the order model's first metric, minus the baseline model's second."""
        order = score("order", task, subset, metrics[0], of)
        return (order - score("baseline", task, subset, metrics[1], of)).mean(0)

    def finding(claim: str, what: str, between: tuple, *measured: Any) -> Finding:
        others = {name: gain(*measured, of=own) for name, own in baselines.items()}
        return Finding(claim, what, between, gain(*measured), baselines=others)

    def show(title: str, rows: dict[str, np.ndarray]) -> None:
        print(f"\n{title}, in percent, by the tokens of training text.")
        print(scores_table(["", *sizes], [[name, *values] for name, values in rows.items()]))

    models = ("baseline", "order")
    show("Figure 1B. Function words", {model: score(model, "function-words") for model in models})

    findings = []
    for words in (f"{length} words" for length in lengths):
        head = score("order", "word-order", words, "head_accuracy")
        by = {model: score(model, "word-order", words, "surprisal_accuracy") for model in models}
        rows = {f"{model}, by surprisal": by[model] for model in models}
        show(f"Figure 1C. Swaps found in {words}", rows | {"order, by its head": head})
        by_head = "word-order", words, ("head_accuracy", "surprisal_accuracy")
        alike = "word-order", words, ("surprisal_accuracy", "surprisal_accuracy")
        findings += [
            finding(
                "The head finds swaps better", f"head minus baseline, {words}", ABOVE_ZERO, *by_head
            ),
            finding("Surprisal finds as many", f"order minus baseline, {words}", THE_SAME, *alike),
        ]

    quantifiers = "category:quantifiers"
    for title, subset in (("Minimal pairs", "all"), ("Quantifiers", quantifiers)):
        if subset in scores.subsets(blimp):
            show(f"Figure 1D. {title}", {model: score(model, blimp, subset) for model in models})
    for task in easier:
        show("Zorro, which is not in the paper", {model: score(model, task) for model in models})
    categories = [s for s in scores.subsets(blimp) if s.startswith("category:")]
    parts = [
        [
            part.removeprefix("category:"),
            *(score(model, blimp, part).mean() for model in models),
            gain(blimp, part),
        ]
        for part in categories or scores.subsets(blimp)
    ]
    print("\nMinimal pairs by category, as the mean over the sizes.")
    print(scores_table(["", *models, "difference"], parts, limits=(-100, 100)))

    difference = "order minus baseline"
    findings += [
        finding("BLiMP stays the same", difference, THE_SAME, blimp),
        *(finding("So does Zorro (our test)", difference, THE_SAME, task) for task in easier),
        finding("Quantifiers improve", difference, ABOVE_ZERO, blimp, quantifiers),
        finding("Function words get worse", difference, BELOW_ZERO, "function-words"),
    ]
    print(f"\nThe figure is in {options['folder'] / 'report.html'}.")
    print(babylm.findings_table(findings, is_toy=blimp == "pairs"))
