"""What versions 0.1.0 and 0.2.0 promised. They made the files beside this: never remake them."""

import inspect
import json
import shutil
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest
from helpers import CPU, SAMPLES, settings

from babylm.config import DataConfig
from babylm.files import File
from babylm.hardware import Hardware
from babylm.recipes import get_recipe
from babylm.runs.checkpoint import Checkpoint
from babylm.runs.folder import Run
from babylm.runs.results import read_csv
from babylm.runs.trained import Trained
from babylm.settings import flatten, override
from babylm.training.start import start_fresh
from babylm.training.update import Updater

HERE = Path(__file__).parent
RECIPES = json.loads((HERE / "recipes-0.1.0.json").read_text())


@pytest.mark.parametrize("version", ["0.1.0", "0.2.0"])
def test_every_public_name_takes_the_arguments_that_it_took(version):
    """A line is `module:name(arguments)`, where `=` marks one that has a default."""
    for line in (HERE / f"names-{version}.txt").read_text().splitlines():
        path, _, arguments = line.rstrip(")").partition("(")
        module, _, name = path.partition(":")
        found = import_module(module)
        for part in name.split("."):
            found = getattr(found, part)
        if arguments and "*" not in arguments:
            old, signature = arguments.split(", "), inspect.signature(found)
            names = [argument.rstrip("=") for argument in old]
            by_place = [p.name for p in signature.parameters.values() if p.kind != p.KEYWORD_ONLY]
            by_name = signature.parameters.keys() - by_place
            in_order = [name for name in names if name not in by_name]
            assert by_place[: len(in_order)] == in_order, line
            signature.bind(*(argument for argument in old if "=" not in argument))


def test_an_old_reader_still_gives_bare_texts_without_the_child():
    from babylm.data.chat import read_chat

    [transcript] = read_chat(
        File.at(SAMPLES / "chat/age-one.cha"), DataConfig(), left_out := Counter()
    )
    assert transcript.utterances[:2] == ["where is the ball ?", "it's under the chair ."]
    assert left_out == {"speaker's role": 1, "unintelligible": 1}


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.slow
def test_a_recipe_keeps_its_settings_and_gives_the_same_weights(name):
    settings = json.loads(json.dumps(flatten(get_recipe(name))))
    assert RECIPES[name]["settings"].items() <= settings.items()
    small = {"data.corpus": "synthetic", "data.tokenizer": "train", "data.train_tokens": None}
    small |= {"model.width": 24, "model.heads": 2, "model.feed_forward": 16}
    small |= {"word_order.head_width": 8, "training.batch_size": 8, "training.warmup": 2}
    start = start_fresh(override(get_recipe(name), small))
    trained = Trained.from_checkpoint(start.checkpoint, CPU)
    updater = Updater(
        trained.model, trained.config, start.stages[0], trained.tokenizer, Hardware(CPU)
    )
    losses = [updater.update(step).tolist() for step in range(6)]
    assert losses[-1] == pytest.approx(RECIPES[name]["losses"], abs=1e-4)
    weights = trained.model.encoder.blocks[0].attention.qkv.weight[0, :4].tolist()
    assert weights == pytest.approx(RECIPES[name]["weights"], abs=1e-5)


def test_a_run_on_files_that_now_read_differently_resumes_in_mid_stage(babylm, tmp_path):
    shutil.copytree(HERE / "chat-corpus", tmp_path / "data-home/chat-corpus")
    run = Run(shutil.copytree(HERE / "chat-run", tmp_path / "runs/old"))
    counts = [
        babylm("data", "inspect", "chat-corpus", "--set", f"reading_rules={n}").out for n in (1, 2)
    ]
    assert counts[0] != counts[1]
    assert babylm("evaluate", "function-words", "--json").json()[-1]["n"] == 1
    babylm("train", "--resume")
    assert (run.metrics()[-1]["step"], run.config().data.reading_rules) == (51, 1)
    perplexities = list(filter(None, run.metrics()[-1]["perplexity"].values()))
    assert perplexities == pytest.approx([307.23912, 265.92360], rel=1e-4)


@pytest.mark.parametrize("name", ["quick", "best"])
def test_a_laptop_recipe_gives_the_same_losses_and_tested_weights(babylm, name):
    pinned = json.loads((HERE / "recipes-0.2.0.json").read_text())[name]
    del pinned["settings"]["data.reading_rules"]  # A new run reads by today's rules.
    assert pinned["settings"].items() <= json.loads(json.dumps(flatten(get_recipe(name)))).items()
    babylm("train", "--recipe", name, *settings(pinned["changes"]), "--max-steps", 48)
    saved = Checkpoint.load(Path("runs") / name / "last.pt")
    losses = [row["loss"] for row in saved.metrics if row["event"] == "train"]
    assert losses == pytest.approx(pinned["losses"], abs=2e-4)
    weights = saved.weights["encoder.blocks.0.attention.qkv.weight"][0, :6].tolist()
    assert weights == pytest.approx(pinned["tested_weights"], abs=1e-4)


def test_a_run_of_quick_under_reading_rules_2_resumes_in_mid_stage(babylm, tmp_path):
    shutil.copytree(HERE / "rules-2-corpus", tmp_path / "data-home/rules-2-corpus")
    run = Run(shutil.copytree(HERE / "quick-run", tmp_path / "runs/old"))
    babylm("train", "--resume")
    assert (run.metrics()[-1]["step"], run.config().data.reading_rules) == (85, 2)
    perplexities = list(run.metrics()[-1]["perplexity"].values())
    assert perplexities == pytest.approx([17.90314, 19.74641, 2660.945], rel=1e-3)


@pytest.mark.slow
def test_a_saved_study_opens_and_grows(babylm, tmp_path):
    pytest.importorskip("scipy")
    shutil.copytree(HERE / "rules-2-corpus", tmp_path / "data-home/rules-2-corpus")
    folder = shutil.copytree(HERE / "study", tmp_path / "study")
    weights = (folder / "base/seed-0/stage-1.pt").read_bytes()
    babylm("study", folder, "--seeds", 3, "--condition", "deep", "model.layers=2")
    cells = {(row["condition"], row["seed"]) for row in read_csv(folder / "results.csv")}
    assert len(cells) == 9
    assert (folder / "base/seed-0/stage-1.pt").read_bytes() == weights
    assert Run(folder / "deep/seed-2").config().data.reading_rules == 2  # as its reference has
