"""How many exposures does a new word need before it is used in a new frame? (Oba et al. 2024)

Twelve new nouns are heard only after a determiner: six after `this`, and six after `these`. No
ending gives their number away. The test asks for agreement with a verb, which they never had.

Prediction: `are` suits a `these` noun better than a `this` noun, and more so as the dose rises.
That is an interaction, and asks less than that `are` beat `is` outright. Both are reported.
The nouns are taught at two ages, and each model is tested right after its lesson.
"""

from itertools import product
from statistics import fmean

import babylm

EXPOSURES = (0, 1, 5, 25, 125)  # of each noun
REAL_PLURALS = ["dogs", "cars", "blocks", "shoes"], ["people", "children", "feet", "teeth", "men"]

options = babylm.experiment_options(__doc__, words=500_000)
folder = options.pop("folder")

singular = ["wug", "tiv", "blick", "fep", "zorb", "toma"]
plural = ["niv", "gorp", "kiki", "pilk", "mool", "vab"]
lessons = [  # The lines are used in turn, so every noun is heard equally often.
    {"sentence": f"{frame} {determiner} {noun} ."}
    for frame in ("look at", "i like", "you can have", "we need", "let's get")
    for determiner, nouns in (("this", singular), ("these", plural))
    for noun in nouns
]
templates = {
    "one_is": "the {one} | is | {state} .",
    "one_are": "the {one} | are | {state} .",
    "many_is": "the {many} | is | {state} .",
    "many_are": "the {many} | are | {state} .",
}
words = {"one": singular, "many": plural, "state": ["here", "big", "gone"]}
test = babylm.make_items(templates, words, 108)
test_file = babylm.save_table(test, folder / "test.csv")
interaction = "many_are[2] - many_is[2] < one_are[2] - one_is[2]"
simple = {
    "`are` then beats `is`": "many_are[2] < many_is[2]",
    "after a `this` noun, `is` beats `are`": "one_is[2] < one_are[2]",
}

# Stages 2 and 4 are the two lessons: from 24 to 27 months, and from four and a half years on.
options["settings"] = {
    "data.age_edges": "0,2,2.25,4.5,6",
    "data.add": babylm.save_table(lessons, folder / "lessons.csv"),
    "data.new_words": singular + plural,
} | options["settings"]
ages = {"early": 2, "late": 4}
if own := options["settings"].get("data.add_stage"):
    ages = {f"in-stage-{own}": int(own)}
no_lessons = options["settings"] | {"data.add_count": 0}
words_heard = babylm.words_by_stage(options["recipe"], options["corpus"], no_lessons)
passes = int(options["settings"].get("training.passes", 1))

for age, stage in ages.items():
    # A lesson takes the place of other speech, so a small corpus has no room for the largest doses.
    exposures = [n for n in EXPOSURES if n <= max(1, passes * words_heard.get(stage, 0) / 80)]
    options["settings"]["data.add_stage"] = stage
    rows = babylm.study(
        folder / age,
        **options,
        vary={"data.add_count": [12 * count for count in exposures]},
        tasks=[f"contrasts={test_file}"],
        task_options={"contrasts": {"predict": interaction}},
        stage=stage,
    )
    print(f"\nTaught {age}, the share of items in which...")
    shifts = [row for row in rows if (row["subset"], row["metric"]) == ("all", "accuracy")]
    for count, row in zip(exposures, shifts, strict=True):
        models = [
            babylm.load_cell(folder / age, row["condition"], s) for s in range(options["seeds"])
        ]
        print(f"  after {count} exposures each:")
        print(f"    a `these` noun shifts the odds towards `are`: {row['mean']:.0%}")
        for name, predict in simple.items():
            items = [m.evaluate("contrasts", test, items=True, predict=predict) for m in models]
            shares = [fmean(item["correct"] for item in own) for own in items]  # one for each seed
            print(f"    {name}: {fmean(shares):.0%}, from {min(shares):.0%} to {max(shares):.0%}")
    print("  For comparison, with no lesson, the sentence with `are` wins...")
    models = [babylm.load_cell(folder / age, "add_count-0", s) for s in range(options["seeds"])]
    for nouns in REAL_PLURALS:
        wins = []
        for model, noun, state in product(models, nouns, words["state"]):
            good, bad = model.surprisal([f"the {noun} are {state} .", f"the {noun} is {state} ."])
            wins.append(good < bad)
        print(f"    for {', '.join(nouns)}: {fmean(wins):.0%}")
    flagged = max(row["mean"] for row in rows if row["metric"] == "in_training")
    print(f"Test items that were in training: {flagged:.0%}.")
    print(f"Figure: {folder / age}/report-figures/contrasts-curve.png")
