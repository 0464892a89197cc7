"""A word's surprisal includes the cost of ending there, in every task that gives one."""

import numpy as np
import pytest
from helpers import stems_tokenizer, tiny_model, values_of

import babylm
from babylm.cli.api import LanguageModel
from babylm.evaluation.learner import Scorer
from babylm.evaluation.texts import score_texts
from babylm.lab.acquisition import WordFinder, mean_surprisals
from babylm.lab.ngrams import NGram

SENTENCES = {
    "this_one": "we see this | dog | .",
    "these_one": "we see these | dog | .",
    "this_many": "we see this | dogs | .",
    "these_many": "we see these | dogs | .",
}
ROWS = [{"item": 1, "condition": name, "sentence": text} for name, text in SENTENCES.items()]
HEARD = ["we see this dog .", "we see these dogs ."] * 9
STEMS = stems_tokenizer(HEARD)


def learner_of(kind):
    trained = tiny_model(STEMS, {"next_token.share": 1})
    trigram = NGram(3, STEMS.encode(HEARD), STEMS)
    trigram.trained = trained
    return trigram if kind == "trigram" else Scorer(trained, "causal")


def by_hand(learner, before, word):
    """Pimentel and Meister's formula, from the logits after each prefix."""
    ids = [STEMS.bos, *STEMS.encode([f"{before} {word}"])[0]]
    start = 1 + len(STEMS.encode([before])[0])
    ends = [n for token, n in STEMS.vocabulary.items() if token[0] == "Ġ" or token == "</s>"]

    def p(length):
        odds = np.exp(learner.next_logits(np.array([ids[:length]]))[0].astype(float))
        return odds / odds.sum()

    tokens = np.prod([p(place)[ids[place]] for place in range(start, len(ids))])
    return -np.log(tokens * p(len(ids))[ends].sum() / (p(start)[ends].sum() if before else 1))


@pytest.mark.parametrize("kind", ["trigram", "model"])
@pytest.mark.parametrize("text", ["we see these dog .", "these zebras see dogs", "dogs"])
def test_each_word_equals_the_formula_and_the_total_is_unchanged(kind, text):
    learner, words = learner_of(kind), text.split()
    [row] = score_texts(learner, [text])
    expected = [by_hand(learner, " ".join(words[:n]), word) for n, word in enumerate(words)]
    assert [word["surprisal"] for word in row["words"][:-1]] == pytest.approx(expected, abs=1e-4)
    assert row["surprisal"] == pytest.approx(learner.surprisal([text])[0], abs=1e-4)


def test_a_plural_can_beat_the_singular_that_it_starts_with():
    assert STEMS.encode(["dogs"])[0][:-1].tolist() == STEMS.encode(["dog"])[0].tolist()
    one, many = score_texts(learner_of("trigram"), ["we see these dog .", "we see these dogs ."])
    assert many["words"][3]["surprisal"] < one["words"][3]["surprisal"] - 1


@pytest.mark.parametrize("kind", ["trigram", "model"])
def test_a_region_does_not_depend_on_which_other_conditions_there_are(kind):
    learner, predict = learner_of(kind), "this_one[2] < these_one[2]"
    expected = by_hand(learner, "we see these", "dog") - by_hand(learner, "we see this", "dog")
    for rows in (ROWS[:2], ROWS):
        found = values_of(babylm.evaluate(learner, "contrasts", rows, predict=predict))
        assert found["all", "effect"] == pytest.approx(expected, abs=1e-4)
    assert kind == "model" or expected > 1


def test_ablate_patch_and_acquisition_use_the_same_surprisal():
    learner, predict = learner_of("model"), "this_one[2] < these_one[2]"
    model, these = LanguageModel(**vars(learner.trained)), by_hand(learner, "we see these", "dog")
    for task in ("ablate", "patch"):
        effect = values_of(model.evaluate(task, ROWS[:2], predict=predict))["all", "effect"]
        assert effect == pytest.approx(these - by_hand(learner, "we see this", "dog"), abs=1e-4)
    finder = WordFinder(STEMS.encode(["we see these dog .", "we see these dogs ."]), STEMS)
    assert mean_surprisals(model, [finder.uses(finder.find(["dog"]))]) == pytest.approx([these])
