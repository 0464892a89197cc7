import torch
from helpers import tiny_model


def test_tokens_share_a_vector_for_each_ending_that_they_share(tokenizer):
    table = tiny_model(tokenizer, {"model.endings": 2}).model.encoder.tokens
    added = (table() - table.weight).detach()
    dogs, pigs, cats, dog = (added[tokenizer.word_id(w)] for w in ("dogs", "pigs", "cats", "dog"))
    torch.testing.assert_close(dogs, pigs)  # -s and -gs
    assert not torch.allclose(dogs, cats)
    assert not torch.allclose(dogs, dog)
    numbers = [set(table.endings[tokenizer.word_id(w)].tolist()) for w in ("dogs", "cats")]
    assert len(numbers[0] & numbers[1]) == 1
