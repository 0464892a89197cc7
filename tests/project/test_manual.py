"""Each page's commands run as they are printed, in order, on small stand-ins for the data sets.

Only the numbers that make a command long are lowered: seeds, jobs, limits and budgets, and
GLUE's tasks.
"""

import json
import re
import runpy
import shlex
import shutil
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import CASES, ROOT, SAMPLES, write

from babylm import recipes
from babylm.cli.main import main
from babylm.data import synthetic
from babylm.evaluation.glue import TASKS as GLUE
from babylm.lab import corpus_tools

pytest.importorskip("scipy")
pytestmark = pytest.mark.slow
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ELSEWHERE = ("extend.md",)  # test_docs.py makes its edits, and then runs its commands.
SMALLER = {
    r"--seeds \d+": "--seeds 1",
    r"--jobs \d+": "--jobs 1",
    r"(--limit \S*?)\d+\b": r"\g<1>4",
    r"train_words=\d+": "train_words=6000",
    r"add_count 0 12 60 300": "add_count 0 12",
    r"(experiments/wug.py)": r"\1 --seeds 1 --words 3000 --limit 4",
    r"(experiments/shah.py)": r"\1 --seeds 1 --set data.train_words=3000 --set training.passes=1",
    r"(experiments/fung.py).*": r"\1 --size tiny --seeds 1 --set training.steps=2",
    r"(experiments/(curricula|find_words).py)": r"\1 --seeds 1 --words 1500 --limit 4",
    r"py glue": "py glue --set tasks=sst2",
    r"(experiments/which_speech.py)": r"\1 --words 3000 --limit 1",
}


def commands_of(page):
    text = page.read_text("utf-8").replace("\\\n", " ")
    found = re.findall(
        r"^    python ((?:-m babylm|train.py|evaluate.py|experiments/).*)", text, re.M
    )
    # The tests of play and of compare.py run these: one never ends, and the other downloads.
    found = [command for command in found if not re.search("babylm play|compare.py", command)]
    for pattern, smaller in SMALLER.items():
        found = [re.sub(pattern, smaller, command) for command in found]
    return [shlex.split(command, comments=True) for command in found]


def small(recipe):
    config = recipe()
    model = replace(config.model, layers=1, width=8, heads=2, feed_forward=8)
    data = replace(config.data, train_tokens=config.data.train_tokens and 2000)
    training = replace(
        config.training,
        passes=1,
        validation_limit=4,
        quick_pairs=0,
        snapshots=(1, 2),
        precision="float32",
    )
    training = replace(training, batch_size=max(training.batch_size, 256) if not data.chunks else 8)
    order = replace(config.word_order, layer=1, head_width=8)
    return replace(config, model=model, data=data, training=training, word_order=order)


