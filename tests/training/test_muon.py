import pytest
import torch

from babylm.training.muon import Muon, orthogonalise


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_keeps_the_directions_and_evens_their_sizes(shape):
    torch.manual_seed(0)
    update = torch.randn(shape)
    u, _, vt = torch.linalg.svd(update, full_matrices=False)
    sizes = u.T @ orthogonalise(update) @ vt.T
    torch.testing.assert_close(sizes, sizes.diag().diag(), atol=1e-4, rtol=0)
    assert 0.65 < sizes.diag().min() <= sizes.diag().max() < 1.2


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="this torch has no Muon")
def test_muon_equals_pytorchs():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(24, 8)) for _ in range(2))
    optimizers = [
        Muon([ours], 0.01, 0.5, torch.float32),
        torch.optim.Muon([theirs], 0.01, 0.5, adjust_lr_fn="match_rms_adamw"),
    ]
    for gradient in torch.randn(3, 24, 8):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        for optimizer in optimizers:
            optimizer.step()
    torch.testing.assert_close(ours, theirs, atol=5e-4, rtol=0)  # theirs is in bfloat16


def test_a_stack_of_matrices_is_orthogonalised_as_each_is():
    stack = (
        torch.randn(3, 40, 8, generator=torch.Generator().manual_seed(0))
        * torch.tensor([1, 9, 0.1])[:, None, None]
    )
    torch.testing.assert_close(orthogonalise(stack), torch.stack(list(map(orthogonalise, stack))))
