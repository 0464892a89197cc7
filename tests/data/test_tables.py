"""Plain tables and childes-db's."""

import csv
import random

import pytest
from helpers import write
from plain_corpus import read_corpus

from babylm.config import DataConfig
from babylm.data.records import read_records
from babylm.files import File
from babylm.messages import UserError

DB = "transcript_id,utterance_order,speaker_role,target_child_age,type,gloss\n"


def read(path, text, **settings):
    return read_corpus(DataConfig(corpus=str(write(path, text)), **settings))


def heard(corpus):
    return {n: [u for t in found for u in t.utterances] for n, found in corpus.stages.items()}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", 'age_months,text\n14.5,"Yes, it is."\n'),
        ("a.CSV", 'My recordings\n\n Text , Age Months \n"Yes, it is.",14.5\n,\n\n'),
        ("a.csv", "sep=;\nAGE_MONTHS;text;;\n14,5;Yes, it is.;;\n"),
        ("a.tsv", "age_months\ttext\n14.5\tYes, it is.\n"),
        ("a.jsonl", '{"Age months": "14.5", "text": "Yes, it is."}\n\n'),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, text):
    [transcript] = read(tmp_path / name, text).stages[2]
    assert (transcript.age, transcript.utterances) == (14.5, ["yes , it is ."])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("age,text\n3,hi\n", "needs a header row with the columns age_months, text"),
        ("age_months,text\n3,hi\ntwo,hi\n", "line 3: age_months is 'two'"),
        ("age_months,text\n3,yes, it is\n", "line 2 has 3 cells"),
        ('age_months,text\n3,"hi\n4,there\n', "line 2 has a stray quotation mark"),
    ],
)
def test_a_broken_table_names_the_cause(tmp_path, text, cause):
    with pytest.raises(UserError, match=cause):
        read(tmp_path / "a.csv", text)


def test_a_missing_age_is_counted_and_never_zero(tmp_path):
    corpus = read(tmp_path / "a.csv", "age_months,text\n,one\nNA,two\n30,three\n")
    assert heard(corpus) == {3: ["three"]}
    assert corpus.left_out == {"no age": 2}


@pytest.mark.parametrize("separator", ",;\t")
def test_whatever_a_spreadsheet_writes_is_read_back(tmp_path, separator):
    rng = random.Random(0)
    texts = ["x" + "".join(rng.choices("a ,;\t\"'é", k=8)) for _ in range(200)]
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("n", "text"), *enumerate(texts)])
    rows = read_records(File.at(tmp_path / "a.csv"), ["n", "text"])
    assert [row["text"] for _, row in rows] == texts


def test_childes_db_rows(tmp_path):
    rows = [
        "10,1,Father,400,declarative,later",
        "9,10,Mother,400,imperative_emphatic,choo+choo all_gone",
        "9,9,Mother,400,trail off question,null",
        "9,2,Mother,400,trail off,nan",
        "9,3,Child,400,declarative,mine",
        "9,4,Mother,400,declarative,the xxx",
    ]
    corpus = read(tmp_path / "a.csv", DB + "\n".join(rows))
    assert heard(corpus) == {2: ["nan .", "null ?", "choo choo all gone !", "later ."]}
    assert corpus.left_out == {"speaker's role": 1, "unintelligible": 1}


def test_the_age_unit_is_decided_once_for_all_files(tmp_path):
    young = read(tmp_path / "db/young.csv", DB + "1,1,Mother,60,declarative,hi\n")
    assert list(young.stages) == [6]
    assert "as months" in young.notes[0]
    assert list(read_corpus(DataConfig(corpus="db", age_unit="days")).stages) == [1]
    write(tmp_path / "db/old.csv", DB + "2,1,Mother,365.25,declarative,hi\n")
    both = read_corpus(DataConfig(corpus="db"))
    assert list(both.stages) == [1, 2]
    assert "as days" in both.notes[0]


def test_aochildes_is_in_days(tmp_path):
    write(tmp_path / "data-home/aochildes/a.csv", DB + "1,1,Mother,60,declarative,hi\n")
    assert list(read_corpus(DataConfig(corpus="aochildes")).stages) == [1]
