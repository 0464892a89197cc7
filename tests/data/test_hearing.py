"""What a student asks for is what the model hears."""

from collections import Counter
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import tiny_config, write

from babylm.data.doses import words_heard
from babylm.data.normal_form import count_words
from babylm.data.sequences import Sequences
from babylm.data.tokens import join, texts_of
from babylm.data.transforms import TRANSFORMS, transform_items
from babylm.training.start import start_new

WUGS = ["look these wugs are here .", "wugs !", "i see these wugs ."]


@pytest.fixture
def wugs(tmp_path):
    return write(tmp_path / "wugs.txt", "\ufeff" + "\r\n\r\n".join(WUGS))


def start_of(corpus, changes):
    state, text = start_new(tiny_config({"data.corpus": corpus} | changes))
    words = {s.number: words_heard(s, state.config, state.tokenizer) for s in text.stages}
    return SimpleNamespace(checkpoint=state, stages=text.stages, about=text.about, words=words)


def batches_of(start):
    config, texts = start.checkpoint.config, partial(texts_of, start.checkpoint.tokenizer)
    return {s.number: [texts(s.batch(n, config)) for n in range(s.steps)] for s in start.stages}


def training_text(start):
    texts = partial(texts_of, start.checkpoint.tokenizer)
    return Counter(text for stage in start.stages for text in texts(stage.train.sequences))


@pytest.mark.parametrize("more", [{}, {"training.batch_tokens": 70, "data.distinct": True}])
@pytest.mark.slow
def test_two_doses_differ_only_in_what_was_swapped_in(corpus, wugs, more):
    none, some = (
        start_of(corpus, more | {"data.add": wugs, "data.add_count": n, "data.add_stage": 2})
        for n in (0, 20)
    )
    assert none.checkpoint.tokenizer.json == some.checkpoint.tokenizer.json
    for a, b in zip(none.stages, some.stages, strict=True):
        assert a.validation.sequences.flat().tolist() == b.validation.sequences.flat().tolist()
    before, after = batches_of(none), batches_of(some)
    assert (before[1], before[3]) == (after[1], after[3])
    steps = list(zip(before[2], after[2], strict=True))
    swapped = [[new for old, new in zip(*two, strict=True) if old != new] for two in steps]
    assert Counter(text for own in swapped for text in own) == dict(
        zip(WUGS, (7, 7, 6), strict=True)
    )
    assert max(map(len, swapped)) <= 20 / len(steps) + 1.5


@pytest.mark.slow
def test_budgets_are_exact_and_nested():
    smaller = Counter()
    for budget in (1000, 2503, 7777, 20_001):
        text = training_text(
            start_of("synthetic", {"data.train_words": budget, "data.distinct": 1})
        )
        assert sum(count_words(line) * times for line, times in text.items()) == budget
        assert not smaller - text
        smaller = text


@pytest.mark.parametrize(
    ("name", "moved"),
    [("reverse", "e d c b a"), ("window-3", "c a b e d"), ("even-odd", "a c e b d")],
)
def test_a_transform_moves_words_and_leaves_the_final_mark(name, moved):
    assert " ".join(transform_items(name, [*"abcde?"], None)) == f"{moved} ?"


@pytest.mark.parametrize("name", [name for name in TRANSFORMS if name != "no-spaces"])
@pytest.mark.slow
def test_every_language_has_the_same_utterances_and_steps(corpus, name):
    changes = {"data.remove": "^look", "data.distinct": True}
    real, moved = (
        batches_of(start_of(corpus, changes | m)) for m in ({}, {"data.transform": name})
    )

    def bags(stages):
        return [[sorted(text.split()) for text in batch] for n in stages for batch in stages[n]]

    assert real != moved and bags(real) == bags(moved)


def test_only_the_fresh_shuffle_treats_two_utterances_differently():
    rng = np.random.default_rng(0)
    for name in TRANSFORMS:
        orders = {tuple(transform_items(name, [*"abcdefg"], rng)) for _ in range(5)}
        assert (len(orders) > 1) == (name == "shuffle")


def test_sequences_of_different_arrays_are_joined():
    joined = join([Sequences.from_lists([[1, 2], [3]]), Sequences.from_lists([[7, 8, 9]])])
    assert [joined[n].tolist() for n in range(3)] == [[1, 2], [3], [7, 8, 9]]


# Known answers, on the demo's first four years as one stage.
DEMO = {"data.age_edges": "0,4", "training.passes": 3, "training.quick_pairs": 0}
DEMO |= {"training.validation_limit": 10, "next_token.share": 1}
