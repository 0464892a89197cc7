import json
import shutil
import sys
from types import SimpleNamespace

import pytest
import torch
from helpers import tiny_flags, write

from babylm.cli.main import main
from babylm.data import downloads, synthetic
from babylm.data.tokenizer import train_tokenizer
from babylm.evaluation.request import NoOptions

torch.set_num_threads(1)  # tiny models are quicker so


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests that are marked slow")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    """Each test has its own working folder and data folder, and nothing to download from."""

    def offline(download):
        if not download.url.startswith("http://127.0.0.1:"):
            raise downloads.UserError("There is no network in the tests.")
        return read(download)

    read = downloads._read
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("BABYLM_DATA", str(tmp_path / "data-home"))
    monkeypatch.setattr(downloads, "_read", offline)


@pytest.fixture(scope="session")
def speech():
    return synthetic.transcripts()


@pytest.fixture(scope="session")
def tokenizer(speech):
    return train_tokenizer((text for t in speech[::4] for text in t.utterances), 700)


@pytest.fixture(scope="session")
def corpus(speech, tmp_path_factory):
    """Three ages, each with five transcripts of twenty utterances."""
    rows = [
        f"{t.age},{t.name},{text}"
        for year in range(3)
        for t in speech[20 * year : 20 * year + 5]
        for text in t.utterances[:20]
    ]
    path = tmp_path_factory.mktemp("corpus") / "speech.csv"
    return write(path, "\n".join(["age_months,transcript,text", *rows]) + "\n")


def _no_report(patch):
    """Drawing takes longer than training these runs. tests/report/ covers it."""
    stub = SimpleNamespace(write_report=lambda runs, path, *_: path, Options=NoOptions)
    study = SimpleNamespace(write_study=lambda *_: "", StudyPage=dict)
    patch.setitem(sys.modules, "babylm.report.page", stub)
    patch.setitem(sys.modules, "babylm.report.study_page", study)


@pytest.fixture
def no_report(monkeypatch):
    _no_report(monkeypatch)


@pytest.fixture
def babylm(capsys):
    """The command line, in this process. It must end with `status`."""

    def call(*arguments, status=0, report=False):
        capsys.readouterr()
        with pytest.MonkeyPatch.context() as patch:
            if not report:
                _no_report(patch)
            device = ["--device", "cpu"] if arguments[0] in ("train", "evaluate", "study") else []
            code = main([str(arguments[0]), *device, *map(str, arguments[1:])])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return call


@pytest.fixture(scope="session")
def unbroken(corpus, tmp_path_factory):
    """A finished run with dropout and both objectives. Tests must not change it."""
    home = tmp_path_factory.mktemp("unbroken")
    flags = tiny_flags(corpus, {"word_order.enabled": True})
    with pytest.MonkeyPatch.context() as patch:
        _no_report(patch)
        patch.setenv("BABYLM_DATA", str(home))
        status = main(["train", *map(str, flags), "--run-dir", str(home / "run"), "--device=cpu"])
    assert status == 0
    return SimpleNamespace(path=home / "run", flags=flags)


@pytest.fixture
def run(unbroken, tmp_path):
    """A copy of that run, at runs/tiny."""
    return shutil.copytree(unbroken.path, tmp_path / "runs" / "tiny")


@pytest.fixture(scope="session")
def gpt(corpus, tmp_path_factory):
    """A finished next-token run. Tests may evaluate it, but not train it."""
    home = tmp_path_factory.mktemp("gpt")
    changes = {"next_token.share": 1, "training.passes": 12, "model.dropout": 0}
    flags = [*map(str, tiny_flags(corpus, changes)), "--run-dir", str(home / "run")]
    with pytest.MonkeyPatch.context() as patch:
        _no_report(patch)
        patch.setenv("BABYLM_DATA", str(home))
        assert main(["train", *flags, "--device=cpu"]) == 0
    return home / "run"


@pytest.fixture
def no_trial_steps(monkeypatch):
    """For a test that watches every step, and so would see those of the fingerprint too."""
    monkeypatch.setattr("babylm.training.start.first_steps", lambda config, tokenizer: {})


@pytest.fixture
def six_constructions(monkeypatch):
    """The toy grammar on which the recipes' numbers were pinned."""
    monkeypatch.setattr(synthetic, "CONSTRUCTIONS", dict(synthetic.CONSTRUCTIONS))
    synthetic.pairs()  # It is cached, so it must not first be made from only six.
    del synthetic.CONSTRUCTIONS["age_6-agreement_across_a_phrase"]
