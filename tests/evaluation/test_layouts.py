"""A test's file is read rightly, or refused. It is never guessed at."""

import pytest
from helpers import CASES, write

import babylm as lab
from babylm.evaluation.read_pairs import read_suite
from babylm.lab.child_speech import error_pairs
from babylm.lab.morphemes import MORPHEMES, is_irregular_past
from babylm.lab.wordbank import read_words

PAIRS = [("the dog is big .", "the dog are big ."), ("we see it .", "we sees it .")]
PAIRS += [("she can jump .", "she can jumping ."), ("i like these cats .", "i like these cat .")]
LAYOUTS = [
    *(
        "agr\t{g}\tTrue\nagr\t{b}\tFalse",
        "OK {g}\n{b}",
        "s{n}a {g}\ns{n}b {b}",
        "{g}\n{b}\n{b} too\n",
    ),
    "True\tagr\t{g}\nFalse\tagr\t{b}",
    *("good\tmatch\t{g}\nbad\tmismatch\t{b}", "{g} +\n{b} -", "{g} ✅\n{b} ❌", "{g}\n{b} ??"),
    *("{g}\nx {b}", "ok {g}\n{b}", "{g}\n{b} - wrong", "{g}\n{b} WRONG", "{g} → {b}"),
    "Part {n}\n{g}\n{b}",
    *("{n}a. {g}\n{n}b. *{b}", "({n}) a. {g}\n({n}) b. *{b}", "{n} {g}\n{n} {b}", "a) {g}\nb) {b}"),
    *("TRUE {g}\nFALSE {b}", "OK {g}\nNO {b}", "right {g}\nwrong {b}", "G: {g}\nU: {b}"),
    *("acceptable,{g}\nunacceptable,{b}", "{g} good\n{b} bad", "{g} (ok)\n{b} (odd)", "{g}\n?{b}"),
    *("{g},{b}", "{g}, {b}", "{g} {b}", "{g} | {b}", "{g};{b}", '"{g}","{b}"', "{g} / {b}"),
    *("{g}\n#{b}", "+ {g}\n- {b}", "{n},1,{g}\n{n},0,{b}", "{g}\n*{b}", "1\t{n}\t{g}\n0\t{n}\t{b}"),
]


@pytest.mark.parametrize("marks", [True, False])
@pytest.mark.parametrize(("name", "first"), [("a.txt", None), ("a.csv", "bad")])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_good_first_layout_is_never_read_backwards(tmp_path, layout, name, first, marks):
    pairs = [(g, b) if marks else (g[:-2], b[:-2]) for g, b in PAIRS]
    text = "\n".join(layout.format(n=n, g=g, b=b) for n, (g, b) in enumerate(pairs, 1))
    try:
        [found] = read_suite(write(tmp_path / name, text), first).values()
    except lab.UserError as error:
        assert "sentence_good" in str(error) or "labels its lines" in str(error)
    else:
        assert [(pair.good, pair.bad) for pair in found] == pairs


@pytest.mark.parametrize(
    "text",
    [
        "sentence,violation\n{g},no\n{b},yes",
        "has_error\ttext\nFALSE\t{g}\nTRUE\t{b}",
        "good\nbad\n{g}\n{b}",
        "sentence_good\nsentence_bad\n{g}\n{b}",
        "Good one\nBad one\n{g}\n{b}",
        "text,ошибка\n{g},0\n{b},1",
        "sentence,*\n{g},0\n{b},1",
    ],
)
def test_a_header_that_turns_the_labels_round_is_not_passed_over(tmp_path, text):
    with pytest.raises(lab.UserError, match="sentence_good"):
        read_suite(write(tmp_path / "a.txt", text.format(g=PAIRS[0][0], b=PAIRS[0][1])))


@pytest.mark.parametrize("labels", [("", ""), ("True\t", "False\t")])
def test_unrelated_neighbours_are_not_taken_for_pairs(tmp_path, labels):
    lines = [labels[n % 2] + good for n, (good, _) in enumerate(PAIRS)]
    with pytest.raises(lab.UserError, match="no pairs"):
        read_suite(write(tmp_path / "a.txt", "\n".join(lines)))


def test_all_the_good_lines_and_then_all_the_bad_ones(tmp_path):
    path = write(tmp_path / "a.txt", "\n".join(pair[side] for side in (0, 1) for pair in PAIRS))
    with pytest.raises(lab.UserError, match="no pairs"):
        read_suite(path)


def test_a_learners_own_mistakes_are_shown():
    class Faulty:
        def surprisal(self, texts):
            yield int("its own")

    class Signed:
        def surprisal(self, texts):
            return [-len(text) for text in texts]

    with pytest.raises(ValueError, match="its own"):
        lab.evaluate(Faulty(), "pairs", limit=1)
    with pytest.raises(lab.UserError, match="log probabilities"):
        lab.evaluate(Signed(), "pairs", limit=1)


def test_a_wordbank_item_is_its_word(tmp_path):
    assert read_words(CASES / "wordbank-endings/wordbank.csv")[0][-1].forms == ("sarto",)
    assert [w.name for w in read_words(CASES / "wordbank-notes/wordbank.csv")[0]][-2:] == [
        "鱼",
        "鸡",
    ]
    items = {
        "gentil/le": "gentil",
        "heureux/se": "heureux",
        "soda/pop": "soda/pop",
        "le/la": "le/la",
    }
    path = write(tmp_path / "w.csv", "definition,16\n" + "".join(f"{item},1\n" for item in items))
    assert [word.name for word in read_words(path)[0]] == list(items.values())


@pytest.mark.parametrize(
    ("line", "kind", "good"),
    [
        ("he goed [= went] home .", "overregularised", "he went home ."),
        ("two foot [= foots] [*] .", "inflection", "two foots ."),
        ("he walk [* 0ed] home .", "inflection", "he walked home ."),
        ("she go [* m:03s] there .", "inflection", "she goes there ."),
    ],
)
def test_other_ways_to_mark_an_error(line, kind, good):
    assert [(found, pair.good) for found, pair in error_pairs(line)] == [(kind, good)]
    assert not list(error_pairs("i want it [= the ball] ."))


def test_only_pasts_are_pasts_and_only_what_cannot_contract_is_uncontractible():
    twos = ["he bit", "daddy went", "little bit", "it's stuck", "the saw", "all made", "turn left"]
    assert [is_irregular_past(*two.split()[::-1]) for two in twos] == [True] * 2 + [False] * 5
    spoiled = MORPHEMES["uncontractible_auxiliary"].spoiled
    assert not spoiled("what are you doing ?")
    assert spoiled("are you doing it ?") and spoiled("what were you doing ?")
