import pytest
from helpers import SAMPLES, write

import babylm as lab


def test_score_gives_a_row_for_every_line(babylm, run, tmp_path):
    path = write(tmp_path / "t.txt", "We see.\n\n" + "see " * 200 + "\n")
    rows = babylm("evaluate", "score", "--data", path, "--scoring", "holistic", "--json").json()
    assert [row["tokens"] for row in rows] == [5, 2, 0]
    assert rows[0]["surprisal"] == pytest.approx(sum(w["surprisal"] for w in rows[0]["words"]))
    assert rows[2]["surprisal"] is None


def test_a_corpus_is_scored_as_its_utterances(babylm, run):
    for data, count in (("chat/age-one.cha", 4), ("chat", 8)):
        rows = babylm("evaluate", "score", "--data", SAMPLES / data, "--json").json()
        assert (len(rows), rows[0]["text"]) == (count, "where is the ball ?")


def test_two_sentences_get_a_notice(gpt, capsys):
    for text, is_said in (("look at the dogs .", False), ("look at the dogs. They are big.", True)):
        lab.load(gpt).score(text)
        assert ("never heard two together" in capsys.readouterr().err) == is_said
