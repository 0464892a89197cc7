"""The code in the docs runs, and their links lead somewhere."""

import doctest
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, TINY, settings, write

from babylm.cli.main import make_parser
from babylm.runs.folder import Run

PAGES = [ROOT / "README.md", ROOT / "data" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTEND = (ROOT / "docs" / "extend.md").read_text(encoding="utf-8").replace("\\\n", " ")
CHANGES = re.findall(r"```python\n# (\S+)\n([^\0]*?)```\n\n(?:    python (.*?)\n)?", EXTEND)


def copy_project():
    if not Path("babylm").exists():
        shutil.copytree(ROOT / "babylm", "babylm")
        for name in (
            "train.py",
            "evaluate.py",
            "pyproject.toml",
            "tests/conftest.py",
            "tests/helpers.py",
        ):
            write(Path(name), (ROOT / name).read_bytes())
        write(Path("babylm/report/page.py"), "def write_report(runs, path): return path")  # is slow
        write(Path("babylm/report/study_page.py"), "StudyPage, write_study = dict, lambda *_: ''")


def follow(file, *flags):
    """Paste a block into a copy of the project, and run the command under it."""
    [(path, code, command)] = [change for change in CHANGES if change[0] == file]
    copy_project()
    write(
        Path(path), (Path(path).read_text("utf-8") if Path(path).exists() else "") + "\n\n" + code
    )
    return python(command, *flags)


def python(command, *flags):
    arguments = [sys.executable, *shlex.split(command), *map(str, flags)]
    done = subprocess.run(arguments, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def first_losses(folder):
    return next(row for row in Run(Path(folder)).metrics() if row["event"] == "train")["losses"]


@pytest.fixture
def small(corpus):
    return ["--corpus", corpus, "--device=cpu", *settings(TINY)]


@pytest.mark.slow
def test_the_tours_values_are_true():
    outcome = doctest.testfile(str(ROOT / "docs/tour.md"), module_relative=False, encoding="utf-8")
    assert outcome.attempted > 30 and not outcome.failed


@pytest.mark.slow
def test_alibi_from_the_edit_to_a_study(small):
    pytest.importorskip("scipy")
    copy_project()
    for path, diff in re.findall(r"```diff\n# (\S+)\n(.*?)```", EXTEND, re.DOTALL):
        lines, source = diff.splitlines(keepends=True), Path(path).read_text("utf-8")
        before, after = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        assert source.count(before) == 1
        write(Path(path), source.replace(before, after))
    command = re.search("python (-m babylm study studies/alibi .*)", EXTEND)[1]
    rows = json.loads(python(command, *small, "--limit", 5, "--json"))
    [row] = (r for r in rows if r["p"] and (r["subset"], r["metric"]) == ("all", "perplexity"))
    assert row["condition"] == "alibi-true" and row["difference"] != 0


@pytest.mark.parametrize(
    ("file", "folder"),
    [
        ("babylm/model/registry.py", "bigram"),
        ("babylm/data/masking.py", "second"),
        ("babylm/data/stages.py", "questions-first"),
        ("babylm/data/transforms.py", "swap-ends"),
    ],
)
@pytest.mark.slow
def test_a_new_entry_in_a_registry_changes_the_losses(babylm, small, file, folder):
    if folder == "questions-first":  # The small corpus is from before the first questions.
        small[1] = write(Path("speech.csv"), small[1].read_text().replace("today .", "today ?"))
    follow(file, *small)
    objective = ["--set", "next_token.share=1"] if folder == "bigram" else []
    babylm("train", *small, *objective, "--run-dir=usual", "--stage=1")
    own, usual = first_losses(f"runs/{folder}"), first_losses("usual")
    assert own.keys() == usual.keys() and own != usual


@pytest.mark.slow
def test_a_new_objective(small):
    follow("babylm/training/registry.py", *small)
    assert first_losses("runs/last-word")["last_word"] > 1
    assert "1 passed" in follow("tests/test_last_word.py")


@pytest.mark.slow
def test_a_new_learner():
    assert float(follow("lstm.py").split()[-1]) > 0.85


@pytest.mark.slow
def test_a_new_task(gpt):
    run = shutil.copytree(gpt, Path("runs/gpt"))
    untrained, *_, last = json.loads(follow("babylm/evaluation/tasks.py", "--json"))
    assert last["value"] > abs(untrained["value"])
    assert (run / "results" / "backwards.csv").exists()


@pytest.mark.slow
def test_a_new_corruption(babylm, small):
    small += settings({"model.init_std": 0.3})  # so that the first losses depend on the texts
    follow("babylm/data/swaps.py", *small)
    babylm("train", *small, "--run-dir=swap", "--stage=1", "--set", "word_order.enabled=true")
    assert abs(first_losses("runs/first-last")["order"] - first_losses("swap")["order"]) > 1e-4


def test_a_new_format():
    write(Path("notes.diary"), "14|Where is the ball?\nsomeday|hello\n30|It's here.\n")
    assert follow("babylm/data/corpus.py").splitlines() == [
        "2\twhere is the ball ?",
        "3\tit's here .",
    ]


def test_every_command_has_flags_that_exist():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", " ")
    commands = re.findall(r"^    \S*python (?:-m babylm |(?=train|evaluate))(.*)", text, re.M)
    assert len(commands) > 30
    for command in commands:
        first, *rest = shlex.split(command, comments=True)
        make_parser().parse_args([first.removesuffix(".py"), *rest])


def test_the_pages_are_wrapped_as_the_code_is():
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        too_long = [line for line in page.read_text("utf-8").splitlines() if len(line) > 100]
        assert not too_long, page.name


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), (page.name, target)


def test_links_lead_to_headings():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)", page.read_text("utf-8")):
            text = (page.parent / target if target else page).read_text("utf-8")
            headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, (page.name, target, anchor)


def test_the_python_example(run, capsys):
    run.rename(run.with_name("demo"))
    page = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert re.fullmatch(r"(the dogs \w+ happy \. \d+\.\d+\n){2}", capsys.readouterr().out)
