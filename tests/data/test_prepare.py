"""The cache of what was read, and the tokenizer that is learned from it."""

import shutil
from collections import Counter
from dataclasses import make_dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import SAMPLES, tiny_config, write

from babylm.config import Config, DataConfig, TrainingConfig
from babylm.data import corpus
from babylm.data import prepare as module
from babylm.data.prepare import make_text, open_tokenizer, share_steps
from babylm.data.sequences import Sequences
from babylm.data.sources import Sources
from babylm.data.stages import ORDERS, Split
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import as_keys, word_id
from babylm.messages import UserError


@pytest.fixture
def digest():
    shutil.copytree(SAMPLES / "chat", "c")
    return lambda **more: Sources(DataConfig(**{"corpus": "c"} | more)).digest()


def test_the_cache_serves_the_same_content_anywhere(digest, monkeypatch):
    first = digest()
    shutil.move("c", "moved")
    monkeypatch.setattr(corpus, "_read", lambda *arguments: pytest.fail("read again"))
    assert digest(corpus="moved") == first


def test_the_cache_notices_content_and_settings(digest, tmp_path):
    first, path = digest(), tmp_path / "c/age-one.cha"
    assert digest(as_spoken=True) != first
    write(path, path.read_bytes().replace(b"ball", b"bell"))
    assert digest() != first


def test_a_torn_cache_is_made_again(digest, tmp_path):
    first = digest()
    [path] = (tmp_path / "data-home/cache").iterdir()
    for size in (0, 10, 900):
        write(path, path.read_bytes()[:size])
        assert digest() == first


def test_a_new_setting_is_part_of_the_key(tmp_path):
    extended = make_dataclass("Extended", [("new", int, 0)], bases=(DataConfig,), frozen=True)
    for value in (1, 2, 1):
        Sources(extended(corpus=str(SAMPLES / "chat"), new=value))
    assert len(list((tmp_path / "data-home/cache").iterdir())) == 2


def test_a_learned_tokenizer_has_not_seen_the_held_out_text(tmp_path):
    path = write(tmp_path / "age_0.txt", "the dog ran\n" * 90 + "zigzag zigzag\n" * 10)
    learned = module.prepare(DataConfig(corpus=str(path), tokenizer="train")).tokenizer
    assert word_id(learned, "dog") and word_id(learned, "zigzag") is None


@pytest.fixture
def build(tokenizer):
    def make(corpus, changes=None):
        config = tiny_config({"data.corpus": corpus} | (changes or {}))
        text = make_text(config, tokenizer)
        return text.stages, text.about["left_out"]

    return make


def decoded_texts(tokenizer, sequences):
    return [tokenizer.decode(sequences[index]) for index in range(len(sequences))]


def test_lengths_out_of_bounds_are_counted(build, tmp_path):
    path = write(tmp_path / "age_0.txt", "dog " * 127 + "\nhi .\n" + "dog " * 126 + "\na big dog\n")
    [stage], left_out = build(path, {"data.min_items": 3})
    assert left_out == {"over 128 tokens": 1, "under 3 items": 1}
    assert stage.train.sequences.lengths.tolist() == [126]


@pytest.mark.parametrize("distinct", [False, True])
def test_every_order_hears_the_same_utterances_in_the_same_steps(build, corpus, distinct):
    lines, steps = {}, {}
    for order in ORDERS:
        stages, _ = build(corpus, {"data.order": order, "data.distinct": distinct})
        lines[order] = [ids for stage in stages for ids in as_keys(stage.train.sequences)]
        steps[order] = [stage.steps for stage in stages]
    assert lines["age"] == lines["reversed"][::-1]
    assert lines["shuffled"] != lines["age"] and sorted(lines["age"]) == sorted(lines["shuffled"])
    assert all(steps[order] == steps["age"] for order in ORDERS)


def test_distinct_keeps_an_utterance_at_its_first_age(build, tokenizer, tmp_path):
    write(tmp_path / "c/age_0.txt", "dog\ndog\ncat\nheld\n")
    write(tmp_path / "c/age_1.txt", "cat\ncow\nheld\n")
    stages, left_out = build("c", {"data.distinct": True})
    assert [decoded_texts(tokenizer, s.train.sequences) for s in stages] == [
        ["dog", "cat"],
        ["cow"],
    ]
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
        for chunk in decoded_texts(tokenizer, split.sequences):
            assert len(set(chunk.split()) - {"the", "is", "zigzagging", "."}) <= 1
        animals += {text.split()[1] for text in decoded_texts(tokenizer, split.utterances)}
    assert set(Counter(animals).values()) == {1}


def test_data_sizes_are_nested_and_never_repeat(build, books):
    small, large = (
        build("books-", books | {"data.train_tokens": n})[0][0].train.utterances
        for n in (480, 1200)
    )
    assert Counter(as_keys(small)) < Counter(as_keys(large))
    assert small.lengths.sum() == 480
    with pytest.raises(UserError, match="Give a larger --corpus"):
        build("books-", books | {"data.train_tokens": "5M"})


def test_another_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="is not a tokenizer"):
        open_tokenizer(str(write(tmp_path / "x.json", "{}")))


def test_training_reads_through_encode_and_says_where_it_cannot(tokenizer):
    class Backwards(Tokenizer):
        def encode(self, texts):
            plain = super().encode(texts)
            return Sequences.from_lists(plain[n][::-1].tolist() for n in range(len(plain)))

    class NoDogs(Tokenizer):
        def encode(self, texts):
            return super().encode([text.replace("dog", "cat") for text in texts])

    config = Config(data=DataConfig(corpus="synthetic", tokenizer="train"))
    plain, no_dogs, backwards = (
        make_text(config, kind(tokenizer.json)) for kind in (Tokenizer, NoDogs, Backwards)
    )
    dog = word_id(tokenizer, "dog")
    assert dog in plain.stages[0].train.sequences.ids
    assert dog not in no_dogs.stages[0].train.sequences.ids
    assert no_dogs.about["notes"] == plain.about["notes"]
    assert "other tokens than it gives its words" in backwards.about["notes"][-1]


@pytest.mark.parametrize("seed", range(10))
def test_training_steps_are_shared_out_exactly(seed):
    rng = np.random.default_rng(seed)
    sizes, total = (10 ** rng.uniform(0, 4, 6)).astype(int), int(rng.integers(6, 500))
    stages = [
        SimpleNamespace(number=n, train=Split(*[Sequences.from_lists([[7]] * size)] * 2))
        for n, size in enumerate(sizes)
    ]
    steps = np.array(list(share_steps(stages, TrainingConfig(steps=total)).values()))
    assert steps.sum() == total and steps.min() >= 1
    assert abs(steps - total * sizes / sizes.sum()).max() < 6
