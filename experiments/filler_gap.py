"""Without wh-questions, is the filler-gap dependency still learned? (Zhou et al. 2026)

A filler such as `what` calls for a gap: `what did you find today ?`, and not `what did you find
it ?`. Without a filler it is the other way round. One model never hears a wh-question, and its
control loses as many other utterances. Both are tested after every year. This needs spaCy.

Prediction: the control learns the dependency, and the model without wh-questions does so less.
"""

import babylm

options = babylm.experiment_options(__doc__, words=0)
folder = options["folder"]

# A question in which a wh-word comes before the main verb, or is followed by an auxiliary.
WH_QUESTION = (
    r"\b(what|who|whom|whose|which|where|when|why|how)/\S+ "
    r"(?!\S+/mark )(\S+ ){0,3}?\S+/(AUX|VERB)/(aux|auxpass|ROOT) .*\?/"
)
options["corpus"] = babylm.tag(options["corpus"], folder / "tagged.csv")

words = {
    "aux": ["did", "will", "can", "should"],
    "who": ["you", "we", "he", "she", "they", "mommy", "daddy"],
    "verb": ["make", "find", "get", "take", "bring", "buy", "put on", "fix", "want", "need"],
    "when": ["today", "now"],
}
templates = {
    "what_gap": "what {aux} {who} {verb} | {when} ?",
    "what_it": "what {aux} {who} {verb} | it ?",
    "plain_gap": "{aux} {who} {verb} | {when} ?",
    "plain_it": "{aux} {who} {verb} | it ?",
}
test = babylm.save_table(babylm.make_items(templates, words, 300), folder / "gaps.csv")
prediction = "what_gap[2] - plain_gap[2] < what_it[2] - plain_it[2]"

options["settings"] = {"data.match_in": "tags"} | options["settings"]
rows = babylm.study(
    **options,
    conditions={
        "control": {"data.remove_matched": WH_QUESTION},
        "removed": {"data.remove": WH_QUESTION},
    },
    tasks=[f"contrasts={test}"],
    task_options={"contrasts": {"predict": prediction}},
    stage="all",
)

print("\nThe share of items that show the dependency, by the age at the stage's end:")
for name in ("control", "removed"):
    wanted = (name, "all", "accuracy")
    own = [row for row in rows if (row["condition"], row["subset"], row["metric"]) == wanted]
    print(f"  {name}: " + ", ".join(f"{row['mean']:.0%} at {row['stage']}" for row in own))
print(f"Figure: {folder}/report-figures/contrasts-causal.png")
