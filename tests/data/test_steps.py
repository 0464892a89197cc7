"""What is asked for is what is heard, whichever steps are combined."""

import random
import re
from collections import Counter

import pytest
from helpers import ROOT, tiny_config, write

from babylm.data.doses import times_heard, words_heard
from babylm.data.normal_form import count_words
from babylm.data.prepare import make_text
from babylm.data.tokens import texts_of, word_id
from babylm.messages import UserError

NOUNS = [f"{a}{b}{c}" for a in "bdfgklmn" for b in "aeiou" for c in ("p", "ck", "sh")]


def lines(seed, count):
    rng = random.Random(seed)
    return [
        f"{' '.join(rng.choices([*NOUNS, *['dog'] * 6], k=rng.randint(2, 5)))} ."
        for _ in range(count)
    ]


@pytest.fixture
def files(tmp_path):
    own = lines(0, 900)
    rows = [f"{6 + n // 300 * 12},t{n // 30},{text}" for n, text in enumerate(own)]
    write(tmp_path / "own.csv", "\n".join(["age_months,transcript,text", *rows]))
    write(tmp_path / "second.txt", "\n".join(own[::2] + lines(1, 600) + own[1::2]))  # They overlap.
    write(tmp_path / "added.txt", "wug zibs .\nthe wugs blick .\n")
    return {"data.corpus": "own.csv", "training.passes": 1, "training.batch_size": 64}


def exposures(text, config):
    heard = Counter()
    for stage in text.stages:
        sequences, counts = times_heard(stage, config)
        for said, times in zip(texts_of(text.tokenizer, sequences), counts, strict=True):
            heard[said] += times
    return +heard


@pytest.mark.parametrize("seed", range(16))
def test_any_combination_of_the_steps(files, seed):
    rng = random.Random(seed)
    changes = files | {"data.tokenizer": rng.choice(["stems", "train"]), "data.vocab_size": 300}
    for option in [
        {"data.remove": r"\bdog\b"},
        {"data.mix": "second.txt", "data.mix_share": rng.choice(["0.3", "0,0.5"])},
        {"data.add": "added.txt", "data.add_count": rng.randint(1, 9)},
        {"data.transform": rng.choice(["reverse", "even-odd"])},
        {"data.train_words": rng.randint(600, 1500)},
        {"data.distinct": True},
    ]:
        changes |= option if rng.random() < 0.6 else {}
    config = tiny_config(changes)
    text = make_text(config)
    heard, data = exposures(text, config), config.data

    assert any(re.search(r"\bdog\b", said) for said in heard) != bool(data.remove)
    held_out = filter(None, [text.mix_validation, *(stage.validation for stage in text.stages)])
    long = {
        t
        for split in held_out
        for t in texts_of(text.tokenizer, split.sequences)
        if count_words(t) > 3
    }
    assert long and not long & heard.keys()  # Two short ones may be the same by chance.
    assert sum(times for said, times in heard.items() if "wug" in said) == (data.add_count or 0)
    if data.train_words:
        assert sum(count_words(said) * times for said, times in heard.items()) == data.train_words


@pytest.mark.parametrize("tokenizer", ["stems", "train"])
def test_a_budget_of_tokens_is_what_is_heard(files, tokenizer):
    changes = {"data.tokenizer": tokenizer, "data.vocab_size": 300, "data.train_tokens": 2000}
    text = make_text(tiny_config(files | changes | {"data.distinct": True, "data.remove": "dog"}))
    assert sum(stage.train.sequences.lengths.sum() for stage in text.stages) == 2000


def test_what_is_removed_is_made_up_from_the_same_age(files, tmp_path):
    table = (tmp_path / "own.csv").read_text()
    write(tmp_path / "own.csv", re.sub(r"(?m)^(6,t\d,)[b-g]\w+", r"\1zap", table))

    def words(more):
        config = tiny_config(files | {"data.train_words": 900} | more)
        text = make_text(config)
        return [words_heard(stage, config, text.tokenizer) for stage in text.stages]

    assert words({"data.remove": "zap"}) == pytest.approx(words({}), abs=10)


@pytest.mark.parametrize("kind", ["stems", "train"])
def test_the_conditions_of_a_comparison_share_a_tokenizer(files, kind):
    def tokenizer(changes):
        return make_text(tiny_config(files | {"data.tokenizer": kind} | changes)).tokenizer

    plain = tokenizer({})
    assert word_id(plain, "dog")
    for changes in (
        {"data.remove": "dog"},
        {"data.remove_matched": "dog"},
        {"data.train_words": 600},
        {"data.add": "added.txt", "data.add_count": 50},
        {"data.transform": "reverse"},
        {"data.distinct": True, "seed": 1},
    ):
        assert tokenizer(changes).json == plain.json
    assert tokenizer({"data.mix": "second.txt"}).json != plain.json


def test_a_new_word_that_an_earlier_runs_tokenizer_lacks_is_refused(files):
    first = make_text(tiny_config(files)).tokenizer
    with pytest.raises(UserError, match="no token for 'blick'"):
        make_text(tiny_config(files | {"data.new_words": "blick", "init_from": "a.pt"}), first)


def test_a_dose_that_an_earlier_releases_stems_cannot_spell_is_refused(files):
    changes = files | {
        "data.add": "added.txt",
        "data.tokenizer": ROOT / "tests/upgrade/stored/lab-run",
    }
    with pytest.raises(UserError, match=r"cannot spell .*data.new_words"):
        make_text(tiny_config(changes))


def test_a_second_corpus_gives_the_same_speakers(tmp_path):
    for name in ("own", "second"):
        rows = [f"6,{role},{name} {role} {n} ." for n in range(40) for role in ("Mother", "Father")]
        write(tmp_path / f"{name}.csv", "\n".join(["age_months,role,text", *rows]))
    config = tiny_config(
        {"data.corpus": "own.csv", "data.mix": "second.csv", "data.roles": "Mother"}
    )
    heard = {said.rsplit(" ", 2)[0] for said in exposures(make_text(config), config)}
    assert heard == {"own mother", "second mother"}


def test_an_age_that_cannot_make_up_for_a_removal_is_named(files, tmp_path):
    table = (tmp_path / "own.csv").read_text()
    write(tmp_path / "own.csv", re.sub(r"(?m)^(6,t\d,)[b-l]\w+", r"\1zap", table))
    text = make_text(tiny_config(files | {"data.train_words": 1800, "data.remove": "zap"}))
    assert [note[:16] for note in text.about["notes"]] == ["Warning: stage 1"]
