import json
import pickle

import pytest
import tokenizers
from helpers import small_tokenizer

from babylm.data.normal_form import normal_form
from babylm.data.tokenizer import Tokenizer, load_tokenizer, train_tokenizer


@pytest.fixture
def tokenizer():
    return small_tokenizer()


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


def test_a_files_padding_and_truncation_do_not_leak(tokenizer):
    inner = tokenizers.Tokenizer.from_str(tokenizer.json)
    inner.enable_padding(length=3)
    inner.enable_truncation(3)
    loaded = load_tokenizer(inner.to_str())
    assert loaded.encode(["the", "the dog is big ."]).lengths.tolist() == [1, 5]


def test_a_common_word_is_one_token_and_a_new_one_is_spelled_in_pieces():
    tokenizer = train_tokenizer(["the dog is big ."] * 5, vocab_size=300)
    tokens = ids(tokenizer, "The dogs.")
    assert [tokenizer.decode([token]) for token in tokens] == ["the", "dog", "s", "."]
    assert tokenizer.starts_item[tokens].tolist() == [True, True, False, True]


def test_the_vocabulary_has_the_special_tokens_every_byte_and_as_many_merges_as_fit():
    tokenizer = train_tokenizer(["the dog is big ."] * 5, vocab_size=5 + 256 + 3)
    assert tokenizer.size == 264 and len(tokenizer.ordinary) == 259
    special = [tokenizer.mask, tokenizer.pad, tokenizer.unk, tokenizer.bos, tokenizer.eos]
    assert tokenizer.decode(special) == "<mask><pad><unk><s></s>"
