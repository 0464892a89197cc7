import numpy as np


def test_any_layer_or_head_on_request(babylm, run):
    babylm("evaluate", "attention", "--stage", 3, "--set", "layer=2")
    with np.load(next((run / "results/attention").iterdir())) as saved:
        np.testing.assert_allclose(saved["shown"], saved["weights"][1].mean(axis=0))
    assert "from 1 to 2" in babylm("evaluate", "attention", "--set", "head=3", status=2).err
