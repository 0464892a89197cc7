from helpers import small_tokenizer

from babylm.evaluation import scoring


def test_each_token_is_masked_in_turn():
    t = small_tokenizer()
    ids = [t.bos, 10, 11, 10, t.eos]
    questions = scoring.pll(ids, t)
    found = sorted((list(q.places), list(q.shown), list(q.answers), q.causal) for q in questions)
    expected = [
        ([1], [t.bos, t.mask, 11, 10, t.eos], [10], False),
        ([2], [t.bos, 10, t.mask, 10, t.eos], [11], False),
        ([3], [t.bos, 10, 11, t.mask, t.eos], [10], False),
    ]
    assert found == expected, f"Expected these (places, shown, answers, causal): {expected}"
    assert ids == [t.bos, 10, 11, 10, t.eos], "Leave the caller's ids as they were."


def test_an_empty_sentence_has_no_questions():
    t = small_tokenizer()
    assert not scoring.pll([t.bos, t.eos], t), "<s> and </s> are never asked for."
