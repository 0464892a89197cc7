"""The built-in synthetic corpus: a toy grammar in which each construction starts at a known age.

Every construction is a choice between two kinds of sentence, such as singular and plural. In each
kind, a cue (`this`, `these`) calls for its own form (`dog`, `dogs`). The corpus has both right
sentences. The test pairs come in twos,

    this dog  /  *this dogs          these dogs  /  *these dog

so each form is right once and wrong once, and knowing how frequent words are scores exactly 50%.

In all but the last construction, the cue is next to the form, so counting trigrams is enough. In
the last, a phrase stands between them, and a trigram scores exactly 50% too.
"""

import random
from collections.abc import Callable, Collection
from functools import cache
from typing import NamedTuple

from babylm.data.transcript import Transcript

NAME = "synthetic"
TRANSCRIPTS_PER_AGE, UTTERANCES_PER_TRANSCRIPT = 20, 200
PAIRS_PER_CONSTRUCTION = 200


class Contrast(NamedTuple):
    frame: str  # with a slot for the cue, then a slot for the form
    cues: tuple[str, str]
    forms: tuple[str, str]

    def sentence(self, cue: int, form: int) -> str:
        return self.frame.format(self.cues[cue], self.forms[form])


def pick(rng: random.Random, words: str) -> str:
    choices = words.split()
    return choices[int(rng.random() * len(choices))]  # only random() is stable across Pythons


ANIMALS = "dog cat bird duck cow pig frog bear horse lion monkey rabbit"
THINGS = "ball cup book hat spoon block car shoe cookie"
QUALITIES = "big little good funny happy sad nice red"
OPENERS = "oh look well yes now see okay and so hey"


def demonstrative(rng: random.Random) -> Contrast:
    noun = pick(rng, f"{ANIMALS} {THINGS}")
    frame = f"{pick(rng, 'i we you')} {pick(rng, 'see like want have need')} {{}} {{}} ."
    return Contrast(frame, ("this", "these"), (noun, noun + "s"))


def subject_verb(rng: random.Random) -> Contrast:
    noun, verbs = pick(rng, ANIMALS), pick(rng, "is/are was/were").split("/")
    frame = f"the {{}} {{}} {pick(rng, QUALITIES)} ."
    return Contrast(frame, (noun, noun + "s"), (verbs[0], verbs[1]))


def verb_form(rng: random.Random) -> Contrast:
    verb = pick(rng, "eat sleep jump play walk sing drink read cry climb talk draw")
    frame = f"the {pick(rng, ANIMALS)} {{}} {{}} {pick(rng, 'here there today again')} ."
    return Contrast(frame, (pick(rng, "can will"), pick(rng, "is was")), (verb, verb + "ing"))


def reflexive(rng: random.Random) -> Contrast:
    she = pick(rng, "girl mommy queen sister lady aunt woman grandma")
    he = pick(rng, "boy daddy king brother prince uncle man grandpa")
    frame = f"{pick(rng, 'the your my')} {{}} {pick(rng, 'washed hurt dressed dried hid')} {{}} ."
    return Contrast(frame, (she, he), ("herself", "himself"))


def article(rng: random.Random) -> Contrast:
    consonant = pick(rng, "young new tiny huge green silly brown clean")
    vowel = pick(rng, "old orange angry ugly enormous extra odd awful")
    frame = f"{pick(rng, 'where here there')} is {{}} {{}} {pick(rng, f'{ANIMALS} {THINGS}')}"
    return Contrast(frame + (" ?" if "where" in frame else " ."), ("a", "an"), (consonant, vowel))


def transitivity(rng: random.Random) -> Contrast:
    with_object = pick(rng, "took found carried brought wanted grabbed made got")
    without = pick(rng, "smiled laughed slept sneezed fell yawned came sat")
    forms = (f"the {pick(rng, THINGS)}", pick(rng, "last_night right_away").replace("_", " "))
    return Contrast(f"the {pick(rng, ANIMALS)} {{}} {{}} .", (with_object, without), forms)


def agreement_across_a_phrase(rng: random.Random) -> Contrast:
    """`the dog near the cats has a ball`: the noun next to the verb is no guide to its number."""
    noun, other = pick(rng, ANIMALS), pick(rng, ANIMALS) + ("s" if rng.random() < 0.5 else "")
    frame = f"the {{}} {pick(rng, 'near behind under')} the {other} {{}} a {pick(rng, THINGS)} ."
    return Contrast(frame, (noun, noun + "s"), ("has", "have"))


NEW_IN_EACH_YEAR = [
    [demonstrative],
    [subject_verb],
    [verb_form],
    [reflexive],
    [article],
    [transitivity, agreement_across_a_phrase],
]
CONSTRUCTIONS: dict[str, Callable[[random.Random], Contrast]] = {
    f"age_{year}-{construction.__name__}": construction
    for year, new in enumerate(NEW_IN_EACH_YEAR, 1)
    for construction in new
}


def _draw(construction: str, rng: random.Random) -> Contrast:
    contrast = CONSTRUCTIONS[construction](rng)
    opener = pick(rng, OPENERS) + " " if rng.random() < 0.8 else ""
    return contrast._replace(frame=opener + contrast.frame)


@cache
def pairs() -> dict[str, list[tuple[str, str]]]:
    """(good, bad) for each construction. None of these sentences is in the corpus."""
    rng = random.Random(1)
    suite = {}
    for construction in CONSTRUCTIONS:
        found: dict[str, str] = {}
        while len(found) < PAIRS_PER_CONSTRUCTION:
            contrast = _draw(construction, rng)
            two = {contrast.sentence(k, k): contrast.sentence(k, 1 - k) for k in (0, 1)}
            if found.keys().isdisjoint(two):
                found |= two
        suite[construction] = list(found.items())
    return suite


def transcripts(constructions: Collection[str] = CONSTRUCTIONS) -> list[Transcript]:
    """A third of an age's utterances are of its new constructions, and the rest of all so far."""
    rng = random.Random(0)
    held_out = {good for paradigm in pairs().values() for good, _ in paradigm}
    corpus, known = [], ""
    for year in range(len(NEW_IN_EACH_YEAR)):
        new = [name for name in constructions if name.startswith(f"age_{year + 1}-")]
        known += " " + " ".join(new)
        for index in range(TRANSCRIPTS_PER_AGE):
            newest = new[index % len(new)]  # Where an age has two, its transcripts take turns.
            utterances: list[str] = []
            while len(utterances) < UTTERANCES_PER_TRANSCRIPT:
                construction = newest if rng.random() < 1 / 3 else pick(rng, known)
                kind = int(rng.random() < 0.5)
                sentence = _draw(construction, rng).sentence(kind, kind)
                if sentence not in held_out:
                    utterances.append(sentence)
            age = 12 * (year + index / TRANSCRIPTS_PER_AGE)
            corpus.append(Transcript(f"synthetic-{year}-{index}", utterances, age))
    return corpus
