import math
from pathlib import Path

import numpy as np
import pytest
from helpers import lab_flags, plain_surprisal, write

import babylm as package
from babylm.data.transforms import TRANSFORMS
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import predict

IPA = ["ðə dɔɡ ɪz bɪɡ .", "ˈwɛɹ ɪz ðə tʃɑ̃ːp ?"]
BRENT = ["yu want tu si D6 bUk", "lUk D*z 6 b7 wIT hIz h&t", "# yu ( 9", "h* yu #"]


def train(babylm, lines, tokenizer, **changes):
    corpus = write(Path("age_1.txt"), "\n".join(lines * 20))
    changes = {"data.tokenizer": tokenizer, "data.distinct": False} | changes
    babylm("train", *lab_flags(corpus, changes), "--run-dir=r")
    return package.load("r")


def heard(model):
    return set(Request.of(model).heard(model).exposures(Request.of(model).heard(model).stages[0]))


def tokens(model, text):
    return [row["token"] for row in model.evaluate("score", text=text, per="token")][:-1]


def test_each_letter_is_one_token_with_its_accents(babylm):
    model = train(babylm, IPA, "letters")
    assert heard(model) == set(IPA) and model.heard_words()["ðə"] > 30
    assert tokens(model, "Ðə tʃɑ̃ːp ɡð ?") == ["ð", "ə", "t", "ʃ", "ɑ̃", "ː", "p", "ɡ", "ð", "?"]
    babylm("train", *lab_flags("age_1.txt", {"data.tokenizer": "r"}), "--run-dir=again")
    assert package.load("again").tokenizer.json == model.tokenizer.json


@pytest.mark.parametrize("transform", [None, "no-spaces"])
def test_phonemes_go_through_unchanged(babylm, transform):
    model = train(babylm, BRENT, "phonemes", **{"data.transform": transform})
    assert heard(model) == {text.replace(" ", "") if transform else text for text in BRENT}
    rows = model.evaluate("score", write(Path("t.csv"), "text,entropy\n# D*z,high\n"), per="token")
    assert [row["token"] for row in rows] == [*"#D*z", "</s>"]
    assert "high" in babylm("evaluate", "score", "--run-dir=r", "--data=t.csv").out
    again = [*lab_flags("age_1.txt", {"data.tokenizer": "r"}), "--run-dir=again"]
    assert "--tokenizer phonemes" in babylm("train", *again, status=2).err


def test_without_spaces_no_token_shows_where_a_word_starts(babylm):
    model = train(babylm, ["It's the dog.", "a cat?"], "letters", **{"data.transform": "no-spaces"})
    assert heard(model) == {"it'sthedog .", "acat ?"}
    assert not any("per_word" in row["metric"] for row in model.evaluate("perplexity"))


@pytest.mark.parametrize(
    ("transform", "has_words"),
    [
        (lambda words, rng: ["".join(words[:2]), *words[2:]], False),
        (lambda words, rng: ["-".join(words)], False),
        (lambda words, rng: words[1:], True),
        (lambda words, rng: [word[::-1] for word in words], True),
    ],
)
def test_words_are_counted_unless_a_students_transform_joins_them(
    babylm, monkeypatch, transform, has_words
):
    with monkeypatch.context() as patched:  # as in a script, which evaluate.py does not import
        patched.setitem(TRANSFORMS, "mine", transform)
        model = train(babylm, ["It's the dog.", "a cat?"], "letters", **{"data.transform": "mine"})
    assert any("per_word" in row["metric"] for row in model.evaluate("perplexity")) == has_words


def test_a_tokens_entropy_is_that_of_the_distribution_that_predicts_it(gpt):
    model, text = package.load(gpt), "the zebras are big ."
    ids = np.array([model.tokenizer.bos, *model.tokenizer.encode([text])[0]])
    rows = model.evaluate("score", text=text, per="token")
    p = predict(model.model, ids, np.array([len(ids)]), np.arange(len(ids)), True).softmax(dim=1)
    assert [row["entropy"] for row in rows] == pytest.approx((-p * p.log()).sum(dim=1), abs=1e-4)
    assert sum(row["surprisal"] for row in rows) == pytest.approx(model.surprisal(text)[0])

    counted = package.evaluate(model, "score", baseline="5-gram", text=text, per="token")
    for n, row in enumerate(counted):
        p = model.baseline("5-gram").distribution(ids[1 : n + 1])
        assert row["entropy"] == pytest.approx(-(p * np.log(p)).sum())


def test_a_masked_model_has_entropies_too_and_a_long_text_keeps_its_row(babylm, run):
    data = write(Path("texts.txt"), "dog " * 200 + "\nthe dog is big .\n")
    flags = ["evaluate", "score", "--data", data, "--set", "per=token"]
    long, *rows = babylm(*flags, "--json").json()
    model = package.load(run)
    ids = model.tokenizer.encode(["the dog is big ."])[0]
    assert long["surprisal"] is None and [row["position"] for row in rows] == [1, 2, 3, 4, 5]
    total = plain_surprisal(model.model, model.tokenizer, ids, "pll")
    assert sum(row["surprisal"] for row in rows) == pytest.approx(total, abs=1e-4)
    p = [row["probability"] for row in model.fill("the <mask> is big .", top=10_000)]
    assert rows[1]["entropy"] == pytest.approx(-sum(x * math.log(x) for x in p), abs=1e-4)
    assert "entropy" in babylm(*flags).out


def test_held_out_utterances_are_never_heard(babylm, corpus):
    texts = package.held_out("demo", corpus)
    model = package.train("demo", corpus=corpus, run_dir="r", seed=3, stage=0)
    assert len(texts) > 10 and not any(Request.of(model).heard(model).has_heard(texts, 6))
    assert all(text in corpus.read_text() for text in texts)
