"""Does a learner form questions by structure, or by position? (Yedetore et al. 2023)

From `the boy who has eaten can play`, English moves the main auxiliary: `can the boy who has eaten
play ?`. Children hardly ever hear such a question. Each learner chooses among six, by which
auxiliary is put in front and which is deleted. Only main_main is right, and chance is 16.7%.

Prediction: with no examples, main_main is not the favourite. Its share rises with the dose.
"""

import babylm

options = babylm.experiment_options(__doc__, words=300_000)
folder = options["folder"]

# The examples have the test's structure, but none of its nouns, so they cannot be test items.
words = {
    "noun": ["kitty", "puppy", "bunny", "duck", "bear", "pig", "frog", "doll"],
    "front": [
        {"aux": "is", "verb": "hiding"},
        {"aux": "can", "verb": "jump"},
        {"aux": "has", "verb": "gone"},
        {"aux": "does", "verb": "swim"},
        {"aux": "did", "verb": "fall"},
    ],
    "inner": ["is sleeping", "can sing", "has eaten", "does play", "did cry", "is running"],
    "who": ["that", "who"],
}
template = {"example": "{front[aux]} the {noun} {who} {inner} {front[verb]} ?"}
examples = babylm.save_table(babylm.make_items(template, words, 300), folder / "examples.csv")

# The examples come in the last stage, from age four on, so all doses share the first.
options["settings"] = {"data.add": examples, "data.age_edges": "0,4,6"} | options["settings"]
rows = babylm.study(
    **options,
    vary={"data.add_count": [0, 30, 300], "model.kind": ["transformer", "lstm"]},
    tasks=["contrasts=yedetore-questions"],
)

print("\nThe share of items on which each learner chose the right question:")
for row in rows:
    if row["subset"] == "chosen:main_main":
        print(f"  {row['condition']}: {row['mean']:.1%}")
trigram = babylm.load_cell(folder, rows[0]["condition"]).baseline("trigram")
test = {"data": "yedetore-questions", "limit": options["limit"]}
for row in babylm.evaluate(trigram, "contrasts", **test):
    if row["subset"] == "chosen:main_main":
        print(f"  a trigram, with no examples: {row['value']:.1%}")
flagged = max(row["mean"] for row in rows if row["metric"] == "in_training")
print(f"Test items that were in training: {flagged:.0%}.")
print(f"Figure: {folder}/report-figures/contrasts-chosen-main_main-curve.png")
