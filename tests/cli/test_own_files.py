"""Files as users really save them are read rightly, or refused with the cause."""

import json
from pathlib import Path

import pytest
from helpers import CASES, tiny_flags, values_of, write

import babylm as lab
from babylm.data.normal_form import normal_form
from babylm.data.records import read_texts
from babylm.files import File
from babylm.tables import read_csv


@pytest.fixture
def evaluate(babylm, gpt):
    def call(task, data, *more, status=0):
        flags = ["--model", gpt / "stage-3.pt", "--data", CASES / data, "--json"]
        return babylm("evaluate", task, *flags, *more, status=status)

    return call


@pytest.mark.parametrize(
    ("task", "data", "cause"),
    [
        (
            "contrasts",
            "region-clitic.csv",
            'Item 1 of region-clitic has a region that ends inside the word "dog\'s"',
        ),
        ("contrasts", "region-elision.csv", "l'ami"),
        ("contrasts", "region-per-row.csv", "join them with |"),
        ("contrasts", "gym-mean.json", "the metric 'mean'"),
        ("pairs", "pairs-0-is-good.tsv", "line 1 has more than a sentence"),
        ("pairs", "workbook/determiners.xlsx", "workbook. Save each sheet as CSV"),
        ("score", "workbook/determiners.xlsx", "workbook. Save each sheet as CSV"),
        ("score", "add-list.txt", "line 1 has more than a sentence"),
    ],
)
def test_a_refusal_names_the_cause(evaluate, task, data, cause):
    assert cause in evaluate(task, data, status=2).err


@pytest.mark.parametrize(
    ("task", "data", "options", "said"),
    [
        ("pairs", "workbook", [], "Not read: determiners.xlsx. It is a workbook"),
        ("pairs", "pairs-good-first.txt", [], "--set first=good"),
        (
            "pairs",
            "prefix-pairs.csv",
            ["good=good_continuation", "bad=bad_continuation"],
            "single word",
        ),
        ("score", "word-per-row.tsv", ["column=word", "per=word"], "single word"),
        ("contrasts", "stimulus-column.csv", [], "match: 'the dogs are happy .'"),
        ("contrasts", "unheard-comma.csv", [], "1 lost marks that it never heard"),
    ],
)
def test_what_was_assumed_or_skipped_is_said(evaluate, task, data, options, said):
    assert said in evaluate(task, data, *(w for option in options for w in ("--set", option))).err


def test_a_pair_with_a_mark_that_was_never_heard_is_not_heard(gpt):
    rows = [
        {"sentence_good": f"we see{mark} it .", "sentence_bad": "we it see ."} for mark in ("", ",")
    ]
    plain, comma = lab.load(gpt).evaluate("pairs", rows, items=True, as_typed=True)
    assert (comma["rarest_word"], comma["rarest_word_count"]) == (",", 0) and plain[
        "rarest_word"
    ] != ","


class Words:
    def surprisal(self, texts):
        return [len(text.split()) + 3 * ("dogs is" in text or "cat are" in text) for text in texts]


@pytest.mark.parametrize("suite", ["gym-or.json", "gym-greater.json"])
def test_syntaxgyms_or_and_greater(suite):
    found = values_of(lab.evaluate(Words(), "contrasts", CASES / suite))
    assert found["all", "accuracy"] == 1 and found["all", "effect"] == pytest.approx(3)


def test_syntaxgyms_star_is_the_sum_of_the_regions(evaluate):
    assert values_of(evaluate("contrasts", "gym-star.json").json())["all", "accuracy"] == 1


def test_a_word_has_the_position_that_the_user_counts(evaluate):
    rows = evaluate("score", "word-positions.csv", "--set=per=word", "--set=as_typed=true").json()
    assert [row["word"] for row in rows if row["position"] == 5] == ["the", "the"]
    assert [row["word"] for row in rows if row["position"] == 4] == ["ran", ",", "ran"]
    assert [row["position"] for row in rows if row["word"] == "</s>"] == [9, 9]


