import torch
import torch.nn.functional as F

from babylm.model import transformer


def inputs():
    rng = torch.Generator().manual_seed(0)
    q, k, v = (torch.randn(2, 3, 6, 4, generator=rng).requires_grad_() for _ in range(3))
    sentence = torch.tensor([[0, 0, 0, 1, 1, 1], [2, 2, 2, 2, 2, 3]])
    return q, k, v, (sentence[:, :, None] == sentence[:, None, :]).tril()


def test_the_weights_share_out_attention_among_what_may_be_seen():
    q, k, v, mask = inputs()
    _, weights = transformer.manual_attention(q, k, v, mask)
    assert weights.shape == (2, 3, 6, 6), "The weights must have the shape [B, H, L, L]."
    assert not (weights * ~mask[:, None]).any(), "A token that the mask hides must get no weight."
    assert torch.allclose(weights.sum(-1), torch.ones(1)), "Each row of weights must sum to 1."


def test_the_output_and_its_gradient_equal_torchs():
    q, k, v, mask = inputs()
    yours = transformer.manual_attention(q, k, v, mask)[0]
    torchs = F.scaled_dot_product_attention(q, k, v, mask[:, None])
    assert torch.allclose(yours, torchs, atol=1e-5), "Expected softmax(q k' / sqrt(E)) v."
    gradients = [
        torch.stack(torch.autograd.grad(y.square().sum(), (q, k, v))) for y in (yours, torchs)
    ]
    assert torch.allclose(*gradients, atol=1e-4), "The gradient must reach q, k and v."


def test_dropout_falls_on_the_weights():
    q, k, _, mask = inputs()
    v = torch.eye(6).expand(2, 3, 6, 6)  # The output is then the weights themselves.
    whole, dropped = (transformer.manual_attention(q, k, v, mask, rate)[0] for rate in (0.0, 0.5))
    kept = dropped != 0
    assert kept.sum() < (whole != 0).sum(), "At a rate of 0.5, some weights must be dropped."
    assert torch.allclose(dropped[kept], 2 * whole[kept]), "The weights that stay must be doubled."
