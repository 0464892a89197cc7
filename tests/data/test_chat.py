import random
import re
from collections import Counter

import pytest
from helpers import SAMPLES, write

from babylm.config import DataConfig
from babylm.data import read_chat
from babylm.data.normal_form import normal_form
from babylm.data.read_chat import chat_transcripts, clean_utterance, parse_age
from babylm.data.transcript import LeftOut, Utterance
from babylm.files import File
from babylm.messages import UserError


def read(path, people, body=""):
    ids = "".join(f"@ID:\teng|x|{code}|{age}||||{role}|||\n" for code, age, role in people)
    left_out = Counter()
    [transcript] = chat_transcripts(
        File.at(write(path / "a.cha", ids + body)), DataConfig(), left_out
    )
    return transcript, left_out


@pytest.mark.parametrize(
    ("line", "clean"),
    [
        ("<give me> [/] give me the cup .", "give me the cup ."),
        ("<a <big> [/] big> [//] a small one ?", "a small one ?"),
        ("gimme [: give me] that [!] !", "give me that !"),
        ("&-um &=laughs the 0is doggie@c (.) run(ning) [= outside] .", "the doggie running ."),
        ("well , ice+cream and Mother_Goose +...", "well ice cream and mother goose ."),
        ("+< no:: ⌈thank⌉ you↑ . \x15120_980\x15", "no thank you ."),
        ("did you +/?", "did you ?"),
        ("up [x 3] . [+ bch]", "up ."),
        ("two p@l-s and a b@l's tail@s:eng+fra$n .", "two ps and a b's tail ."),
        ("<um well> [e] sit [e] down .", "down ."),
        ("⌊3 me too ⌋3 !", "me too !"),
        ("‹&-euh on y va› [/] allez ？", "allez ?"),
        ("no:Ἡ waʔter .", "no water ."),
    ],
)
def test_main_tiers(line, clean):
    assert clean_utterance(line) == clean


@pytest.mark.parametrize("line", ["take xxx away .", "0 .", "&=coughs .", "[- spa] hola ."])
def test_tiers_that_are_left_out(line):
    with pytest.raises(LeftOut):
        clean_utterance(line)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("ell", "προϋπόθεση"),
        ("cat", "col·legi"),
        ("heb", "ʔaba ʕec"),
        ("hin", "किताब"),
        ("fas", "می\u200cروم"),
    ],
)
def test_words_of_any_script_survive_whole(language, words):
    assert normal_form(clean_utterance(f"{words} .", language=language)) == f"{words} ."


def test_the_shortcut_for_plain_lines_changes_nothing(monkeypatch):
    def clean(line):
        try:
            return clean_utterance(line)
        except LeftOut as reason:
            return str(reason)

    rng = random.Random(0)
    pieces = [
        "a",
        "It's",
        "xxx",
        ",",
        "(.)",
        "<",
        ">",
        "[<]",
        "[/]",
        "[!]",
        "[+ x]",
        "[* p]",
        "[: b]",
        "+<",
        "[e]",
    ]
    lines = [" ".join(rng.choices(pieces, [9, 5, *[1] * 13], k=4)) + " ?" for _ in range(3000)]
    quick = list(map(clean, lines))
    monkeypatch.setattr(read_chat, "_PLAIN", re.compile("(?!)"))
    assert list(map(clean, lines)) == quick


def test_speech_as_spoken():
    line = "<I can> [/] I wanna [: want to] go [x 2] (be)cause ."
    assert clean_utterance(line, as_spoken=True) == "i can i wanna go go cause ."


@pytest.mark.parametrize(
    ("text", "months"),
    [("2;03.04", 27.13), ("2;3.4", 27.13), ("2;06.", 30), ("2;6", 30), ("3;", 36), ("1;6-2;0", 18)],
)
def test_ages(text, months):
    assert parse_age(text) == pytest.approx(months, abs=0.01)


def test_a_missing_age_is_not_zero():
    assert parse_age("") is None
    assert parse_age("NA") is None


def test_the_age_is_the_target_childs(tmp_path):
    mother, twin = ("MOT", "30;", "Mother"), ("TWI", "2;", "Target_Child")
    assert read(tmp_path, [mother, twin, ("CHI", "1;", "Target_Child")])[0].age == 12
    assert read(tmp_path, [mother, twin, ("SIS", "4;", "Target_Child")])[0].age == 24
    assert read(tmp_path, [mother])[0].age is None


def test_each_utterance_has_its_speakers_role_whatever_their_code(tmp_path):
    people = [("CHI", "", "Mother"), ("MOT", "1;", "Target_Child"), ("BOX", "", "Toy")]
    body = "*CHI:\tcome\n\there .\n%com:\tnot\n\tspeech\n*MOT:\tno .\n*BOX:\tbeep .\n"
    transcript, left_out = read(tmp_path, people, body)
    said = [("come here .", "Mother"), ("no .", "Target_Child"), ("beep .", "Toy")]
    assert transcript.utterances == [Utterance(text, role, "eng") for text, role in said]
    assert not left_out


def test_a_file_without_headers_is_refused(tmp_path):
    with pytest.raises(UserError, match="not CHAT"):
        read(tmp_path, [], "hello\n")


def test_no_annotation_survives_random_damage(tmp_path):
    rng, source = random.Random(0), (SAMPLES / "chat/age-two.cha").read_text(encoding="utf-8")
    heard = 0
    for _ in range(300):
        text = list(source)
        for _ in range(6):
            text.insert(rng.randrange(len(text)), rng.choice("<>[]()&+@:/\x15\n\t *0"))
        transcript, _ = read(tmp_path, [("CHI", "1;", "Target_Child")], "".join(text))
        heard += len(transcript.utterances)
        assert not set("".join(u.text for u in transcript.utterances)) & set("<>[]()&+@\x15\n\t")
    assert heard > 300
