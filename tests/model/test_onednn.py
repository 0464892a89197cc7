import pytest
import torch

from babylm.model import onednn


@pytest.mark.skipif(not onednn.available(), reason="this processor has no AVX-512")
@pytest.mark.parametrize("rows", [3, 128, 301])
def test_it_equals_the_plain_linear_layer(rows):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(24, 40), torch.randn(rows, 24)
    with torch.no_grad(), onednn.OneDnnLinear():
        quick = layer(x)
    torch.testing.assert_close(quick, layer(x))
