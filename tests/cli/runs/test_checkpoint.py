import shutil
import zipfile
from collections import Counter
from pathlib import Path

import pytest
import torch
from helpers import ROOT, contents, launch, tiny_flags, write

import babylm as lab
from babylm.data.tokens import word_id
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
    changes = {"data.tokenizer": "stems", "data.vocab_size": 4000, "data.remove": "secretname|cow"}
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
    common = Counter[str]()
    for word, count in before.counts.items():
        common[before.decode(before.encode([word])[0][:1])] += count
    rare = [token[1:] for token in before.tokens[12:] if common[token[1:]] < 5]
    rare += [word for word in before.counts if before.rare in before.encode([word]).ids]
    rare = [word for word in rare if word != "wug"]  # It was asked for, in data.new_words.
    assert rare and all(f'"{word}"' in before.json for word in rare)
    assert not any(f'"{word}"' in after.json for word in rare)
    assert b"rules-3-corpus" not in inside("clean.pt")
    known = [word for word in after.counts if after.rare not in after.encode([word]).ids]
    assert lab.load("clean.pt").surprisal(known) == lab.load(old).surprisal(known)
    assert launch("-m", "babylm.upgrade", old, "clean.pt").wait() == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", ["best-run", "stems-run"])
def test_a_clean_copy_has_no_token_for_a_rare_word(name):
    old = Path(shutil.copytree(ROOT / "tests/upgrade/stored" / name, "old")) / "stage-1.pt"
    assert launch("-m", "babylm.upgrade", old, "clean.pt").wait() == 0
    before, after = lab.load(old), lab.load("clean.pt")
    heard = lab.evaluation.request.Request.of(before).heard(before).word_counts(6)
    was_a_token = [word for word in heard if word_id(before.tokenizer, word)]
    lost = [word for word in was_a_token if word_id(after.tokenizer, word) is None]
    assert all(heard[word] < 5 for word in lost) and len(lost) < len(was_a_token)
    for word in set(was_a_token) - {*lost, *before.config.data.new_words}:
        assert sum(count for other, count in heard.items() if other.startswith(word)) >= 5
