import json
import math

import pytest
from helpers import CASES, tiny_model

from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import word_id
from babylm.evaluation.fill import encode_with_masks, fill_masks
from babylm.evaluation.learner import Scorer
from babylm.evaluation.texts import score_texts


@pytest.mark.parametrize("text", ["the <mask> ran .", "<mask> ran.", "The <mask>'s ball, <mask>!"])
def test_a_mask_takes_exactly_a_words_place(tokenizer, text):
    ids = tokenizer.encode([text.replace("<mask>", "dog")])[0]
    expected = [tokenizer.mask if token == word_id(tokenizer, "dog") else token for token in ids]
    assert encode_with_masks(tiny_model(tokenizer), text) == expected


def test_fill_and_score_agree(tokenizer):
    trained = tiny_model(tokenizer)
    trained.model.word_head.bias.data[word_id(tokenizer, "dog")] = 9
    [guess] = fill_masks(trained, "the <mask> is big .", top=1)
    [row] = score_texts(Scorer(trained, "pll"), ["the dog is big ."])
    assert guess["word"] == row["words"][1]["word"] == "dog"
    assert -math.log(guess["probability"]) == pytest.approx(row["words"][1]["surprisal"], abs=1e-5)


def test_words_do_not_split_inside_a_character(tokenizer):
    source = json.loads(tokenizer.json) | {"normalizer": None, "decoder": None}
    source["pre_tokenizer"]["add_prefix_space"] = False  # as roberta-base's
    trained = tiny_model(theirs := Tokenizer(json.dumps(source)))
    [row] = score_texts(
        Scorer(trained, "pll"), [(CASES / "non-ascii-words.txt").read_text("utf-8").strip()]
    )
    assert [word["word"] for word in row["words"]] == ["Çocuk", "ağaca", "çıktı", "."]
    trained.model.word_head.bias.data[theirs.encode(["Ç"])[0][0]] = 99
    assert fill_masks(trained, "a <mask>", top=1)[0]["word"] == "<0xC3>"
