import pytest
from helpers import CASES, write


def lines(babylm, corpus, *flags):
    return babylm("data", "inspect", corpus, "--text", *flags).out.splitlines()


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("switchboard.train", ["1\tdo you keep a garden ?", "1\tonly a few beans ."]),
        ("challenge", ["1\tthe soup is hot ."]),
        ("lone-child.cha", ["3\tde melk is warm ."]),
        ("age-header.cha", ["2\tthe bath is ready ."]),
        ("turkish-capitals.cha", ["3\tinek geldi ."] * 2),
        ("final-mark", ["3\tबिल्ली सो रही है ."] * 2),
    ],
)
def test_a_case(babylm, case, expected):
    assert lines(babylm, CASES / case) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Speaker 1: hello\nSpeaker 2: hi there", ["hello", "hi there"]),
        ("Mother: hello\nChild: hi\nMother: bye", ["hello", "bye"]),
        ("MOT\thello\nCHI\thi\nMOT\tbye", ["hello", "bye"]),
        ("A:hello\nB:at 3:30", ["hello", "at 3:30"]),
        ("Mère : salut\nPère : oui", ["salut", "oui"]),
        ("00:01 Mother: hello\n[00:02] Child: hi\n3 MOT: bye", ["hello", "bye"]),
        ("[Mother] hello\n[Child] hi\nMother (laughing): bye", ["hello", "bye"]),
        ("Mother - hello\nChild - hi", ["hello"]),
        ("Mother:\nhello\nChild:\nhi", ["hello"]),
        ("Mother: hello\nmy dear\nChild: hi\nmy mom", ["hello", "my dear"]),
        ("look: a dog\nit is big\nyes", ["look : a dog", "it is big", "yes"]),
    ],
)
def test_speakers_tags_of_any_name(babylm, tmp_path, text, expected):
    assert lines(babylm, write(tmp_path / "a.txt", text)) == [f"1\t{line}" for line in expected]


def test_untranscribed_lines_are_counted(babylm, tmp_path):
    path = write(tmp_path / "a.txt", "the xxx dog .\nyyy.\nsee www.dogs.org .")
    printed = babylm("data", "inspect", path, "--text")
    assert "unintelligible: 2." in printed.err and len(printed.out.splitlines()) == 1


def test_lists_of_languages_and_names_with_brackets(babylm, tmp_path):
    rows = [f"A/[x]/{n},20,{code},{code} ." for n, code in enumerate(["eng", "fra", "deu"])]
    path = write(tmp_path / "a.csv", "\n".join(["transcript,age_months,language,text", *rows]))
    flags = ["--set", "language=eng,fra", "--set", "include=A/[x]/*"]
    assert lines(babylm, path, *flags) == ["2\teng .", "2\tfra ."]


def test_a_named_data_set_is_read_whole_or_not_at_all(babylm, tmp_path):
    write(tmp_path / "data-home/books/good.txt", "The dog ran home. It was late.")
    write(tmp_path / "data-home/books/torn.txt", b"\xff\xfe")
    assert "torn.txt" in babylm("data", "inspect", "books", status=2).err
