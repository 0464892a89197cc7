"""Does the order of the speech matter? (Shah; Elman 1993; Feng et al. 2024)

Age order is compared with a shuffle, with its reverse, with short utterances first, and with each
transcript in its own sequence. Every condition hears the same utterances in as many steps.

A model is best at what it heard last, so a plain comparison mostly measures recency. In a second
comparison, every condition ends on the same shuffled tenth of the text.

Prediction: an order that ends on unusual speech does worse, and the common ending removes that.
"""

from functools import partial
from pathlib import Path

import numpy as np

import babylm
from babylm.data.stages import ORDERS, Order

CURRICULA = ["age", "shuffled", "reversed", "short-first", "in-sequence"]
OUTCOMES = {  # The rest of Zorro is too noisy to show a small effect.
    ("perplexity", "nats_per_word_new"): ("held-out nats a word", 1, 3),
    ("balanced", "accuracy"): ("balanced, %", 100, 1),
    ("zorro", "agreement_accuracy"): ("Zorro's agreement, %", 100, 1),
}


def with_common_ending(name, utterances, tokenizer, rng) -> Order:
    """The curriculum `name`, with a tenth of the utterances taken out and heard last."""
    # This draw comes first, so that it is the same in every condition of one seed.
    ending = rng.permutation(len(utterances))[: len(utterances) // 10]
    rows, shuffle = ORDERS[name](utterances, tokenizer, rng)
    # The trainer's own shuffle would mix the ending in, so each stage is shuffled here.
    if shuffle:
        rows = rows[np.lexsort((rng.random(len(rows)), utterances.stage))]
    return Order(np.concatenate([rows[~np.isin(rows, ending)], ending]), shuffle=False)


for name in CURRICULA:
    ORDERS[f"{name}-then-tenth"] = partial(with_common_ending, name)


def rows_of(rows: list[dict], outcome: tuple[str, str]) -> list[dict]:
    return [row for row in rows if (row["task"], row["metric"]) == outcome]


def draw(results: dict[str, list[dict]], path: Path) -> None:
    """A panel for each outcome, with each order's difference from age order."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 2.8), layout="constrained")
    panels = figure.subplots(1, len(OUTCOMES), sharey=True)
    for axes, (outcome, (title, scale, _)) in zip(panels, OUTCOMES.items(), strict=True):
        for (part, rows), shift in zip(results.items(), (-0.15, 0.15), strict=True):
            found = [(row["difference"], row["high"]) for row in rows_of(rows, outcome)[1:]]
            middle, high = scale * np.array(found, float).reshape(-1, 2).T
            places = np.arange(len(found)) + shift
            axes.errorbar(middle, places, xerr=high - middle, fmt="o", ms=4, label=part)
        axes.axvline(0, c="#666666", lw=0.8)
        axes.set_xlabel(title)
    panels[0].set_yticks(range(len(CURRICULA) - 1), CURRICULA[1:])
    panels[0].invert_yaxis()
    figure.supxlabel("the difference from age order, with its 95% interval", size="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":  # With --jobs, other processes import this file.
    options = babylm.experiment_options(__doc__, words=500_000, seeds=12)
    folder = options.pop("folder")
    # So few words need small batches, or the model would take too few steps to learn grammar.
    defaults = {"training.batch_tokens": 1024, "training.validation_limit": 50}
    options["settings"] = defaults | options["settings"]
    # Each of its items is four sentences, so `balanced` gets fewer.
    options["task_limits"] = {"balanced": min(100, options["limit"])}
    tasks = list(dict.fromkeys(task for task, _ in OUTCOMES))

    results = {}
    for part, ending in (("plain", ""), ("common-ending", "-then-tenth")):
        conditions = {name: {"data.order": name + ending} for name in CURRICULA}
        rows = babylm.study(
            folder / part, **options, conditions=conditions, tasks=tasks, print_answer=False
        )
        results[part] = [row for row in rows if row["subset"] == "all"]
        print(f"\n{part}: each order's mean, and its difference from age order with a 95% interval")
        for outcome, (title, scale, digits) in OUTCOMES.items():
            print(f"  {title}")
            for row in rows_of(results[part], outcome):
                line = f"    {row['condition']:12} {scale * row['mean']:.{digits}f}"
                if row["condition"] != "age" and row["low"] is not None:
                    three = (f"{scale * row[k]:+.{digits}f}" for k in ("difference", "low", "high"))
                    line += "  {} [{}, {}]".format(*three)
                print(line)
    draw(results, folder / "curricula.png")
    print(f"\nFigure: {folder / 'curricula.png'}")
