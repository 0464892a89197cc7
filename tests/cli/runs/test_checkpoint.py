import torch


def test_every_checkpoint_loads_with_weights_only(unbroken):
    paths = list(unbroken.path.rglob("*.pt"))
    assert len(paths) == 7
    assert {torch.load(path, weights_only=True)["format_version"] for path in paths} == {2}
