import pytest
import torch
import torch.nn.functional as F

from babylm.model.dropout import bit_dropout


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_bit_dropout_has_the_distribution_of_the_plain_one(rate):
    torch.manual_seed(0)
    x = torch.ones(100_001, 4)
    quick, plain = bit_dropout(x, rate), F.dropout(x, rate)
    torch.testing.assert_close(quick.unique(), plain.unique())
    dropped = (quick == 0).float()  # a column for each of the four draws from one integer
    assert dropped.mean(dim=0).tolist() == pytest.approx([rate] * 4, abs=0.005)
    assert (dropped.T.corrcoef() - torch.eye(4)).abs().max() < 0.015
