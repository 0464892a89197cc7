"""`balanced`: our own suite, in words that young children hear.

Each item crosses two contexts, a and b, with two continuations, of which each suits one context:

    the dog  | is  | big .    the dog  | are | big .
    the dogs | are | big .    the dogs | is  | big .

It makes two predictions, one for each context. A learner that simply prefers `is` gets one right
and one wrong, so a unigram scores exactly 50%, and only attention to the context scores more.
"""

# ruff: noqa: SIM905

from dataclasses import replace
from functools import cache

from babylm.lab.designs.items import Design, items_of_rows
from babylm.lab.designs.templates import make_items

BALANCED = "balanced"
ITEMS = 100  # of each subset
PREDICTIONS = ("a_good < a_bad", "b_good < b_bad")

_ING = "eating sleeping jumping singing playing walking crying talking drinking reading climbing"
WORDS: dict[str, list] = {
    "animal": "dog cat bird duck cow pig horse bear frog lion monkey rabbit tiger chicken".split(),
    "thing": "ball book car cup hat shoe block truck spoon apple cookie flower boat train".split(),
    "male": "boy brother king uncle son cowboy".split(),
    "size": "big little nice new funny pretty old".split(),
    "colour": "red blue green yellow brown black white".split(),
    "state": "happy sad hungry tired sleepy dirty wet cold silly sick".split(),
    "look": ["look at", "i like", "i want", "you found", "we need", "give me", "i see", "she has"],
    "near": "near behind under by".split(),
    "place": "tree trees chair chairs table tables house houses bed beds box boxes".split(),
    "person": "you i we mommy daddy she he they".split(),
    "asked": "you we mommy daddy she he they".split(),
    "saw": "saw found wanted liked chased fed".split(),
    "washed": "washed hurt scratched dressed dried covered scared".split(),
    "wash": "wash dress dry cover feed clean".split(),
    "tried": ["tried to", "wanted to", "had to", "forgot to"],
    "can": "can will should".split(),
    "verb": [{"plain": word.removesuffix("ing"), "ing": word} for word in _ING.split()],
    "found": "found wanted took brought liked got made carried".split(),
    "find": "find fix wear bring get carry use".split(),
    "fell": "fell slept came cried laughed smiled sneezed".split(),
    "did": "did will can should".split(),
    "then": "today yesterday".split(),
}
# For each subset: contexts a and b, the continuation that suits each, and the sentence's end.
TEMPLATES = {
    "determiner_near": ("{look} this", "{look} these", "{thing}", "{thing}s", "."),
    "determiner_far": (
        *("{look} this {size} {colour}", "{look} these {size} {colour}"),
        *("{thing}", "{thing}s", "."),
    ),
    "subject_near": ("the {size} {animal}", "the {size} {animal}s", "is", "are", "{state} ."),
    "subject_across_phrase": (
        *("the {animal} {near} the {place}", "the {animal}s {near} the {place}"),
        *("is", "are", "{state} ."),
    ),
    "subject_across_relative": (
        *("the {animal} that {person} {saw}", "the {animal}s that {person} {saw}"),
        *("is", "are", "{state} ."),
    ),
    "reflexive_near": (
        *("the {size} {male} {washed}", "the {size} {male}s {washed}"),
        *("himself", "themselves", "."),
    ),
    "reflexive_far": (
        *("the {size} {male} {tried} {wash}", "the {size} {male}s {tried} {wash}"),
        *("himself", "themselves", "."),
    ),
    "auxiliary_near": (
        "the {animal} is",
        "the {animal} {can}",
        "{verb[ing]}",
        "{verb[plain]}",
        ".",
    ),
    "auxiliary_far": (
        *("is the {size} {animal}", "{can} the {size} {animal}"),
        *("{verb[ing]}", "{verb[plain]}", "?"),
    ),
    "transitivity": ("the {animal} {found}", "the {animal} {fell}", "it", "again", "."),
    "filler_gap_near": ("what {did} {asked} {find}", "{did} {asked} {find}", "today", "it", "?"),
    "filler_gap_far": (
        *("what do you think the {animal} {found}", "do you think the {animal} {found}"),
        *("{then}", "it", "?"),
    ),
}


def crossed(a: str, b: str, suits_a: str, suits_b: str, end: str) -> dict[str, str]:
    """The four templates of a 2 by 2 design. Region 2 is the continuation."""
    return {
        "a_good": f"{a} | {suits_a} | {end}",
        "a_bad": f"{a} | {suits_b} | {end}",
        "b_good": f"{b} | {suits_b} | {end}",
        "b_bad": f"{b} | {suits_a} | {end}",
    }


@cache
def balanced_design() -> Design:
    design = {}
    for name, parts in TEMPLATES.items():
        items = items_of_rows(make_items(crossed(*parts), WORDS, ITEMS), name)
        design[name] = [replace(item, predictions=PREDICTIONS) for item in items]
    return design
