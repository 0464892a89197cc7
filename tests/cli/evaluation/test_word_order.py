import numpy as np
from helpers import settings, tiny_flags, write

from babylm.tables import read_csv


def test_the_scores_follow_from_the_items(babylm, run):
    rows = babylm("evaluate", "word-order", "--stage", 3, "--set", "lengths=5", "--json").json()
    value = {row["metric"]: row["value"] for row in rows if row["subset"] == "5 words"}
    items = read_csv(next((run / "results/word-order").iterdir()))
    for item in items:
        original, swapped = item["original"].split(), item["swapped"].split()
        assert len(original) == 6 and sum(map(str.__ne__, original, swapped)) == 2
    for name, threshold in (("head", 0), ("surprisal", value["threshold"])):
        good, bad = (
            np.array([float(i[f"{name}_{x}"]) for i in items]) for x in ("original", "swapped")
        )
        assert value[f"{name}_accuracy"] == np.mean([good <= threshold, bad > threshold])
    assert value["surprisal_pairs_accuracy"] == np.mean(good < bad)


def test_asking_for_a_head_that_is_not_there(babylm, corpus):
    babylm("train", *tiny_flags(corpus), "--stage", 0)
    printed = babylm("evaluate", "word-order", "--set", "method=head", status=2)
    assert "no word-order head" in printed.err


def test_a_changed_corpus_does_not_change_what_was_held_out(babylm, corpus, tmp_path):
    mine = write(tmp_path / "mine.csv", corpus.read_text())
    babylm("train", *tiny_flags(mine), "--stage", 0)
    command = ["evaluate", "word-order", "--again", "--json"]
    before = babylm(*command).json()
    write(mine, corpus.read_text() + "1,another,look at the dog .\n")
    assert babylm(*command).json() == before
    (tmp_path / "runs/age-ordered/text.npz").unlink()
    assert "differs from the one that the run trained on" in babylm(*command, status=2).err


def test_ones_own_books_are_read_as_prose(babylm, run, tmp_path):
    write(tmp_path / "book.txt", "The big dog\nsees a cat. The big cat sees a dog. " * 100)
    options = settings({"format": "prose", "lengths": 6})
    babylm("evaluate", "word-order", "--stage", 3, "--data", "book.txt", *options)
    items = read_csv(next((run / "results/word-order").iterdir()))
    assert {item["original"] for item in items} == {
        "the big dog sees a cat .",
        "the big cat sees a dog .",
    }


def test_all_of_another_corpus_is_tested(babylm, run, tmp_path):
    lines = write(tmp_path / "lines.txt", "".join(f"we see {n} big dogs .\n" for n in range(200)))
    rows = babylm(
        "evaluate", "word-order", "--stage", 1, "--data", lines, "--set", "lengths=5", "--json"
    )
    assert [(r["value"], r["n"]) for r in rows.json() if r["metric"] == "sentences_used"] == [
        (200, 200)
    ]
