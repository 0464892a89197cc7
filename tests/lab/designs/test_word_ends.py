import numpy as np
import pytest
from helpers import tiny_model, values_of

import babylm
from babylm.data.stems import learn_stems
from babylm.evaluation.learner import Scorer
from babylm.lab.ngrams import NGram

SENTENCES = {
    "this_one": "we see this | dog | .",
    "this_many": "we see this | dogs | .",
    "these_one": "we see these | dog | .",
    "these_many": "we see these | dogs | .",
}
ROWS = [{"item": 1, "condition": name, "sentence": text} for name, text in SENTENCES.items()]
AGREES = "this_one[2] < this_many[2] and these_many[2] < these_one[2]"
HEARD = ["we see this dog .", "we see these dogs ."] * 9
COMMON = dict.fromkeys([*(f"{n}x" for n in range(200)), "we", "see", "this", "these", "."], 99)
STEMS = learn_stems(COMMON | {"dog": 9, "dogs": 9}, 300)


def learner_of(kind):
    trained = tiny_model(STEMS, {"next_token.share": 1})
    trigram = NGram(3, STEMS.encode(HEARD), STEMS)
    trigram.trained = trained
    return trigram if kind == "trigram" else Scorer(trained, "causal")


def test_a_plural_can_beat_the_singular_that_it_starts_with():
    assert [STEMS.tokens[token] for token in STEMS.encode(["dogs"])[0]][1:] == ["s"]
    found = values_of(babylm.evaluate(learner_of("trigram"), "contrasts", ROWS, predict=AGREES))
    assert found["all", "accuracy"] == 1


@pytest.mark.parametrize("kind", ["trigram", "model"])
def test_the_cost_of_having_no_ending_moves_back_from_the_next_region(kind):
    learner = learner_of(kind)

    def regions(predict):
        items = babylm.evaluate(learner, "contrasts", ROWS, predict=predict, items=True)
        return np.array([item["surprisal"] for item in items if item["condition"] == "these_one"])

    start = [STEMS.bos, *STEMS.encode(["we see these dog"])[0]]
    p = np.exp(learner.next_logits(np.array([start]))[0])
    no_word = [STEMS.vocabulary["s"], STEMS.mask, STEMS.pad, STEMS.unk, STEMS.bos]
    cost = -np.log(1 - p[no_word].sum() / p.sum())
    moved = regions(AGREES) - regions("this_one < this_many")
    assert cost > 1e-3 and moved == pytest.approx([0, cost, -cost], abs=1e-5)
