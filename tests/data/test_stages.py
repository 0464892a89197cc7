from collections import Counter

import pytest
from helpers import tiny_config, write

from babylm.data.prepare import make_text
from babylm.messages import UserError


@pytest.fixture
def build(tokenizer):
    def make(corpus, changes=None):
        config = tiny_config({"data.corpus": corpus} | (changes or {}))
        text = make_text(config, tokenizer)
        return text.stages, text.about["left_out"]

    return make


def texts(tokenizer, sequences):
    return [tokenizer.decode(sequences[index]) for index in range(len(sequences))]


def test_validation_holds_whole_transcripts(build, tokenizer, tmp_path):
    rows = [f"3,{name},{name} {n}" for name in ("dog", "cat", "cow") for n in range(4)]
    [stage], _ = build(write(tmp_path / "t.csv", "\n".join(["age_months,transcript,text", *rows])))
    train, held = (texts(tokenizer, part.sequences) for part in (stage.train, stage.validation))
    assert (len(train), len(held)) == (8, 4)
    assert {text[:3] for text in train}.isdisjoint(text[:3] for text in held)


def test_a_lone_transcript_gives_up_its_last_lines(build, tokenizer, tmp_path):
    [stage], _ = build(write(tmp_path / "age_0.txt", "\n".join(map(str, range(20)))))
    assert texts(tokenizer, stage.validation.sequences) == ["18", "19"]


def test_lengths_out_of_bounds_are_counted(build, tmp_path):
    path = write(tmp_path / "age_0.txt", "dog " * 127 + "\nhi .\n" + "dog " * 126 + "\na big dog\n")
    [stage], left_out = build(path, {"data.min_items": 3})
    assert left_out == {"over 128 tokens": 1, "under 3 items": 1}
    assert stage.train.sequences.lengths.tolist() == [126]


@pytest.mark.parametrize("distinct", [False, True])
def test_the_three_orders_see_the_same_utterances_in_the_same_steps(build, corpus, distinct):
    lines, steps = {}, {}
    for order in ("age", "reversed", "shuffled"):
        stages, _ = build(corpus, {"data.order": order, "data.distinct": distinct})
        lines[order] = [ids for stage in stages for ids in stage.train.sequences.as_bytes()]
        steps[order] = [stage.schedule for stage in stages]
    assert lines["age"] == lines["reversed"][::-1]
    assert lines["shuffled"] != lines["age"] and sorted(lines["age"]) == sorted(lines["shuffled"])
    assert steps["age"] == steps["reversed"] == steps["shuffled"]


def test_distinct_keeps_an_utterance_at_its_first_age(build, tokenizer, tmp_path):
    write(tmp_path / "c/age_0.txt", "dog\ndog\ncat\nheld\n")
    write(tmp_path / "c/age_1.txt", "cat\ncow\nheld\n")
    stages, left_out = build("c", {"data.distinct": True})
    assert [texts(tokenizer, s.train.sequences) for s in stages] == [["dog", "cat"], ["cow"]]
    assert left_out == {"heard before": 2}


@pytest.fixture
def books(tmp_path):
    for name in ("dog", "cat", "cow", "pig", "frog", "duck"):
        write(tmp_path / f"books-/{name}.txt", f"The {name} is zigzagging. " * 40)
    return {"data.format": "prose", "data.chunks": True, "data.test_fraction": 0.05}


def test_chunks_keep_to_whole_words_of_one_document(build, books, tokenizer):
    [stage], _ = build("books-", books)
    animals = []
    for split in (stage.train, stage.validation, stage.test):
        assert split.sequences.flat().tolist() == split.utterances.flat().tolist()
        assert 120 < split.sequences.lengths.max() <= 126
        for chunk in texts(tokenizer, split.sequences):
            assert len(set(chunk.split()) - {"the", "is", "zigzagging", "."}) <= 1
        animals += {text.split()[1] for text in texts(tokenizer, split.utterances)}
    assert set(Counter(animals).values()) == {1}


def test_data_sizes_are_nested_and_never_repeat(build, books):
    small, large = (
        build("books-", books | {"data.train_tokens": n})[0][0].train.utterances
        for n in (480, 1200)
    )
    assert Counter(small.as_bytes()) < Counter(large.as_bytes())
    assert small.lengths.sum() == 480
    with pytest.raises(UserError, match="Give a larger --corpus"):
        build("books-", books | {"data.train_tokens": "5M"})
