import numpy as np
import torch
from helpers import CPU

from babylm.model.batch import make_batch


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
