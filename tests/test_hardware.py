import os
import subprocess
import sys

import pytest
import torch
from helpers import ROOT

from babylm.hardware import choose_device, choose_precision
from babylm.messages import UserError


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "float16"), ((8, 0), "bfloat16")])
def test_a_gpu_gets_bfloat16_from_capability_8(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert choose_precision(torch.device("cuda")) == precision


@pytest.mark.parametrize(("native", "precision"), [(False, "float32"), (True, "bfloat16")])
def test_a_cpu_gets_bfloat16_only_where_it_is_native(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert choose_precision(torch.device("cpu")) == precision


def test_a_missing_device_lists_those_present():
    with pytest.raises(UserError, match="Use --device cpu"):
        choose_device("cuda:99")


def test_a_mac_gets_the_cpu_unless_it_asks(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert choose_device().type == "cpu"
    assert choose_device("mps").type == "mps" and "every shape" in capsys.readouterr().err


def test_a_torch_without_the_private_check_gets_float32(monkeypatch):
    monkeypatch.delattr(torch.cpu, "_is_avx512_bf16_supported")
    assert choose_precision(torch.device("cpu")) == "float32"


@pytest.mark.skipif(sys.platform != "linux", reason="Only on Linux does torch use GNU's OpenMP.")
@pytest.mark.parametrize(("own", "spins"), [({}, 3000), ({"GOMP_SPINCOUNT": "7"}, 7)])
def test_the_spin_count_is_set_before_torch_reads_it(own, spins):
    env = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    env |= own | {"OMP_DISPLAY_ENV": "VERBOSE"}  # OpenMP then prints its settings.
    command = [sys.executable, ROOT / "train.py", "--dry-run"]
    printed = subprocess.run(command, env=env, capture_output=True, text=True).stderr
    assert f"GOMP_SPINCOUNT = '{spins}'" in printed
