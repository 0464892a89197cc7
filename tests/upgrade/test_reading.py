"""The earlier reading rules still give the text that they gave, faults and all."""

import pytest
from helpers import CASES, tiny_config

from babylm.upgrade.text import old_speech


def texts(path, rules):
    speech = old_speech(tiny_config({"data.corpus": path}).data, rules)
    return list(speech.texts(speech.kind.argsort(kind="stable"))), speech


def test_rules_2_took_a_speakers_tag_for_speech():
    assert texts(CASES / "switchboard.train", 2)[0][0] == "a : do you keep a garden ?"


@pytest.mark.parametrize("case", ["turkish-capitals.cha", "final-mark"])
def test_rules_2_gave_two_spellings_of_one_utterance(case):
    assert [len(set(texts(CASES / case, rules)[0])) for rules in (2, 3)] == [2, 1]


@pytest.mark.parametrize("case", ["lone-child.cha", "age-header.cha"])
def test_rules_2_missed_some_ages(case):
    old, new = (texts(CASES / case, rules)[1].transcripts[0].age for rules in (2, 3))
    assert old is None and new > 12
