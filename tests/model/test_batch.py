import numpy as np
import torch
import torch.nn.functional as F
from helpers import CPU, small_tokenizer, tiny_model

from babylm.data.masking import next_tokens
from babylm.model.batch import labelled_batch, make_batch


def test_utterances_share_rows_longest_first():
    ids = np.array([11, 12, 21, 22, 23, 24, 31, 32, 33])  # three utterances: 1x, 2x and 3x
    batch = make_batch(ids, np.array([2, 4, 3]), np.array([8, 0]), CPU, min_width=6)
    assert batch.ids.tolist() == [[21, 22, 23, 24, 11, 12], [31, 32, 33, 0, 0, 0]]
    assert batch.positions.tolist() == [[0, 1, 2, 3, 0, 1], [0, 1, 2, 0, 0, 0]]
    assert batch.mask[0, 4].tolist() == [False] * 4 + [True] * 2
    assert batch.ids[batch.keep].tolist() == [33, 11]


def test_each_token_sees_exactly_its_own_utterance():
    rng = np.random.default_rng(0)
    for causal in [False, True] * 25:
        lengths = rng.integers(1, rng.integers(2, 60), size=rng.integers(1, 12))
        ids = np.arange(lengths.sum())
        batch = make_batch(ids, lengths, ids, CPU, causal)
        assert batch.ids.size(1) == max(32, lengths.max())
        assert batch.ids[batch.keep].tolist() == ids.tolist()
        sees = torch.block_diag(*batch.mask)
        slots = batch.keep[0] * batch.ids.size(1) + batch.keep[1]
        own = torch.block_diag(*(torch.ones(n, n, dtype=torch.bool) for n in lengths))
        own = own.tril() if causal else own
        assert torch.equal(sees[slots][:, slots], own)
        assert sees[slots].sum() == own.sum()  # No token sees the padding.
        assert sees.any(dim=1).all()  # Padding that saw nothing would give NaN.


def test_a_labelled_batch_keeps_the_tokens_that_have_labels():
    tokenizer = small_tokenizer()
    batch, targets = labelled_batch(next_tokens(tokenizer.encode(["hi", "a cat"]), tokenizer), CPU)
    assert tokenizer.decode(batch.ids[batch.keep]) == "<s> hi<s> a cat"
    assert tokenizer.decode(targets) == "hi</s> a cat</s>"
    assert batch.causal and not batch.mask.triu(1).any()


def test_rounding_changes_neither_loss_nor_gradient():
    tokenizer = small_tokenizer()
    model = tiny_model(tokenizer).model
    examples = next_tokens(tokenizer.encode(["the dog is big .", "a big cat .", "hi"]), tokenizer)

    def loss_and_gradients(batch, targets):
        loss = F.cross_entropy(model(batch), targets, reduction="sum")
        return loss, torch.autograd.grad(loss, list(model.parameters()))

    plain, rounded = labelled_batch(examples, CPU), labelled_batch(examples, CPU, rounded=True)
    assert (len(plain[1]), len(rounded[1])) == (13, 16)
    torch.testing.assert_close(loss_and_gradients(*plain), loss_and_gradients(*rounded))
