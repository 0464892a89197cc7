"""Every recipe and every task, on the second of two make-believe GPUs."""

import numpy as np
import pytest
import torch
from helpers import HEAD, SAMPLES, TINY, effective, settings, write
from stand_in_gpu import stand_in_gpus

from babylm.cli import train
from babylm.evaluation.tasks import TASKS
from babylm.hardware import choose_device, own_random_state
from babylm.lab import tasks  # noqa: F401 (it adds the lab's tasks)
from babylm.messages import UserError
from babylm.model.dropout import dropout
from babylm.recipes import RECIPES

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="test_cuda.py has a real GPU")
GPU = torch.device("cuda:1")
SMALL = {
    key: value for key, value in (TINY | HEAD).items() if key.startswith(("model.", "word_order."))
}
SMALL |= {"data.train_tokens": None, "training.quick_pairs": 0, "training.validation_limit": 5}

FLAGS = {
    "recording": ["--data", SAMPLES / "recording.csv", "--set", "child=Nora"],
    "zorro": ["--data", SAMPLES / "pairs.csv"],
    "blimp": ["--data", SAMPLES / "pairs.csv"],
    "contrasts": ["--data", "balanced"],
    "acquisition": ["--data", SAMPLES / "wordbank.csv", "--set", "min_uses=1"],
    "score": ["--set", "text=the dog ."],
    "fill": ["--set", "text=the <mask> ."],
    "glue": ["--data", SAMPLES / "glue", "--set", "tasks=sst2", "--set", "epochs=1"],
}


@pytest.fixture(scope="module")
def hybrid(corpus, tmp_path_factory):
    """A run with every head and objective, on a corpus in which the child speaks too."""
    home = tmp_path_factory.mktemp("hybrid")
    lines = corpus.read_text().splitlines()
    rows = [f"{line},{role}" for line in lines[1:] for role in ("Mother", "Target_Child")]
    speech = write(home / "speech.csv", "\n".join([f"{lines[0]},role", *rows]))
    changes = TINY | HEAD | {"next_token.share": 0.5, "word_order.enabled": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BABYLM_DATA", str(home))
        patch.setattr(train, "_write_report", lambda run: None)
        train.train(
            "age-ordered", corpus=speech, run_dir=home / "run", settings=changes, device="cpu"
        )
    return home / "run"


@pytest.fixture(autouse=True)
def gpus():
    with stand_in_gpus():
        yield


def test_the_stand_in_enforces_cudas_rules():
    x = torch.ones(3, device=GPU)
    assert (2 * x).device == GPU and x.cpu().numpy().tolist() == [1, 1, 1]
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3)
    with pytest.raises(RuntimeError, match="same device"):
        x + torch.ones(3).to("cuda:0")
    with pytest.raises(TypeError, match="numpy"):
        np.asarray(x)
    with pytest.raises(RuntimeError, match="generator"):
        x.normal_(generator=torch.Generator())


def test_dropout_follows_the_seed_on_a_gpu_that_is_not_the_first():
    def dropped(seed):
        with own_random_state(GPU, seed):
            return dropout(torch.ones(64, device=GPU), 0.5, training=True).tolist()

    assert dropped(1) == dropped(1) != dropped(2)


def test_a_gpu_that_torch_has_no_kernels_for(monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 0))
    assert choose_device().type == "cpu" and "older CUDA" in capsys.readouterr().err
    with pytest.raises(UserError, match=r"older CUDA.*--device cpu"):
        choose_device("cuda")


@pytest.mark.parametrize(
    ("card", "built", "runs"),
    [((12, 0), "sm_90", False), ((12, 0), "compute_90", True), ((8, 9), "sm_86", True)],
)
def test_a_gpu_that_is_newer_than_the_build(monkeypatch, card, built, runs):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_70", built])
    assert (choose_device().type == "cuda") == runs


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        *((name, {}) for name in RECIPES),
        ("quick", {"training.precision": "float16"}),
        ("lab", {"model.kind": "lstm", "next_token.share": 0.5}),
    ],
)
def test_a_recipe_trains_and_resumes(babylm, corpus, recipe, changes):
    flags = ["--recipe", recipe, "--corpus", corpus, "--device", GPU, "--max-steps", 1]
    flags += settings(effective(recipe, SMALL, {"data.tokenizer": "train"} | changes))
    assert "stand-in GPU" in babylm("train", *flags).err
    assert "at step 2" in "".join(
        vars(babylm("train", *flags, "--resume"))[k] for k in ("out", "err")
    )


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_a_task_gives_the_cpus_rows(babylm, hybrid, task):
    command = ["evaluate", task, "--run-dir", hybrid, *FLAGS.get(task, [])]
    command += ["--stage", 3, "--limit", 4, "--again", "--json"]
    on_gpu, on_cpu = (babylm(*command, "--device", device).json() for device in (GPU, "cpu"))
    assert len(on_gpu) == len(on_cpu) > 0
    if task != "glue":  # Fine-tuning has dropout, which each device draws in its own way.
        values = [[row.get("value") or 0 for row in rows] for rows in (on_gpu, on_cpu)]
        assert values[0] == pytest.approx(values[1], rel=1e-3, abs=1e-4)
