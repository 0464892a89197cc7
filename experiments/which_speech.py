"""Which speech taught it? Many small runs each leave out half of some kinds of speech.

Each run has its own seed, and hears as many words at each age. A kind's effect is the mean score of
the runs that heard it, minus that of the others. Edit KINDS and TESTS to ask your own question.
With `--syntax yes`, kinds are also found by spaCy's tags, and there are twice as many runs.

Prediction: the placebos, which are random utterances, have no effect. Six new nouns get their
number from `lessons`, and not from as many `mentions` that say nothing of it.
"""

import babylm

KINDS = {
    "wh-questions": r"^(\S+ )?(what|who|where|when|why|how|which)\b.*\?$",
    "yes-no questions": r"^(\S+ )?(do|does|did|is|are|was|were|can|will|would|should|have) .*\?$",
    "embedded wh-words": r"\b(know|see|tell me|show me|wonder|that's) (what|who|where|why|how)\b",
    "negation": r"\bnot\b|n't\b",
    "quantities": r"\b(two|three|four|five|six|both|many|some)\b",
    "these, those": r"\b(these|those)\b",
    "are, were": r"\b(are|were)\b",
    "they, them": r"\b(they|them|their)\b",
    "he, she": r"\b(he|she)\b",
    "modals": r"\b(can|will|should|could|would)\b",
}
BY_SYNTAX = {  # Each is sought in word/POS/relation.
    "relative clauses": r"/relcl\b",
    "passives": r"/(aux|nsubj)pass\b",
    "clausal complements": r"/ccomp\b",
    "adjectives before nouns": r"/ADJ/amod\b",
}

singular, plural = ["wug", "tiv", "blick"], ["niv", "gorp", "kiki"]
after_determiner = {  # The lessons have other beginnings, so no test sentence is heard.
    f"{number}_{cue}": f"{{start}} {cue} | {{{number}}} | ."
    for number in ("one", "many")
    for cue in ("this", "these")
}
before_verb = {
    f"{number}_{verb}": f"the {{{number}}} | {verb} | {{state}} ."
    for number in ("one", "many")
    for verb in ("is", "are")
}
nouns = {"one": singular, "many": plural}
starts, states = ["she has", "you found", "give me"], ["here", "big", "gone"]
TESTS = {  # A test that has parts gives a score for each of them.
    "balanced": {"task": "balanced"},
    "new_nouns": {
        "task": "contrasts",
        "data": babylm.make_items(after_determiner, nouns | {"start": starts}, 27),
        "predict": "many_these[2] < one_these[2] and one_this[2] < many_this[2]",
    },
    "new_nouns_verb": {  # This asks more: that the number carry over to a verb.
        "task": "contrasts",
        "data": babylm.make_items(before_verb, nouns | {"state": states}, 27),
        "predict": "many_are[2] < many_is[2] and one_is[2] < one_are[2]",
    },
}

if __name__ == "__main__":  # With --jobs, other processes import this file.
    options = babylm.experiment_options(__doc__, words=160_000, seeds=None, syntax="no")
    if options["corpus"] == "synthetic" and not options["settings"]["data.train_words"]:
        options["settings"]["data.train_words"] = 10_000
    kinds = dict(KINDS)
    if options.pop("syntax") == "yes":
        tagged = babylm.tag(options["corpus"], options["folder"] / "tagged.csv")
        kinds |= {name: babylm.search(tagged, tags, "tags") for name, tags in BY_SYNTAX.items()}

    # Each noun is heard 30 times, unless the budget is too small to make room for that.
    frames = ["look at", "i like", "you can have", "we need", "let's get"]
    frames *= min(6, max(1, int(options["settings"]["data.train_words"] or 0) // 10_000))
    cues = dict.fromkeys(singular, "this") | dict.fromkeys(plural, "these")
    added = {
        "lessons": [f"{frame} {cue} {noun} ." for frame in frames for noun, cue in cues.items()],
        "mentions": [f"{frame} my {noun} ." for frame in frames for noun in cues],
    }
    defaults = {"training.batch_tokens": 512, "data.new_words": singular + plural}
    options["settings"] = defaults | options["settings"]
    babylm.screen(**options, kinds=kinds, added=added, tests=TESTS)