@pytest.mark.parametrize(
    "name", ["maze.txt", "ibex.txt", "list.txt", "bullets.txt", "speakers.txt"]
)
def test_a_layout_is_never_added_as_speech(babylm, corpus, name):
    path = CASES / f"add-{name}"
    said = babylm("train", *tiny_flags(corpus, {"data.add": path}), "--dry-run", status=2).err
    assert "line 1" in said and path.read_text().splitlines()[0][:20] in said


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("italian", ["dallo all'amico .", "dov'è la palla ?"] * 2),
        ("dutch", ["ik zie 't paard .", "we eten 's avonds ."] * 2),
        ("greek-question", ["θέλεις λίγο νερό ?"] * 2),
        ("direction-marks", ["הכלב רץ מהר ."] * 2),
        ("wiki-titles.txt", ["the dog is a pet .", "dogs need water ."]),
    ],
)
def test_the_same_speech_gives_the_same_text(babylm, name, lines):
    printed = babylm("data", "inspect", CASES / name, "--text").out
    assert [line.split("\t")[1] for line in printed.splitlines()] == lines


@pytest.mark.parametrize(
    ("spaced", "written"),
    [
        ("cos' è quell' uomo", "Cos’è quell’uomo"),
        ("σ' αγαπώ ;", "Σ'αγαπώ;"),
        ("'t is mooi", "\u2066’t Is\u2060 mooi\u2069"),
        ("i 'm sure he don 't", "I'm sure he don't"),
    ],
)
def test_more_of_their_kind(spaced, written):
    assert normal_form(spaced) == normal_form(written)


def test_english_apostrophes_join_no_words():
    for text in ("the dogs' ears", "goin' out", "say 'big cat' again", "we zien 'm"):
        assert len(normal_form(text).replace(" ' ", " ").split()) == len(text.split())


def test_a_wordbank_entry_loses_its_marks(babylm):
    folder = CASES / "wordbank-marks"
    babylm("train", *tiny_flags(folder / "speech.csv"))
    babylm("evaluate", "acquisition", "--data", folder / "wordbank.csv", "--set", "min_uses=1")
    [table] = Path("runs").glob("*/results/acquisition/*.csv")
    assert [row["frequency"] for row in read_csv(table)] == ["9"] * 5


def test_text_without_spaces_is_refused(babylm):
    said = babylm(
        "train", "--recipe=lab", "--corpus", CASES / "mandarin", "--dry-run", status=2
    ).err
    assert "no spaces" in said and "Divide it into words" in said


def test_what_a_second_corpus_loses_is_counted(babylm, corpus):
    changes = {"data.mix": CASES / "mix-long-lines.txt", "data.mix_share": 0.02}
    said = babylm("train", *tiny_flags(corpus, changes), "--dry-run").err
    assert "3 over 128 tokens, in data.mix" in said


def test_a_users_item_id_is_kept_beside_the_studys(babylm, corpus, tmp_path):
    rows = [
        {"sentence_good": f"{a} see it .", "sentence_bad": "it see .", "item_id": "x"}
        for a in ("i", "we")
    ]
    pairs = write(tmp_path / "p.jsonl", "\n".join(map(json.dumps, rows)))
    flags = ["--seeds", 1, "--stage", 1, "--condition", "a", "--task", f"pairs={pairs}"]
    babylm("study", "s", *tiny_flags(corpus), *flags)
    items = read_csv(Path("s/items.csv"))
    assert [item["user_item_id"] for item in items] == ["x", "x"]
    assert len({item["item_id"] for item in items}) == 2


