import math
from pathlib import Path

import pytest
from helpers import TINY, tiny_flags, values_of, write

import babylm as lab
from babylm.data.tokens import spell, word_id

STEMS = {"data.tokenizer": "stems", "data.vocab_size": 400}


def pieces(tokenizer, text):
    return [spell(tokenizer, token) for token in tokenizer.encode([text])[0]]


@pytest.mark.parametrize("kind", ["train", "stems"])
def test_a_new_word_is_a_token_though_it_is_never_heard(no_report, corpus, kind):
    changes = {"data.tokenizer": kind, "data.new_words": "Wug,dax", "training.quick_pairs": 0}
    tokenizer = lab.train("demo", corpus=corpus, settings=changes, stage=0).tokenizer
    assert pieces(tokenizer, "the wug is dax .") == ["the", "wug", "is", "dax", "."]
    if kind == "stems":
        assert pieces(tokenizer, "wugs") == ["wug", "s"]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 1])
def test_everything_takes_the_stems_tokenizer(babylm, corpus, share):
    flags = tiny_flags(corpus, STEMS | {"next_token.share": share})
    babylm("train", *flags, "--run-dir", "r", "--stage", 1)
    babylm("train", "--resume", "--run-dir", "r")
    model = lab.load("r/stage-3.pt")
    short, long = model.score(["the wugs are big .", "the wuggles are big ."])
    assert [word["word"] for word in short["words"]][:5] == ["the", "wugs", "are", "big", "."]
    assert long["words"][1]["surprisal"] > short["words"][1]["surprisal"]
    if share:
        assert all(text.startswith("the wugs") for text in model.generate("the wugs"))
        found = values_of(model.evaluate("perplexity"))
        assert found["all", "nats_per_word"] > math.log(found["all", "perplexity"])
    else:
        assert len(model.fill("the <mask>'s dog .")) == 5
        babylm("evaluate", "export", "--run-dir", "r", "--out", "out")
        assert lab.load_roberta("out").surprisal("the wugs .") == pytest.approx(
            model.surprisal("the wugs .")
        )
    assert lab.evaluate(model, "pairs", limit=2, baseline="trigram")
    babylm("train", *tiny_flags(corpus), "--run-dir", "again", "--tokenizer", "r", "--stage", 0)
    assert lab.load("again").tokenizer.json == model.tokenizer.json


@pytest.mark.slow
def test_tests_made_from_held_out_speech_keep_its_rare_words(no_report):
    nouns = [a + b + "op" for a in "bdfgklmn" for b in "aeiu"]
    lines = [
        f"{who} saw the {noun} by a {other} ."
        for noun in nouns
        for other in nouns[:4]
        for who in ("we", "i")
    ]
    write(Path("speech.txt"), "\n".join(lines[::2] + lines[1::2]))
    changes = (
        TINY | STEMS | {"data.vocab_size": 280, "data.corpus": "speech.txt", "training.passes": 1}
    )
    model = lab.train("demo", run_dir="r", settings=changes | {"data.train_fractions": 0.6})
    assert word_id(model.tokenizer, nouns[-1]) is None

    swaps = lab.evaluate(model, "word-order", lengths=7, items=True)
    assert swaps and {item["original"] for item in swaps} <= set(lines)
    guesses = lab.evaluate(model, "function-words", items=True)
    assert {item["before"].split()[-2] for item in guesses if item["word"] == "by"} == {"the"}


def test_a_setting_that_another_stands_in_for_is_refused(babylm, corpus):
    plan = ["train", "--recipe", "lab", "--corpus", corpus, "--dry-run", "--max-steps", 0]
    assert "no effect" not in babylm(*plan).err
    assert "no effect" in babylm(*plan, "--set", "training.batch_size=8", status=2).err
    as_advised = ["--set", "training.batch_size=8", "--set", "training.batch_tokens=null"]
    assert "no effect" not in babylm(*plan, *as_advised).err
