from dataclasses import replace

from helpers import SAMPLES, tiny_model

from babylm.data.tokens import word_id
from babylm.evaluation.function_words import find_targets, function_words, read_conllu
from babylm.evaluation.request import Request
from babylm.files import File


def test_conllu_gives_words_as_written():
    [sentence] = read_conllu(File.at(SAMPLES / "tagged.conllu"))
    assert sentence[:4] == [("The", "DET"), ("dog", "NOUN"), ("isn't", "_"), ("in", "ADP")]


def test_a_model_that_always_says_the_is_right_only_there(tokenizer, tmp_path):
    trained = tiny_model(tokenizer)
    trained.model.word_head.bias.data[word_id(tokenizer, "the")] = 100
    words = [("the", "DET"), ("dog", "NOUN"), ("is", "AUX"), ("a", "DET"), ("is", "NOUN")]
    lines = [f"{n}\t{word}\t_\t{tag}" for n, (word, tag) in enumerate(words, 1)]
    (tmp_path / "a.conllu").write_text("\n".join(lines))
    [result] = function_words(replace(Request.of(trained), data="a.conllu"))
    assert {r["subset"]: r["value"] for r in result.rows} == {"AUX": 0, "DET": 0.5, "all": 1 / 3}


def test_each_target_sees_its_whole_chunk(tokenizer):
    trained = tiny_model(tokenizer, {"model.max_tokens": 6})
    targets = find_targets(trained, [[("the", "DET"), ("dog", "NOUN")] * 3])
    assert [(len(ids), place) for ids, place, _ in targets] == [(4, 0), (4, 2), (2, 0)]
