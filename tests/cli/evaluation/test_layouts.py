"""A test's file is read rightly, or refused. It is never guessed at."""

from pathlib import Path

import pytest
from helpers import CASES, real, write

from babylm.evaluation.read_pairs import read_suite
from babylm.tables import read_csv

PAIRS = [("the dog is big .", "the dog are big ."), ("we see it .", "we sees it .")]
PAIRS += [("she can jump .", "she can jumping ."), ("i like these cats .", "i like these cat .")]


@pytest.mark.parametrize(("name", "files"), [("zorro", 23), ("fit-clams-fr", 7)])
def test_published_bare_lines_are_still_taken(name, files):
    assert len(read_suite(real(name))) == files


def test_the_suggested_fix_works_and_the_first_pair_is_shown(babylm, run):
    command = ["evaluate", "pairs", "--stage", 0, "--data", CASES / "named-pairs.csv"]
    for more in ([], ["--set", "first=good"]):
        assert "--set good=NAME" in babylm(*command, *more, status=2).err
    said = babylm(*command, "--set", "good=good_sentence", "--set", "bad=bad_sentence").err
    assert "good: 'The dogs are happy.', bad: 'The dogs is happy.'" in said
    assert [len(pairs) for pairs in read_suite(CASES / "pairs-space-before-note.csv").values()] == [
        3
    ]


def test_score_keeps_the_columns_and_can_give_a_row_for_each_word(babylm, run, tmp_path):
    command = ["evaluate", "score", "--data", CASES / "stimuli.csv"]
    texts = babylm(*command, "--json").json()
    assert [(row["condition"], row["text"]) for row in texts] == [
        ("match", "The dogs are happy."),
        ("mismatch", "The dogs is happy."),
    ]
    babylm(*command, "--set", "per=word", "--out", "words.csv")
    words = read_csv(Path("words.csv"))[:5]
    assert (
        " ".join(row["word"] for row in words) == "the dogs are happy ." and words[4]["item"] == "1"
    )
    assert sum(float(row["surprisal"]) for row in words) == pytest.approx(texts[0]["surprisal"])
    for table in ("id,words\n1,the dog .\n", "words,id\nthe dog .,1\n", "id, words\n1, a dog\n"):
        odd = write(tmp_path / "odd.csv", table)
        assert "column=NAME" in babylm("evaluate", "score", "--data", odd, status=2).err


def test_out_never_overwrites_an_input_or_a_result(babylm, run, corpus):
    before = corpus.read_bytes()
    for out in (corpus, run / "results/pairs.csv", run / "config.json"):
        assert "would overwrite" in babylm("evaluate", "pairs", "--out", out, status=2).err
    assert corpus.read_bytes() == before


def test_another_child_is_not_taken_for_the_child(babylm, corpus, tmp_path):
    rows = [line + ",Mother" for line in corpus.read_text().splitlines()[1:]]
    text = "\n".join(["age_months,transcript,text,role", *rows, "20,x,my dog .,Child"])
    flags = ["--corpus", write(tmp_path / "c.csv", text), "--set", "training.quick_pairs=0"]
    babylm("train", *flags, "--stage", 0)
    assert "may be a brother" in babylm("evaluate", "child-speech", status=2).err
