import math
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import TINY, tiny_flags, values_of, write

import babylm as lab
from babylm.data.sequences import Sequences
from babylm.data.stems import find_endings, learn_stems
from babylm.data.vocabulary import restore_tokenizer
from babylm.lab.ngrams import NGram

STEMS = {"data.tokenizer": "stems", "data.vocab_size": 60}


def made_up_language():
    """300 stems, of which most take -ku, fewer -mo, and a few -t. `baku` is common and whole."""
    rng, counts = np.random.default_rng(0), Counter({"baku": 900, "bakuku": 1, ".": 999})
    for number in range(300):
        stem = "".join(rng.choice(list("bdfgaei"), 6))
        counts[stem] = 400 - number
        for ending, share in (("ku", 1), ("mo", 2), ("t", 5)):
            if number % share == 0:
                counts[stem + ending] = 3
    return counts


def pieces(tokenizer, text):
    return [tokenizer.spell(token) for token in tokenizer.encode([text])[0]]


def test_it_finds_the_endings_of_a_language_that_it_has_never_met():
    counts = made_up_language()
    assert find_endings(counts) == ["ku", "mo", "t"]
    tokenizer, stem = learn_stems(counts, 100), list(counts)[3]
    assert pieces(tokenizer, f"{stem.title()}mo baku.") == [stem, "-mo", "baku", "."]
    assert pieces(tokenizer, "wugku wug") == ["<rare>", "-ku", "<rare>"]


def test_any_text_comes_back_whole_and_survives_saving():
    tokenizer, rng = learn_stems(made_up_language(), 50), np.random.default_rng(1)
    words = [*made_up_language(), "ku", "zzzku", "é", "?", "鱼"]
    texts = [" ".join(rng.choice(words, rng.integers(0, 6))) for _ in range(200)]
    for copy in (
        tokenizer,
        restore_tokenizer(tokenizer.json),
        pickle.loads(pickle.dumps(tokenizer)),
    ):
        halves = [copy.encode(texts[:99]), copy.encode(texts[99:])]
        assert copy.texts(Sequences.join(halves)) == texts


def test_a_rare_stem_costs_its_spelling_whether_or_not_it_was_heard():
    counts = made_up_language()
    tokenizer, heard = learn_stems(counts, 50), [word for word in counts if len(word) == 6][-1]
    unigram = NGram(1, tokenizer.encode(list(counts)), tokenizer)
    rare, unheard, longer = unigram.surprisal([heard, "zzzzzz", "zzzzzzz"])
    per_letter = math.log(len(set("".join(counts))) + 2)
    assert unheard == pytest.approx(rare) == pytest.approx(longer - per_letter)
    tokens = -np.log(unigram.distribution([])[[tokenizer.rare, tokenizer.eos]]).sum()
    assert rare == pytest.approx(tokens + 7 * per_letter)


@pytest.mark.parametrize("kind", ["train", "stems"])
def test_a_new_word_is_a_token_though_it_is_never_heard(no_report, corpus, kind):
    changes = {"data.tokenizer": kind, "data.new_words": "Wug,dax", "training.quick_pairs": 0}
    tokenizer = lab.train("demo", corpus=corpus, settings=changes, stage=0).tokenizer
    assert pieces(tokenizer, "the wug is dax .") == ["the", "wug", "is", "dax", "."]
    if kind == "stems":
        assert pieces(tokenizer, "wugs") == ["wug", "-s"]


@pytest.mark.slow
@pytest.mark.parametrize("share", [0, 1])
def test_everything_takes_the_stems_tokenizer(babylm, corpus, share):
    flags = tiny_flags(corpus, STEMS | {"next_token.share": share})
    babylm("train", *flags, "--run-dir", "r", "--stage", 1)
    babylm("train", "--resume", "--run-dir", "r")
    model = lab.load("r/stage-3.pt")
    short, long = model.score(["the wugs are big .", "the wuggles are big ."])
    assert [word["word"] for word in short["words"]][:5] == ["the", "wugs", "are", "big", "."]
    extra = long["words"][1]["surprisal"] - short["words"][1]["surprisal"]
    assert extra == pytest.approx(3 * model.tokenizer.letter_cost)
    if share:
        assert all(text.startswith("the wugs") for text in model.generate("the wugs"))
        found = values_of(model.evaluate("perplexity"))
        assert found["all", "nats_per_word"] > math.log(found["all", "perplexity"])
    else:
        assert len(model.fill("the <mask>'s dog .")) == 5
        assert "stems tokenizer" in babylm("evaluate", "export", "--run-dir", "r", status=2).err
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
        TINY | STEMS | {"data.vocab_size": 8, "data.corpus": "speech.txt", "training.passes": 1}
    )
    model = lab.train("demo", run_dir="r", settings=changes | {"data.train_fractions": 0.6})
    assert model.tokenizer.word_id(nouns[-1]) is None

    swaps = lab.evaluate(model, "word-order", lengths=7, items=True)
    assert swaps and {item["original"] for item in swaps} <= set(lines)
    guesses = lab.evaluate(model, "function-words", items=True)
    assert {item["before"].split()[-2] for item in guesses if item["word"] == "by"} == {"the"}


def test_a_familiar_word_without_a_token_costs_no_more_than_an_unheard_one():
    tokenizer = learn_stems(made_up_language() | Counter({"bbbbku": 50}), 100)
    heard, unheard = (tokenizer.encode([word]) for word in ("bbbbku", "ddddku"))
    assert heard[0].tolist() == unheard[0].tolist()
    assert list(heard.flat_spellings()) == ["bbbb", ""]


def test_a_setting_that_another_stands_in_for_is_refused(babylm, corpus):
    plan = ["train", "--recipe", "lab", "--corpus", corpus, "--dry-run", "--max-steps", 0]
    assert "no effect" not in babylm(*plan).err
    assert "no effect" in babylm(*plan, "--set", "training.batch_size=8", status=2).err
    as_advised = ["--set", "training.batch_size=8", "--set", "training.batch_tokens=null"]
    assert "no effect" not in babylm(*plan, *as_advised).err