@pytest.fixture
def stand_ins(tmp_path, monkeypatch, speech, tokenizer):
    for name, recipe in recipes.RECIPES.items():
        monkeypatch.setitem(recipes.RECIPES, name, partial(small, recipe))
    pipe = partial(
        map,
        lambda text: [
            SimpleNamespace(text=text, pos_="X", dep_="auxpass" if "dog" in text else "x")
        ],
    )
    monkeypatch.setattr(corpus_tools, "load_tagger", lambda model: SimpleNamespace(pipe=pipe))
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # The experiments replace it.

    home = tmp_path / "data-home"
    said = [(t, text) for t in speech for text in t.utterances[:45]]
    said += [(t, f"the {n} dogs washed themselves .") for n, t in enumerate(speech)]
    rows = [
        f"{t.age},{t.name},Mother,eng,{text}" for t, text in sorted(said, key=lambda s: s[0].name)
    ]
    rows += [f"{t.age},{t.name},Target_Child,eng,{t.utterances[0]}" for t in speech]
    table = "\n".join(["age_months,transcript,role,language,text", *rows])
    for name in ("aochildes", "childes"):
        write(home / name / "speech.csv", table)
    write(home / "childes-french/speech.csv", table.replace(",eng,", ",fra,ça "))
    tiers = [f"*MOT:\t{text}\n%gra:\t1|2|AUX-PASS" for _, text in said[:200]]
    prose = [f"{text[:-1].capitalize()}{'so ' * (n % 7)}." for n, (_, text) in enumerate(said)]
    headers = (SAMPLES / "chat/age-one.cha").read_text("utf-8").split("*MOT")[0]
    write(home / "childes-tagged/a.cha", headers + "\n".join(tiers))
    for number in range(4):
        write(home / f"books/{number}.txt", " ".join(prose[number:1600:4]))
    write(home / "babyberta-tokenizer/tokenizer.json", tokenizer.json)
    for name, found in list(synthetic.pairs().items())[:2]:
        pairs = [
            json.dumps({"sentence_good": good, "sentence_bad": bad}) for good, bad in found[:4]
        ]
        for suite in ("zorro", "blimp", "fit-clams-fr"):
            write(home / suite / f"{name}.jsonl", "\n".join(pairs))
    write(home / "syntaxgym/suite.json", (CASES / "gym-greater.json").read_bytes())
    write(home / "yedetore-questions/sets.txt", "\n".join(f"is the dog {n} ?" for n in "abcdef"))
    for name in ("wordbank", "wordbank-french"):
        write(home / name / "words.csv", "definition,16,30\nthis,0.4,1\nthese,0.3,1\nthe,0.2,1\n")
    write(home / "concreteness/ratings.csv", "Word,Conc.M\ndog,5\nball,5\n")
    for task in GLUE.values():
        columns = task.header or (*task.texts, task.label)
        lines = [] if task.header else ["\t".join(columns)]
        for label, text in zip(task.labels * 2, speech[0].utterances, strict=False):
            lines.append("\t".join(label if name == task.label else text for name in columns))
        for split in ("train", "dev"):
            write(home / "glue" / task.folder / f"{split}.tsv", "\n".join(lines))

    shutil.copytree(SAMPLES, "data/samples")
    shutil.copytree(home / "childes", "my-transcripts")
    shutil.make_archive("my-transcripts", "zip", home / "childes")
    write(Path("wugs.txt"), "look at these wugs .\ni like this wug .\n")


def run(first, *rest):
    if first.startswith("experiments/"):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", [first, *rest])
            runpy.run_path(str(ROOT / first), run_name="__main__")
    else:
        words = rest[1:] if first == "-m" else [first.removesuffix(".py"), *rest]
        assert main(list(words)) == 0, " ".join(words)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if commands_of(p) and p.name not in ELSEWHERE], ids=lambda p: p.name
)
def test_a_pages_commands(page, stand_ins, no_report):
    text = page.read_text("utf-8")
    if page.name in (
        "children.md",
        "design-a-test.md",
        "play.md",
        "results.md",
        "sharing.md",
    ):  # They begin with a run.
        run("train.py", "--recipe", "lab")
    for seed in re.findall(r"runs/seed-(\d)", text):
        run("train.py", "--seed", seed, "--run-dir", f"runs/seed-{seed}", "--stage", "1")
    if page.name == "design-a-test.md":
        code = re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]
        exec(code.replace("heard[v] >= 20", "heard[v] >= 0"), {})
    for command in commands_of(page):
        run(*command)


def test_the_quick_try_of_an_experiment(no_report, monkeypatch, capsys):
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    flags = re.search(
        r"add\s`(--corpus synthetic.*?)`", (ROOT / "docs/experiments.md").read_text("utf-8")
    )
    run("experiments/wug.py", *flags[1].split())
    assert capsys.readouterr().out.count("`are` then beats `is`") >= 4


def test_the_notebook_can_import_what_it_has_just_installed():
    cells = json.loads((ROOT / "docs/colab.ipynb").read_bytes())["cells"]
    code = "".join(line for cell in cells if cell["cell_type"] == "code" for line in cell["source"])
    assert code.index("import sys") < code.index("sys.path.insert") < code.index("import babylm")
