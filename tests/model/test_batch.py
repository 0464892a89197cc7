import numpy as np
import torch
import torch.nn.functional as F
from helpers import CPU, tiny_model

from babylm.data.masking import next_tokens
from babylm.model.batch import labelled_batch, make_batch, round_sizes


def test_each_token_sees_exactly_its_own_sentence():
    rng = np.random.default_rng(0)
    for _ in range(50):
        lengths = rng.integers(1, rng.integers(2, 60), size=rng.integers(1, 12))
        ids = np.arange(lengths.sum())
        batch = make_batch(ids, lengths, ids, CPU)
        assert batch.token_of_slot[batch.slot_of_token].tolist() == ids.tolist()
        assert batch.positions.tolist() == [place for n in lengths for place in range(n)]
        sees = torch.block_diag(*(row for grid in batch.grids for row in grid))
        own = torch.block_diag(*(torch.ones(n, n, dtype=torch.bool) for n in lengths))
        assert torch.equal(sees[batch.slot_of_token][:, batch.slot_of_token], own)
        assert sees[batch.slot_of_token].sum() == own.sum()  # and no spare slot
        assert sees.any(dim=1).all()  # a slot that saw nothing would give NaN


def loss_and_gradients(model, batch, targets):
    loss = F.cross_entropy(model(batch), targets, reduction="sum")
    return loss, torch.autograd.grad(loss, list(model.parameters()))


def test_rounding_the_sizes_changes_neither_loss_nor_gradient(tokenizer):
    model = tiny_model(tokenizer).model
    examples = next_tokens(
        tokenizer.encode(["the dog is big .", "a big cat .", "a cat"]), tokenizer
    )
    plain, rounded = labelled_batch(examples, CPU), labelled_batch(examples, CPU, True)
    assert len(rounded[0].ids) > len(plain[0].ids) and len(rounded[1]) > len(plain[1])
    torch.testing.assert_close(*(loss_and_gradients(model, *both) for both in (plain, rounded)))


def test_mps_gets_few_sizes():
    sizes = {len(round_sizes(*[np.zeros(n, int)] * 4, sizes=8)[0]) for n in range(1500, 3000)}
    assert sizes == {1536, 1792, 2048, 2560, 3072}
