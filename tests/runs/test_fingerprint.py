"""An edit that changes what is computed stops a run, a study or a screening from going on."""

import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, tiny_flags, write

import babylm as lab
from babylm.data import masking
from babylm.data.tokenizer import Tokenizer
from babylm.lab.designs import regions
from babylm.runs.checkpoint import Checkpoint
from babylm.training import optimizer


def with_argument(function, **extra):
    return lambda *given, **named: function(*given, **named | extra)


def smooth_the_labels(patch):
    plain = F.cross_entropy

    def smoothed(*given, **named):  # Only training asks for a sum.
        return plain(*given, label_smoothing=0.1 * (named.get("reduction") == "sum"), **named)

    patch.setattr(F, "cross_entropy", smoothed)


def mask_more(patch):
    rule = masking.MASKING_RULES["tokens"]

    def more(text, tokenizer, settings, rng):
        return rule(text, tokenizer, type(settings)(rate=0.3), rng)

    patch.setitem(masking.MASKING_RULES, "tokens", more)


EDITS = {
    "loss": smooth_the_labels,
    "masking": mask_more,
    "betas": lambda p: p.setattr(
        torch.optim, "AdamW", with_argument(torch.optim.AdamW, betas=(0.8, 0.999))
    ),
    "schedule": lambda p: p.setattr(optimizer.Schedule, "factor", lambda self, step: 0.5),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_to_training_stops_a_resume_but_not_a_score(babylm, corpus, monkeypatch, edit):
    babylm("train", *tiny_flags(corpus), "--run-dir", "r", "--stage", 1)
    EDITS[edit](monkeypatch)
    resume = ["train", "--resume", "--run-dir", "r"]
    assert "training code has changed" in babylm(*resume, status=2).err
    start = ["train", "--corpus", corpus, "--init-from", "r/stage-1.pt", "--run-dir", "next"]
    assert "--edited" in babylm(*start, status=2).err
    assert not lab.load("r").origin.edited
    babylm(*resume, "--edited", "--stage", 2)
    babylm(*resume)
    assert lab.load("r").origin.edited


def test_an_edit_to_the_tokenizer_stops_a_score(babylm, corpus, monkeypatch):
    babylm("train", *tiny_flags(corpus), "--run-dir", "r", "--stage", 0)
    encode = Tokenizer.encode
    monkeypatch.setattr(Tokenizer, "encode", lambda self, ts: encode(self, [t[:-1] for t in ts]))
    assert "tokenizer's code" in babylm("evaluate", "pairs", "--run-dir", "r", status=2).err


def test_a_setting_that_a_resume_may_change_is_no_edit(babylm, corpus, tmp_path):
    babylm("train", *tiny_flags(corpus), "--run-dir", "r", "--stage", 1)
    changes = ["--set", "training.accumulate=2", "--set", "model.attention=sdpa"]
    babylm("train", "--resume", "--run-dir", "r", "--stage", 2, *changes)
    babylm("train", "--resume", "--run-dir", "r")
    assert not Checkpoint.load(tmp_path / "r/last.pt").edited


@pytest.mark.parametrize("key", ["data.corpus", "data.add", "data.remove"])
def test_a_resume_that_names_an_edited_file_is_refused(babylm, corpus, tmp_path, key):
    files = {
        "data.corpus": write(tmp_path / "speech.csv", corpus.read_text()),
        "data.add": write(tmp_path / "added.txt", "the dog is a wug ."),
        "data.remove": write(tmp_path / "gone.txt", "\n".join(lab.search(corpus, "dog"))),
    }
    named = files | {"data.remove": f"@{files['data.remove']}"}
    babylm("train", *tiny_flags(files["data.corpus"], named), "--run-dir", "r", "--stage", 1)
    resume = ["train", "--resume", "--run-dir", "r", "--max-steps", 1]
    write(files[key], files[key].read_text() + "\n")  # This changes no word.
    babylm(*resume, "--set", f"{key}={named[key]}")
    write(files[key], files[key].read_text().replace(" is ", " was "))
    assert "differs" in babylm(*resume, "--set", f"{key}={named[key]}", status=2).err
    assert f"{files[key]} has changed" in babylm(*resume).err


@pytest.fixture
def study(babylm, corpus, tmp_path):
    pytest.importorskip("scipy")
    added, own = write(tmp_path / "added.txt", "a wug ."), tmp_path / "speech.csv"
    flags = tiny_flags(write(own, corpus.read_text()), {"data.add": added, "data.add_stage": 1})
    babylm("study", "s", *flags, "--condition=a", "--seeds=1", "--task=perplexity", "--stage=1")


@pytest.mark.parametrize("has_corpus", [True, False])
@pytest.mark.parametrize("edit", ["file", "loss"])
def test_a_finished_study_refuses(babylm, study, tmp_path, monkeypatch, edit, has_corpus):
    if not has_corpus:
        (tmp_path / "speech.csv").unlink()
    babylm("study", "s")
    write(tmp_path / "added.txt", "a dax .") if edit == "file" else smooth_the_labels(monkeypatch)
    for flags in ([], ["--gather"], ["--cell", 0]):
        said = babylm("study", "s", *flags, status=2).err
        assert ("added.txt has been edited" if edit == "file" else "first steps") in said


@pytest.mark.slow
def test_a_finished_screening_refuses(tmp_path, monkeypatch):
    pytest.importorskip("scipy")
    items = "item,condition,sentence,predict\n1,a,the dog | is,a[2] < b[2]\n1,b,the dogs | is,\n"
    tests = {"t": {"task": "contrasts", "data": write(tmp_path / "test.csv", items)}}
    settings = TINY | {"data.train_words": 300, "next_token.share": 1, "training.passes": 1}

    def screen():
        given = {"corpus": "synthetic", "kinds": {}, "settings": settings, "tests": tests}
        return lab.screen("s", "demo", **given)

    assert screen() == screen()
    scored = regions.word_surprisals
    edits = {
        "other kinds or tests": lambda p: write(tmp_path / "test.csv", items.replace("<", ">")),
        "first steps": smooth_the_labels,
        "does not reproduce": lambda p: p.setattr(
            regions,
            "word_surprisals",
            lambda *given: [s._replace(nats=50 * s.nats) for s in scored(*given)],
        ),
    }
    for message, edit in edits.items():
        with monkeypatch.context() as patch, pytest.raises(lab.UserError, match=message):
            edit(patch)
            screen()
        write(tmp_path / "test.csv", items)


def test_a_study_does_not_gather_the_scores_of_a_test_that_was_edited(babylm, corpus, tmp_path):
    pytest.importorskip("scipy")
    test = write(tmp_path / "own.csv", "sentence_good,sentence_bad\nthe dog .,dog the .\n")
    plan = ["--condition=a", "--seeds=1", f"--task=pairs={test}", "--stage=1"]
    babylm("study", "s", *tiny_flags(corpus), *plan)
    write(test, "sentence_good,sentence_bad\ndog the .,the dog .\n")
    assert "tests as they are now" in babylm("study", "s", "--gather", status=2).err
    babylm("study", "s")
