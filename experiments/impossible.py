"""Are impossible languages harder to learn? (Kallini et al. 2024)

Each language has the same utterances as English, with their words moved by a rule that no human
language has. A model is trained on each, and tested on held-out text in its own language.

Prediction: perplexity is lowest for English, and highest for a fresh shuffle of each utterance.
If a trigram ranks the languages in the same way, the ranking needs no bias for human grammar.
"""

import babylm

options = babylm.experiment_options(__doc__, words=100_000)
folder = options["folder"]

languages = {"english": {}}
for name in ("reverse", "window-3", "even-odd", "fixed-shuffle", "shuffle"):
    languages[name] = {"data.transform": name}

# Age plays no part in this question, so all ages make one stage. So few words need small batches,
# or the model would take too few steps to learn as much as a trigram.
defaults = {"data.age_edges": "0,6", "training.batch_tokens": 512, "training.passes": 2}
options["settings"] = defaults | options["settings"]
rows = babylm.study(**options, conditions=languages, tasks=["perplexity"])

models, trigrams = {}, {}
for row in rows:
    if (row["subset"], row["metric"]) == ("all", "perplexity"):
        name = row["condition"]
        models[name] = row["mean"]
        model = babylm.load_cell(folder, name)
        counted = babylm.evaluate(model, "perplexity", limit=options["limit"], baseline="trigram")
        trigrams[name] = counted[0]["value"]

print()
for learner, perplexity in (("the model", models), ("a trigram", trigrams)):
    ranked = [f"{name} {perplexity[name]:.1f}" for name in sorted(perplexity, key=perplexity.get)]
    print(f"From easiest to hardest for {learner}: {', '.join(ranked)}.")
print(f"Figure: {folder}/report-figures/perplexity-perplexity-seeds.png")
