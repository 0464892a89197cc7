import shutil
import zipfile
from pathlib import Path

import torch
from helpers import ROOT, contents, launch, tiny_flags, write

import babylm as lab
from babylm.runs.checkpoint import Checkpoint


def test_every_checkpoint_loads_with_weights_only(unbroken):
    paths = list(unbroken.path.rglob("*.pt"))
    assert len(paths) == 7
    assert {torch.load(path, weights_only=True)["format_version"] for path in paths} == {3}


def inside(path):
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def test_a_checkpoint_holds_no_path_and_no_word_without_a_token(babylm, corpus, tmp_path):
    table = corpus.read_text() + "".join(f"{age},t{age},zephyrine is here .\n" for age in (3, 4))
    changes = {"data.tokenizer": "stems", "data.vocab_size": 40, "data.remove": "secretname|cow"}
    changes["data.add"] = write(tmp_path / "secret/added.txt", "the wug is here .")
    babylm(
        "train", *tiny_flags(write(tmp_path / "secret/speech.csv", table), changes), "--run-dir=r"
    )
    model = lab.load("r")
    assert model.heard_words()["zephyrine"] and "secret" in model.config.data.corpus
    for path in Path("r").rglob("*.pt"):
        assert b"secret" not in inside(path) and b"zephyrin" not in inside(path)
    shared = lab.load(shutil.copy("r/stage-3.pt", "shared.pt"))
    assert shared.surprisal("zephyrine is here .") == model.surprisal("zephyrine is here .")


def test_an_export_holds_no_path(babylm, run, corpus):
    babylm("evaluate", "export", "--out", "out")
    assert not any(corpus.parent.name.encode() in content for content in contents("out").values())


def test_a_clean_copy_of_an_old_checkpoint():
    old = ROOT / "tests/upgrade/stored/lab-run/stage-1.pt"
    assert launch("-m", "babylm.upgrade", old, "clean.pt").wait() == 0
    before, after = (Checkpoint.load(Path(path)).tokenizer for path in (old, "clean.pt"))
    rare = [word for word in before.counts if before.rare in before.encode([word]).ids]
    assert (
        rare and not set(rare) & after.counts.keys() and b"rules-3-corpus" not in inside("clean.pt")
    )
    known = [word for word in before.counts if word not in rare]
    assert lab.load("clean.pt").surprisal(known) == lab.load(old).surprisal(known)
    assert launch("-m", "babylm.upgrade", old, "clean.pt").wait() == 2