def test_a_linguists_star_in_a_table_is_no_token(gpt, tmp_path):
    def surprisals(star):
        path = write(
            tmp_path / "p.csv", f"sentence_good,sentence_bad\nwe see it .,{star}it see we .\n"
        )
        rows = [
            {"item": 1, "condition": c, "sentence": f"{m}it | see"}
            for c, m in (("a", ""), ("b", star))
        ]
        [pair], regions = (
            lab.load(gpt).evaluate(*x, items=True) for x in (("pairs", path), ("contrasts", rows))
        )
        return pair["surprisal_bad"], [row["surprisal"] for row in regions]

    assert surprisals("*") == surprisals("") == surprisals("??")


@pytest.mark.parametrize("odd", ["Sentence", "Plural:", "MOT: a wug.", "(pl. wugs)"])
def test_even_one_odd_line_is_not_added(babylm, corpus, tmp_path, odd):
    path = write(tmp_path / "a.txt", "This wug is here.\n" * 4 + odd)
    assert "line 5" in babylm("train", *tiny_flags(corpus, {"data.add": path}), status=2).err


@pytest.mark.parametrize("header", ["", "sentence\n"])
def test_a_csv_of_one_column_loses_its_quotes_and_refuses_a_broken_cell(tmp_path, header):
    cells = '"well, he said ""no"" ."\nthe cat ran .\n"hi" she said .\n'
    found = read_texts(File.at(write(tmp_path / "a.csv", header + cells)), "")
    assert [text for text, _ in found] == [
        'well, he said "no" .',
        "the cat ran .",
        '"hi" she said .',
    ]
    with pytest.raises(lab.UserError, match="line break"):
        read_texts(File.at(write(tmp_path / "b.csv", header + '"the dog is\nbig ."\n')), "")


@pytest.mark.parametrize(
    ("task", "content", "cause"),
    [
        ("pairs", "the dog is big .,1\nthe dog are big .,0\n", "looks like labels"),
        ("score", "the dog is big .;1\nthe dog are big .;0\n", "looks like labels"),
        ("contrasts", "item_number,condition_name,region_number,content\n1,a,1,the\n", "with |"),
    ],
)
def test_a_refusal_names_the_layout(babylm, gpt, tmp_path, task, content, cause):
    data = write(tmp_path / "mine.csv", content)
    assert cause in babylm("evaluate", task, "--run-dir", gpt, "--data", data, status=2).err


def test_a_corpus_with_speakers_is_scored_as_one_under_any_name(gpt):
    rows = lab.load(gpt).evaluate("score", CASES / "childes.train.txt")
    assert [row["text"] for row in rows] == ["where is the red ball ?", "it is under the sofa ."]


def test_markers_in_a_corpus_are_counted(babylm):
    assert "3 lines have a marker" in babylm("data", "inspect", CASES / "end-markers.txt").err


def test_an_age_may_be_in_years_and_months(babylm, tmp_path):
    table = write(tmp_path / "ages.csv", "age_months,text\n2;03,a dog .\n1;11.29,a cat .\n")
    assert babylm("data", "inspect", table, "--text").out == "2\ta cat .\n3\ta dog .\n"


def test_aochildes_has_no_clinical_transcripts(babylm, tmp_path):
    header = (
        "gloss,type,speaker_role,target_child_age,transcript_id,utterance_order,collection_name"
    )
    rows = [
        "a dog,declarative,Mother,400,1,1,Eng-NA",
        "a cat,declarative,Mother,400,2,1,Clinical-MOR",
    ]
    file = write(tmp_path / "data-home/aochildes/own.csv", "\n".join([header, *rows]))
    assert babylm("data", "inspect", "aochildes", "--text").out == "2\ta dog .\n"
    assert "a cat" in babylm("data", "inspect", file.parent, "--text").out


def test_one_pair_prints_its_margin_and_no_artefact_that_it_lacks(babylm, gpt, tmp_path):
    data = write(tmp_path / "one.csv", "sentence_good,sentence_bad\nthe dogs are .,the dogs is .\n")
    printed = babylm("evaluate", "pairs", "--model", gpt / "stage-1.pt", "--data", data).out
    assert "margin_nats" in printed and "too_long" not in printed and "in_training" not in printed
