"""What many tests share: a model and a corpus small enough to train in a second."""

import os
import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
import pytest
import torch

from babylm.checks import without_effect
from babylm.config import Config
from babylm.data.sequences import enclose
from babylm.data.stages import TRAIN, Utterances, split_by_age
from babylm.data.stems import stem_splitter
from babylm.data.tokenizer import train_tokenizer
from babylm.hardware import Hardware
from babylm.model.batch import make_batch
from babylm.model.transformer import Model
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.trained import Trained
from babylm.settings import override
from babylm.training import loop
from babylm.training.optimizer import Optimizer
from babylm.training.registry import make_objectives
from babylm.training.start import start_new

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "data" / "samples"
CASES = ROOT / "tests" / "data" / "cases"
REAL_DATA = Path(os.environ.get("BABYLM_DATA") or ROOT / "data").absolute()
CPU = torch.device("cpu")
TINY = {
    "data.tokenizer": "train",
    "model.layers": 2,
    "model.width": 16,
    "model.heads": 2,
    "model.feed_forward": 32,
    "training.batch_size": 16,
    "training.passes": 2,
    "training.learning_rate": 0.01,
    "training.warmup": 0.2,
    "training.precision": "float32",
    "training.quick_pairs": 0,
    "training.log_every": 3,
    "training.snapshots": 4,
}
MODERN = {
    "model.norm": "pre",
    "model.positions": "rotary",
    "model.activation": "swiglu",
    "model.endings": 2,
}


HEAD = {"word_order.layer": 1, "word_order.head_width": 8}  # for a model with the order head


def tiny_config(changes=None):
    return override(Config(), TINY | HEAD | (changes or {}))


def tiny_model(tokenizer, changes=None):
    """Untrained, but with weights large enough that every input matters."""
    config = tiny_config({"model.init_std": 0.3} | (changes or {}))
    return Trained(Model(config, tokenizer).eval(), tokenizer, config)


def stirred(model):
    """With every bias and norm away from its first value, so that none can be dropped unseen."""
    rng = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        if parameter.ndim == 1:
            parameter.data += 0.3 * torch.randn(parameter.shape, generator=rng)
    return model


def values_of(rows):
    return {(row["subset"], row["metric"]): row["value"] for row in rows}


def settings(changes):
    return [part for key, value in changes.items() for part in ("--set", f"{key}={value}")]


def effective(recipe, usual, changes):
    """`changes`, with those of the `usual` settings that would have an effect beside them."""
    unread = without_effect(override(get_recipe(recipe), usual | changes))
    return {key: value for key, value in usual.items() if key not in unread} | changes


def tiny_flags(corpus, changes=None, usual=None):
    chosen = effective("age-ordered", TINY | HEAD | (usual or {}), changes or {})
    return ["--recipe", "age-ordered", "--corpus", corpus, *settings(chosen)]


def batch_of(tokenizer, texts, device=CPU):
    """A batch that keeps every token."""
    ids, lengths = enclose(tokenizer.encode(texts), tokenizer)
    return make_batch(ids, lengths, np.arange(len(ids)), device)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def real(name):
    if not (REAL_DATA / name).is_dir():
        pytest.skip(f"$BABYLM_DATA has no {name}")
    return REAL_DATA / name


def assert_same_run(first, second):
    """The same final weights, bit for bit, and the same logged losses."""
    a, b = (Checkpoint.load(Path(folder) / "last.pt") for folder in (first, second))
    assert a.step == b.step > 0
    torch.testing.assert_close(a.weights, b.weights, atol=0, rtol=0)
    torch.testing.assert_close(a.tested_weights, b.tested_weights, atol=0, rtol=0)
    logs = [[r for r in Run(Path(f)).metrics() if r["event"] != "stop"] for f in (first, second)]
    assert logs[0] == logs[1]


def launch(*arguments):
    """Python in a process of its own, on one thread as the tests are."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


def plain_surprisal(model, tokenizer, tokens, scoring):
    """Each scoring's definition, one forward pass for each token, to test the real scorer by."""
    ids = np.array([tokenizer.bos, *tokens, tokenizer.eos])
    causal, last, total = scoring == "causal", len(ids) - 1, 0.0
    places = {"holistic": range(last + 1), "causal": range(1, last + 1)}
    for place in places.get(scoring, range(1, last)):
        shown, end = ids.copy(), place + 1
        while scoring == "pll-word" and end < last and not tokenizer.starts_item[ids[end]]:
            end += 1
        if scoring in ("pll", "pll-word"):
            shown[place:end] = tokenizer.mask
        asked = np.array([place - 1 if causal else place])
        logits = model(make_batch(shown, np.array([len(ids)]), asked, CPU, causal))
        total -= logits.log_softmax(dim=-1)[0, ids[place]].item()
    return total


SENTENCES = [
    "the dog is big .",
    "the dogs are big .",
    "a cat is small .",
    "we see these cats .",
    "look , a cow and two pigs !",
    "where is the ball ?",
    "hi",
]


@cache
def small_tokenizer():
    """Each word of SENTENCES is one token, and any other word is spelled in pieces."""
    return train_tokenizer(SENTENCES, 400, min_count=1)


def stems_tokenizer(texts):
    """Each of their words is one token, but for a plural's -s."""
    common = dict.fromkeys(["this", *(f"{n}x" for n in range(199))], 99)
    splitter = stem_splitter(common | {"dog": 9, "dogs": 9})
    return train_tokenizer(texts, 1000, min_count=1, splitter=splitter)


def stage_of(texts, config):
    """A stage that trains on these texts, and holds none out."""
    zeros = np.zeros(len(texts), int)
    table = Utterances(small_tokenizer().encode(texts), zeros, stage=zeros + 1, part=zeros + TRAIN)
    return split_by_age(table, small_tokenizer(), config)[0]


def decoded(sequences, tokenizer=None):
    return [(tokenizer or small_tokenizer()).decode(ids) for ids in sequences]


def stepper(model, config, stage, tokenizer, hardware=None):
    """A function that takes one of the stage's steps, as the loop does."""
    objectives = make_objectives(config, stage, tokenizer)
    optimizer = Optimizer(model.train(), config.training, hardware or Hardware(CPU))
    return partial(loop.train_step, model, objectives, optimizer, config, stage)


def before_each_step(patch, act):
    """Call act(model, stage, step) whenever the loop is about to take a step."""
    train_step = loop.train_step

    def watched(model, objectives, optimizer, config, stage, step):
        act(model, stage, step)
        return train_step(model, objectives, optimizer, config, stage, step)

    patch.setattr(loop, "train_step", watched)


def untrained(config, device=CPU):
    """A new run's model and text."""
    state, text = start_new(config)
    return Trained.from_checkpoint(state, device), text


def lab_flags(corpus, changes=None):
    small = {key: value for key, value in TINY.items() if key.startswith("model.")}
    small |= {"training.batch_tokens": 100, "training.quick_pairs": 0, "data.vocab_size": 300}
    return [
        "--recipe",
        "lab",
        "--corpus",
        corpus,
        *settings(effective("lab", small, changes or {})),
    ]
