import numpy as np
import pytest
from helpers import CPU, tiny_model

from babylm.evaluation.scoring import SCORINGS, text_surprisals
from babylm.model.batch import make_batch

TEXTS = ["the zigzag dog .", "hi", "the zigzag dog .", "the zigzag cat .", "look " * 40]


def plain_score(trained, text, scoring):
    """One forward pass for each token, with no batching and no tricks."""
    tokenizer = trained.tokenizer
    words = [tokenizer.encode([word])[0].tolist() for word in text.split()]
    ids = np.array([tokenizer.bos, *(token for word in words for token in word), tokenizer.eos])
    word_of = [-1, *(index for index, word in enumerate(words) for _ in word), -2]
    total = 0.0
    for place in range(len(ids)) if scoring == "holistic" else range(1, len(ids) - 1):
        shown = ids.copy()
        if scoring != "holistic":
            shown[place] = tokenizer.mask
        if scoring == "pll-word":
            shown[[p for p in range(place, len(ids)) if word_of[p] == word_of[place]]] = (
                tokenizer.mask
            )
        batch = make_batch(shown, np.array([len(ids)]), np.arange(len(ids)), CPU)
        total -= trained.model.word_logits(batch).log_softmax(dim=-1)[place, ids[place]].item()
    return total


@pytest.mark.parametrize("scoring", SCORINGS)
def test_batched_scores_equal_the_plain_definition(tokenizer, scoring):
    trained = tiny_model(tokenizer)
    assert tokenizer.word_id("zigzag") is None  # so pll-word differs from pll
    expected = [plain_score(trained, text, scoring) for text in TEXTS]
    assert text_surprisals(trained, TEXTS, scoring) == pytest.approx(expected, abs=1e-4)


def test_scoring_turns_dropout_off_and_back_on(tokenizer):
    trained = tiny_model(tokenizer)
    expected = text_surprisals(trained, TEXTS, "pll")
    trained.model.train()
    assert text_surprisals(trained, TEXTS, "pll").tolist() == expected.tolist()
    assert trained.model.training


def test_a_text_over_the_limit_is_not_cut(tokenizer):
    scores = text_surprisals(tiny_model(tokenizer), ["dog " * 126, "dog " * 127], "holistic")
    assert np.isnan(scores).tolist() == [False, True]
