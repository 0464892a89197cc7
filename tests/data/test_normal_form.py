import random

import numpy as np
import pytest

from babylm.data.normal_form import count_words, normal_form
from babylm.data.speech import SpeechBuilder
from babylm.data.transcript import Transcript

PIECES = [
    *"ab 1'’-.,?\"\t\u00a0\u00ad\u0301É猫Σ",
    "n't",
    "'s",
    " ",
    "--",
    "…",
    "<mask>",
    "re",
    "l'",
    "qu",
    "·",
    "？",
]


def random_texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PIECES, k=rng.randrange(12))) for _ in range(count)]


@pytest.mark.parametrize(
    ("text", "normal"),
    [
        ("Who hid the spoon?", "who hid the spoon ?"),
        ("  That’s   Teddy’s  hat! ", "that's teddy's hat !"),
        ("he does n't , and she 's out", "he doesn't , and she's out"),
        ("“Stop,” I said.", '" stop , " i said .'),
        ("a merry-go-round costs $1,200.50.", "a merry-go-round costs $ 1,200.50 ."),
        ("the cats' dish", "the cats ' dish"),
        ("Cre\u0300me\tbru\u0302le\u0301e", "crème brûlée"),
        ("L’ oiseau qu' il voit？", "l'oiseau qu'il voit ?"),
        ("the letter 's' is", "the letter ' s ' is"),
        ("wait—no…", "wait -- no ..."),
    ],
)
def test_examples(text, normal):
    assert normal_form(text) == normal


def test_a_normal_text_stays_as_it_is():
    for text in map(normal_form, random_texts(5000)):
        assert normal_form(text) == text
        assert text == " ".join(text.split())


def test_words_exclude_punctuation():
    assert count_words("it's a yo-yo , 2 of them ... !") == 6


def test_a_corpus_is_gathered_in_the_normal_form():
    texts, builder = random_texts(5000), SpeechBuilder(normal_form)
    builder.add(Transcript("a", texts))
    gathered = builder.finish({}, []).texts(np.arange(len(texts)))
    assert list(gathered) == list(map(normal_form, texts))
