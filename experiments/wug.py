"""How many exposures does a new word need before it is used in a new frame? (Oba et al. 2024)

Twelve new nouns are heard only after a determiner: six after `this`, and six after `these`. No
ending gives their number away. The test asks for agreement with a verb, which they never had.

Prediction: `are` suits a `these` noun better than a `this` noun, and more so as the dose rises.
The nouns are taught at two ages, and each model is tested right after its lesson.
"""

import babylm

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
test = babylm.save_table(babylm.make_items(templates, words, 108), folder / "test.csv")
prediction = "many_are[2] - many_is[2] < one_are[2] - one_is[2]"

# Stages 2 and 4 are the two lessons: from 24 to 27 months, and from four and a half years on.
options["settings"] = {
    "data.age_edges": "0,2,2.25,4.5,6",
    "data.add": babylm.save_table(lessons, folder / "lessons.csv"),
    "data.new_words": singular + plural,
} | options["settings"]
exposures = [0, 1, 5, 25]  # of each noun
for age, stage in (("early", 2), ("late", 4)):
    options["settings"]["data.add_stage"] = stage
    rows = babylm.study(
        folder / age,
        **options,
        vary={"data.add_count": [12 * count for count in exposures]},
        tasks=[f"contrasts={test}"],
        task_options={"contrasts": {"predict": prediction}},
        stage=stage,
    )
    right = [row["mean"] for row in rows if (row["subset"], row["metric"]) == ("all", "accuracy")]
    scores = [f"{share:.0%} after {count}" for share, count in zip(right, exposures, strict=True)]
    flagged = max(row["mean"] for row in rows if row["metric"] == "in_training")
    print(f"\nTaught {age}, the nouns agree rightly in: {', '.join(scores)} exposures each.")
    print(f"Test items that were in training: {flagged:.0%}.")
    print(f"Figure: {folder / age}/report-figures/contrasts-curve.png")
