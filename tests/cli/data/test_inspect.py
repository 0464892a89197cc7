"""What `data inspect` and training make of corpus files as people really save them."""

import pytest
from helpers import CASES, SAMPLES, real, tiny_flags, write
from plain_corpus import read_corpus

from babylm.config import DataConfig


def read(path, **settings):
    return read_corpus(DataConfig(corpus=str(path), **settings))


def heard(path, **settings):
    return {
        n: [u for t in ts for u in t.utterances] for n, ts in read(path, **settings).stages.items()
    }


def test_what_is_counted(babylm):
    assert heard(CASES / "joined.cha") == heard(SAMPLES / "chat")
    assert read(CASES / "missing-colon.cha").left_out == {"damaged tier": 2}
    assert read(CASES / "transcript-id.csv").audit()[0]["transcripts"] == 2
    assert (
        babylm("data", "inspect", CASES / "two-targets.cha", "--json").json()["guessed_ages"] == 1
    )
    assert "Father     13" in babylm("data", "inspect", SAMPLES / "chat").out


def test_another_language_gets_no_english_score(babylm, tokenizer, tmp_path):
    rows = [f"20,{n % 3},zho,我们 去 公园 玩 {n} 。" for n in range(30)] + ["20,3,eng,hello"]
    path = write(tmp_path / "a.csv", "\n".join(["age_months,transcript,language,text", *rows]))
    write(tmp_path / "data-home/zorro/a.txt", "a dogs\na dog\n")
    changes = {
        "data.tokenizer": write(tmp_path / "t.json", tokenizer.json),
        "training.quick_pairs": 1,
    }
    printed = babylm("train", *tiny_flags(path, changes), "--stage", 0)
    for said in ("zho 30, eng 1", "fits this corpus badly", "no English grammar score"):
        assert said in printed.err
    for task in ("zorro", "morphemes"):
        assert "is for English" in babylm("evaluate", task, status=2).err


@pytest.mark.slow
def test_real_corpora_that_were_misread():
    assert sum(row["words"] for row in read(real("childes") / "Bloom73").audit()) > 5000
    french = " ".join(
        text for texts in heard(real("childes-french") / "Palasis").values() for text in texts
    )
    assert french.count(" c'est ") > 1000 and " c ' est " not in french
