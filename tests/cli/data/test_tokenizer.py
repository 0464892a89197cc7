from helpers import real

from babylm.data.prepare import open_tokenizer


def ids(tokenizer, text):
    return tokenizer.encode([text])[0].tolist()


def test_babybertas_tokenizer():
    tokenizer = open_tokenizer(str(real("babyberta-tokenizer")))
    assert tokenizer.size == 8192
    assert len(ids(tokenizer, "Where is the ball?")) == 5
