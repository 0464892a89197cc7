"""What is shared holds nothing private, and no command replaces a file that it did not make."""

import csv
import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import CASES, ROOT, contents, launch, tiny_flags, write

import babylm as lab
from babylm.lab.corpus import tagging
from babylm.runs.checkpoint import Checkpoint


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


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["data", "export", "synthetic"], "mine.csv"),
        (["data", "heard", "runs/tiny"], "mine.csv"),
        (["evaluate", "pairs", "--limit=1", "--out"], "mine.csv"),
        (["evaluate", "score", "--set=text=a", "--out"], "mine.json"),
        (["evaluate", "report", "--out"], "mine.html"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(babylm, run, tmp_path, command, name):
    mine = write(tmp_path / name, "text,surprisal,stage\na month's work,keep\n")
    assert "would overwrite" in babylm(*command, mine, status=2).err
    assert "a month's work" in mine.read_text()


def test_an_output_of_ours_may_be_made_again_but_an_export_may_have_been_edited(
    babylm, run, corpus
):
    for _ in range(2):
        babylm("evaluate", "pairs", "--limit=1", "--stage=0", "--out", "rows.csv")
    babylm("data", "export", corpus, "speech.csv")
    babylm("data", "export", corpus, "speech.csv", status=2)
    with open("speech.csv", encoding="utf-8-sig", newline="") as table:  # as the manual says
        assert next(csv.DictReader(table))["transcript"]


def test_a_table_that_a_study_uses_is_not_replaced(babylm, corpus, tmp_path):
    rows = [{"sentence": "the wug is here ."}]
    for lessons in ([{"sentence": "a first draft ."}], rows):
        path = lab.save_table(lessons, "s/lessons.csv")
    flags = ["--seeds", 1, "--stage", 1, "--condition", "a", "--task", "perplexity"]
    babylm("study", "s/early", *tiny_flags(corpus, {"data.add": path}), *flags)
    before = contents("s")
    lab.save_table(rows, path)
    with pytest.raises(lab.UserError, match="was made with"):
        lab.save_table([{"sentence": "an edit ."}], path)
    with pytest.raises(lab.UserError, match="would overwrite"):
        lab.save_table(rows, write(tmp_path / "notes.csv", "my,notes\n"))
    assert contents("s") == before


def test_tags_are_of_the_corpus_that_was_given(monkeypatch, tmp_path):
    def pipe(texts):
        return ([SimpleNamespace(text=text, pos_="X", dep_="dep")] for text in texts)

    monkeypatch.setattr(tagging, "load_tagger", lambda model: SimpleNamespace(pipe=pipe))
    dog, cat = (
        write(tmp_path / name / "age_1.txt", f"the {name} ran .") for name in ("dog", "cat")
    )
    first, second = lab.tag(dog, "tags.csv"), lab.tag(cat, "tags.csv")
    assert "dog" in first.read_text() and "cat" in second.read_text()
    monkeypatch.delattr(tagging, "load_tagger")
    assert (lab.tag(dog, "tags.csv"), lab.tag(cat, "tags.csv")) == (first, second)


def test_another_language_is_not_tagged_as_english(babylm):
    assert "--model" in babylm("data", "tag", CASES / "dutch/speech.cha", "out.csv", status=2).err


def test_a_run_of_a_step_or_two_says_so(babylm, corpus):
    said = babylm("train", "--recipe=lab", "--corpus", corpus, "--dry-run").err
    assert "is only 3 steps, on " in said and "data.min_items=1" in said
