from collections import Counter

import numpy as np
import pytest
from helpers import decoded, small_tokenizer

from babylm.config import Config, DataConfig
from babylm.data.stages import (
    ORDERS,
    TEST,
    TRAIN,
    VALIDATION,
    Order,
    Utterances,
    hold_out,
    split_by_age,
    stage_of_age,
)
from babylm.messages import UserError
from babylm.settings import override

SPEECH = [  # stage, part, text
    (1, TRAIN, "hi"),
    (1, TRAIN, "the dog is big ."),
    (1, VALIDATION, "look"),
    (2, TRAIN, "we see these big cats ."),
    (2, TRAIN, "a cow"),
    (2, TRAIN, "two small pigs"),
    (2, VALIDATION, "the ball"),
]


def make(changes=None, speech=SPEECH):
    stage, part, texts = zip(*speech, strict=True)
    table = Utterances(small_tokenizer().encode(texts), *map(np.array, (stage, stage, part)))
    config = override(Config(), {"training.batch_size": 1, "training.passes": 1} | (changes or {}))
    return split_by_age(table, small_tokenizer(), config), config


def heard(stage, config):
    return [text for step in range(stage.steps) for text in decoded(stage.batch(step, config))]


def test_a_stage_includes_its_lower_edge_and_not_its_upper_one():
    months = np.array([0, 11.9, 12, 71.9, 72])
    assert stage_of_age(months, DataConfig()).tolist() == [1, 1, 2, 6, 7]


def test_whole_transcripts_are_held_out_in_each_stages_own_share():
    transcript, stage = np.repeat(np.arange(40), 3), np.repeat([1, 2], 60)
    part = hold_out(transcript, stage, DataConfig(train_fractions=(0.8, 0.6), test_fraction=0.1))
    by_transcript = part.reshape(40, 3)
    assert (by_transcript == by_transcript[:, :1]).all()
    assert Counter(by_transcript[:20, 0]) == {TRAIN: 16, VALIDATION: 2, TEST: 2}
    assert Counter(by_transcript[20:, 0]) == {TRAIN: 12, VALIDATION: 6, TEST: 2}
    assert sorted(part[:60]) != part[:60].tolist()  # They are not simply the last ones.


def test_a_lone_transcript_gives_up_its_last_utterances():
    part = hold_out(np.zeros(20, int), np.ones(20, int), DataConfig())
    assert part.tolist() == [TRAIN] * 18 + [VALIDATION] * 2


@pytest.mark.parametrize(
    ("order", "first_stage"),
    [
        ("age", {"hi", "the dog is big ."}),
        ("reversed", {"two small pigs", "a cow"}),
        ("short-first", {"hi", "a cow"}),
    ],
)
def test_a_curriculum_moves_the_training_text_and_nothing_else(order, first_stage):
    (first, second), config = make({"data.order": order})
    assert set(heard(first, config)) == first_stage
    assert decoded(first.validation.sequences) == ["look"]
    assert decoded(second.validation.sequences) == ["the ball"]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("batch_tokens", [None, 5])
def test_every_curriculum_hears_each_utterance_once_an_epoch_in_the_same_steps(order, batch_tokens):
    changes = {"training.passes": 3, "training.batch_tokens": batch_tokens}
    stages, config = make(changes | {"data.order": order})
    counts = Counter(text for stage in stages for text in heard(stage, config))
    assert counts == {text: 3 for _, part, text in SPEECH if part == TRAIN}
    assert [(s.steps_before, s.steps, s.run_steps) for s in stages] == [(0, 6, 15), (6, 9, 15)]


def test_a_shuffle_depends_on_the_seed():
    runs = (make({"data.order": "shuffled", "seed": seed}) for seed in range(8))
    assert len({frozenset(heard(stages[0], config)) for stages, config in runs}) > 3


def test_each_epoch_has_a_new_order_unless_the_curriculum_fixes_it():
    def epochs(order):
        (_, stage), config = make({"data.order": order, "training.passes": 10})
        texts = heard(stage, config)
        return {tuple(texts[start : start + 3]) for start in range(0, 30, 3)}

    assert len(epochs("age")) > 3
    assert epochs("in-sequence") == {("we see these big cats .", "a cow", "two small pigs")}


def test_a_curriculum_may_not_lose_an_utterance(monkeypatch):
    monkeypatch.setitem(ORDERS, "some", lambda *given: Order(np.array([0, 0, 1, 2, 3])))
    with pytest.raises(UserError, match="exactly once"):
        make({"data.order": "some"})


def test_chunks_fill_the_model_and_end_between_words():
    book = [(1, TRAIN, "the dog is big ."), (1, TRAIN, "a dogz"), (1, TRAIN, "hi " * 8)]
    changes = {"data.chunks": True, "model.max_tokens": 9}
    [stage], _ = make(changes, [*book, (1, VALIDATION, "look")])
    chunks = ["the dog is big . a", "dogz hi hi hi hi hi", "hi hi hi"]  # `dogz` is two tokens.
    assert decoded(stage.train.sequences) == chunks
    assert decoded(stage.train.utterances) == ["the dog is big .", "a dogz"]
    assert decoded(stage.validation.sequences) == ["look"]


def test_the_order_within_an_epoch_depends_on_the_seed():
    runs = (make({"seed": seed}) for seed in range(8))
    assert len({tuple(heard(stages[1], config)) for stages, config in runs}) > 2
