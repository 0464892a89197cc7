from collections import Counter

from babylm.data import synthetic


def test_no_test_sentence_is_in_the_corpus(speech):
    tested = {text for pairs in synthetic.pairs().values() for pair in pairs for text in pair}
    assert len(tested) > 2000
    assert tested.isdisjoint(text for transcript in speech for text in transcript.utterances)


def test_word_frequency_alone_scores_exactly_half(speech):
    counts = Counter(word for t in speech for text in t.utterances for word in text.split())
    for pairs in synthetic.pairs().values():
        totals = [[sum(counts[word] for word in text.split()) for text in pair] for pair in pairs]
        assert sum(good > bad for good, bad in totals) == sum(good < bad for good, bad in totals)


def test_a_construction_is_unheard_before_its_age(speech):
    ages = [t.age for t in speech if any("herself" in text for text in t.utterances)]
    assert min(ages) == 36  # the start of stage 4


def test_every_construction_that_is_tested_is_heard_from_the_year_in_its_name(speech):
    def last_three(text):
        return tuple(text.split()[-4:-1])

    for name, pairs in synthetic.pairs().items():
        endings = {last_three(good) for good, _ in pairs}
        ages = [t.age for t in speech if not endings.isdisjoint(map(last_three, t.utterances))]
        assert name.startswith(f"age_{int(min(ages) // 12) + 1}-")


def test_no_trigram_tells_the_two_numbers_apart_across_a_phrase():
    """The trigrams that favour one good sentence are those that favour its twin's bad one."""

    def trigrams(text):
        words = ["<s>", "<s>", *text.split(), "</s>"]
        return Counter(zip(words, words[1:], words[2:], strict=False))

    pairs = synthetic.pairs()["age_6-agreement_across_a_phrase"]
    for (good, bad), (twin_good, twin_bad) in zip(pairs[::2], pairs[1::2], strict=True):
        assert trigrams(good) + trigrams(twin_good) == trigrams(bad) + trigrams(twin_bad)
