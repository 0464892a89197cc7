"""The code in the docs runs, and their links lead somewhere."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TINY, settings, write

from babylm.runs.folder import Run

EXTEND = (ROOT / "docs" / "extend.md").read_text(encoding="utf-8")
CHANGES = re.findall(r"```python\n# (\S+)\n(.*?)```\n\n    python (.*?)\n", EXTEND, re.DOTALL)


def follow(file, *flags):
    """Paste a block into a copy of the package, and run the command under it."""
    [(path, code, command)] = [change for change in CHANGES if change[0].endswith(file)]
    shutil.copytree(ROOT / "babylm", "babylm")
    for script in ("train.py", "evaluate.py"):
        shutil.copy(ROOT / script, script)
    write(Path(path), Path(path).read_text(encoding="utf-8") + "\n\n" + code)
    write(Path("babylm/report/page.py"), "def write_report(runs, path): return path")  # is slow
    arguments = [sys.executable, *shlex.split(command), *map(str, flags)]
    done = subprocess.run(arguments, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stdout


def first_losses(folder):
    return next(row for row in Run(Path(folder)).metrics() if row["event"] == "train")["losses"]


@pytest.fixture
def small(corpus):
    return ["--corpus", corpus, "--device=cpu", *settings(TINY)]


def test_a_new_objective(small):
    follow("objectives.py", *small)
    assert first_losses("runs/last-word")["last_word"] > 1


def test_a_new_corruption(small):
    follow("swaps.py", *small)
    assert first_losses("runs/first-last")["order"] == pytest.approx(0.69, abs=0.1)


def test_a_new_benchmark(run):
    untrained, *_, last = json.loads(follow("tasks.py", "--json"))
    assert last["value"] > untrained["value"] > 0
    assert (run / "results" / "animals.csv").exists()


def test_a_new_format():
    write(Path("notes.diary"), "14|Where is the ball?\nsomeday|hello\n30|It's here.\n")
    assert follow("corpus.py").splitlines() == ["2\twhere is the ball ?", "3\tit's here ."]


def test_a_new_architecture_piece(babylm, small):
    babylm("train", *small, "--run-dir=plain", "--stage=1")
    follow("encoder.py", *small)
    assert 1e-6 < abs(first_losses("runs/squared")["masked"] - first_losses("plain")["masked"]) < 1


def test_the_python_example(run, capsys):
    run.rename(run.with_name("demo"))
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert re.fullmatch(r"(the dogs \w+ happy \. \d+\.\d+\n){2}", capsys.readouterr().out)


def test_links_lead_to_files():
    for page in [ROOT / "README.md", ROOT / "data" / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
