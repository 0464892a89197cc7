import json
import pickle

import pytest
import tokenizers
from helpers import write

from babylm.config import Config, DataConfig
from babylm.data.normal_form import normal_form
from babylm.data.prepare import make_text
from babylm.data.sequences import Sequences
from babylm.data.tokenizer import Tokenizer, load_tokenizer
from babylm.messages import UserError


def ids(tokenizer, text):
    return tokenizer.encode([text])[0].tolist()


@pytest.mark.parametrize("text", ["It’s  the café?\r\n", "\ufeffit 's the cafe\u0301 ?"])
def test_untidy_text_has_the_clean_texts_ids(tokenizer, text):
    assert ids(tokenizer, text) == ids(tokenizer, "it's the café ?")


def test_unseen_letters_round_trip(tokenizer):
    assert tokenizer.decode(ids(tokenizer, "é 猫")) == "é 猫"


def test_special_tokens_in_a_text_stay_text(tokenizer):
    for copy in (tokenizer, pickle.loads(pickle.dumps(tokenizer))):
        assert set(ids(copy, "a <mask> b </s><s><pad>")) <= set(tokenizer.ordinary)


def test_words_stay_apart_with_a_tokenizer_that_adds_no_space(tokenizer):
    source = json.loads(tokenizer.json) | {"normalizer": None}
    source["pre_tokenizer"]["add_prefix_space"] = False  # as roberta-base's
    theirs = Tokenizer(json.dumps(source))
    assert theirs.decode(theirs.encode_normal(["the dog is big ."])[0]) == "the dog is big ."


def test_the_quick_encoding_equals_the_librarys(tokenizer):
    texts = [normal_form(t) for t in ("The dog's 1,200 yo-yos...", "“Héllo” -- <mask>", "a")]
    quick, plain = tokenizer.encode_normal(texts), tokenizer.encode(texts)
    assert (quick.ids.tolist(), quick.ends.tolist()) == (plain.ids.tolist(), plain.ends.tolist())


def test_a_files_padding_and_truncation_do_not_leak(tokenizer, tmp_path):
    inner = tokenizers.Tokenizer.from_str(tokenizer.json)
    inner.enable_padding(length=3)
    inner.enable_truncation(3)
    loaded = load_tokenizer(str(write(tmp_path / "tokenizer.json", inner.to_str())))
    assert loaded.encode(["the", "the dog is big ."]).lengths.tolist() == [1, 5]


def test_another_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="is not a tokenizer"):
        load_tokenizer(str(write(tmp_path / "x.json", "{}")))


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
    dog = tokenizer.word_id("dog")
    assert dog in plain.stages[0].train.sequences.ids
    assert dog not in no_dogs.stages[0].train.sequences.ids
    assert no_dogs.about["notes"] == plain.about["notes"]
    assert "other tokens than it gives its words" in backwards.about["notes"][-1]
