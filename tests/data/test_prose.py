import random
import textwrap

from helpers import SAMPLES
from plain_corpus import read_corpus

from babylm.config import DataConfig
from babylm.data.read_text import paragraphs, split_sentences


def test_sentences():
    text = 'Dr. Owl sat down. "Who?" asked he. It cost 2.50! "Go." _Then_ he left'
    expected = ["Dr. Owl sat down.", '"Who?" asked he.', "It cost 2.50!", '"Go."', "Then he left"]
    assert list(split_sentences(text)) == expected


def test_wrapping_at_any_width_is_undone():
    rng, words = random.Random(0), ["the", "well-known", "heron", "stood.", "Why?"]
    for width in range(20, 90):
        book = [" ".join(rng.choices(words, k=40)) for _ in range(3)]
        wrapped = "\n\n".join(textwrap.fill(paragraph, width) for paragraph in book)
        assert list(paragraphs(wrapped.split("\n"))) == book


def test_a_file_is_a_document_in_one_stage():
    corpus = read_corpus(DataConfig(corpus=str(SAMPLES / "prose.txt"), format="prose"))
    [document] = corpus.stages[1]
    assert (
        document.utterances[1] == "nothing moved but the water , and the water moved very little ."
    )
    assert len(document.utterances) == 5
