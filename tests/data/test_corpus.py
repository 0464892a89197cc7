import shutil

import pytest
from helpers import SAMPLES, write
from plain_corpus import read_corpus

from babylm.config import DataConfig
from babylm.messages import UserError


def heard(path, **settings):
    stages = read_corpus(DataConfig(corpus=str(path), **settings)).stages
    return {n: [u for t in found for u in t.utterances] for n, found in stages.items()}


@pytest.mark.parametrize("sample", ["childes-db.csv", "table.csv", "table.jsonl", "lines"])
def test_every_format_gives_the_same_speech(sample):
    assert heard(SAMPLES / sample) == heard(SAMPLES / "chat")
    assert heard(SAMPLES / sample)[2][:2] == ["where is the ball ?", "it's under the chair ."]


def test_a_stage_includes_its_lower_edge_only(tmp_path):
    for age in ("0;11.30", "1;00.00", "6;00.00"):
        header = f"@Participants:\tMOT Mother\n@ID:\teng|x|CHI|{age}||||Target_Child|||\n"
        write(tmp_path / f"c/{age[0]}.CHA", header + f"*MOT:\tage{age[0]} .\n")
    write(tmp_path / "c/t.csv", "age_months,text\n12.000246,table\n")
    assert heard("c") == {1: ["age0 ."], 2: ["age1 .", "table"]}
    assert read_corpus(DataConfig(corpus="c")).left_out == {"age out of range": 1}
    assert heard("c", age_edges=(0, 2, 7)) == {1: ["age0 .", "age1 .", "table"], 2: ["age6 ."]}


def test_lines_take_their_age_from_the_name(tmp_path):
    assert heard(write(tmp_path / "data_age_4.txt", "Hi.\n")) == {5: ["hi ."]}
    for name in ("page_3.txt", "notes.txt"):
        write(tmp_path / "undated" / name, "Hi.\n")
    corpus = read_corpus(DataConfig(corpus="undated"))
    assert [len(transcripts) for transcripts in corpus.stages.values()] == [2]
    assert "put age_N in a file's name" in corpus.notes[0]


def test_clutter_is_not_data_in_a_folder_or_a_zip(tmp_path):
    shutil.copytree(SAMPLES / "lines", tmp_path / "c/deep/er")
    for name in ("README_age_1.txt", ".age_1.txt", "__MACOSX/age_1.txt", "age_1.png"):
        write(tmp_path / "c" / name, "clutter\n")
    assert heard("c") == heard(shutil.make_archive("z", "zip", "c")) == heard(SAMPLES / "lines")


def test_one_unreadable_file_among_many_is_named_and_skipped(tmp_path):
    bad = write(tmp_path / "c/bad_age_1.txt", "café\n".encode("cp1252"))
    with pytest.raises(UserError, match=r"bad_age_1\.txt is not UTF-8.*Save it again"):
        heard(bad)
    write(tmp_path / "c/good_age_1.txt", "tea\n")
    corpus = read_corpus(DataConfig(corpus="c"))
    assert corpus.left_out == {"unreadable file": 1}
    assert "bad_age_1.txt" in corpus.notes[0]


def test_a_runs_folder_is_refused_as_a_corpus(run):
    with pytest.raises(UserError, match="a run's folder"):
        heard(run)
