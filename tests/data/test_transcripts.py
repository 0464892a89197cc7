"""Corpus files as people really save them, and the text and ages that they must give."""

import io
import shutil
import zipfile

import pytest
from helpers import CASES, SAMPLES, write
from plain_corpus import read_corpus

from babylm.config import DataConfig
from babylm.messages import UserError

DB = "transcript_id,utterance_order,speaker_role,target_child_age,type,gloss\n"
AGE_TWO = [
    "do you want to go to the café ?",
    "we need our shoes first .",
    "these are yours .",
    "because it's cold outside .",
]


def read(path, **settings):
    return read_corpus(DataConfig(corpus=str(path), **settings))


def heard(path, **settings):
    return {
        n: [u for t in ts for u in t.utterances] for n, ts in read(path, **settings).stages.items()
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("letters.cha", {3: ["bạn lại đây ạ ."]}),
        ("elision.cha", {3: ["l'oiseau chante ."] * 2}),
        ("nbsp.cha", {3: AGE_TWO}),
        ("numbered-overlap.cha", {3: ["put it over there ."]}),
        ("chi-role-child.cha", {2: ["the kettle is hot ."]}),
        ("thousands.csv", {2: ["where is it ?"], 4: ["is it three ?"]}),
        ("age_3_months.txt", {1: ["where is it ?"]}),
        ("two-targets.cha", {5: ["coats on everyone ."]}),
        ("role-with-space.csv", {2: ["na ."]}),
        ("transcript-id.csv", {2: ["where is it", "here"]}),
        ("childes.train", {1: ["who hid the spoon ?"]}),
        ("missing-colon.cha", {3: [AGE_TWO[0], *AGE_TWO[2:]]}),
    ],
)
def test_the_right_text_at_the_right_age(name, expected):
    assert heard(CASES / name) == expected


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("age-2-06.csv", None, "as if 2;06 had been split"),
        ("unquoted-comma.csv", None, "line 2: the text seems to run on"),
        ("db.csv", DB + '1,1,Mother,"1,096",question,what\n', "may be days or a fraction"),
        ("age_3m.txt", "hi\n", "may or may not be a unit"),
        (
            "a.cha",
            ("@ID:\teng|x|CHI|2.06||||Target_Child|||\n@Participants:\tM Mother\n*M:\thi .\n"),
            "written as '2.06'",
        ),
        ("a.xlsx", "PK", "Save each sheet as CSV"),
    ],
)
def test_what_is_ambiguous_gets_a_message(tmp_path, name, text, cause):
    with pytest.raises(UserError, match=cause):
        read(write(tmp_path / name, text) if text else CASES / name)


@pytest.mark.parametrize(
    ("name", "months"),
    [
        ("age_2;06", 30),
        ("age_2.5", 30),
        ("age_2y6m", 30),
        ("age_3_months_1", 3),
        ("age_6mo_2", 6),
        ("age_1,5", 18),
        ("AGE_18-24_months", 18),
        ("age_2_day_1", 24),
        ("age_3_mom", 36),
    ],
)
def test_ages_in_names(tmp_path, name, months):
    [[transcript]] = read(write(tmp_path / f"{name}.txt", "hi\n")).stages.values()
    assert transcript.age == months


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "age_months,speaker,text\n9,*CHI:,me go .\n9,MOT,yes .\n"),
        (
            "a.csv",
            ("age_months,speaker_role,speaker_code,text\n9,,CHI,me go .\n9,Mother,MOT,yes .\n"),
        ),
        ("age_0.txt", "CHI: me go .\nMOT: yes .\n"),
    ],
)
def test_the_child_is_known_by_a_code_too(tmp_path, name, text):
    assert heard(write(tmp_path / name, text)) == {1: ["yes ."]}


def test_nested_zips_and_links_are_read_and_the_rest_is_named(tmp_path):
    with zipfile.ZipFile(inner := io.BytesIO(), "w") as archive:
        archive.write(SAMPLES / "chat/age-one.cha", "a.cha")
    with zipfile.ZipFile(write(tmp_path / "c/outer.zip", ""), "w") as archive:
        archive.writestr("inner.zip", inner.getvalue())
    elsewhere = write(tmp_path / "far/b.cha", (SAMPLES / "chat/age-two.cha").read_bytes()).parent
    (tmp_path / "c/link").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(tmp_path / "c")
    for name in ("torn.zip", "more.xlsx"):
        write(tmp_path / "c" / name, "PK")
    assert heard("c") == heard(SAMPLES / "chat")
    assert "torn.zip is not a whole zip" in read("c").notes[0] and "more.xlsx" in read("c").notes[1]


def test_a_zip_beside_its_own_folder_is_read_once(tmp_path):
    shutil.make_archive("c/chat", "zip", shutil.copytree(SAMPLES / "chat", tmp_path / "c/chat"))
    assert heard("c") == heard(SAMPLES / "chat")
    assert read("c").left_out["repeated transcript"] == 2
