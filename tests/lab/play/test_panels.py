"""Each panel against the command or the call that gives the same numbers."""

import csv
import shutil
from pathlib import Path

import pytest
from helpers import CPU, ROOT, tiny_flags, write

import babylm as package
from babylm.lab.play import panels
from babylm.lab.play.loaded_run import LoadedRun
from babylm.messages import UserError
from babylm.runs.folder import Run

GOOD, BAD = "The dogs, are happy", "The dogs, is happy"


def loaded(path):
    return LoadedRun([Run(Path(path)).load(stage, CPU) for stage in Run(Path(path)).stages()])


@pytest.fixture(params=["masked", "next-token"])
def folder(request, unbroken, gpt, tmp_path):
    return shutil.copytree(unbroken.path if request.param == "masked" else gpt, tmp_path / "r")


def test_a_sentence_has_the_surprisals_of_score(babylm, folder):
    text = "The zebras, are happy"
    rows = panels.sentence(loaded(folder), text)["rows"]
    flags = ["--run-dir", folder, "--stage", "all", "--json", "--set", f"text={text}"]
    for row, scored in zip(rows, babylm("evaluate", "score", *flags).json(), strict=True):
        assert row["total"] == scored["surprisal"]
        assert [w["surprisal"] for w in row["words"]] == [w["surprisal"] for w in scored["words"]]
    assert [row["age"] for row in rows] == ["untrained", "age 1", "age 2", "age 3"]
    unheard = [{word["word"] for word in row["words"] if word["unheard"]} for row in rows]
    assert unheard[1:] == [{"the", "zebras", "are", "happy"}, {"zebras"}, {"zebras"}]


def test_the_margins_are_those_of_pairs(babylm, folder):
    answer = panels.pair(loaded(folder), GOOD, BAD)
    data = write(Path("p.csv"), f'sentence_good,sentence_bad\n"{GOOD}","{BAD}"\n')
    for name, flags in (("model", []), ("trigram", ["--baseline", "trigram"])):
        rows = babylm("evaluate", "pairs", "--run-dir", folder, "--data", data, "--json", *flags)
        assert answer[name] == [r["value"] for r in rows.json() if r["metric"] == "margin_nats"]
    assert answer["read_as"] == ["the dogs are happy .", "the dogs is happy ."]


def test_a_head_that_is_off_loses_what_ablate_says(folder):
    run, model = loaded(folder), package.load(folder, stage=2)
    answer = panels.inside(run, GOOD, BAD, "age 2", off=[[2, 1]])
    rows = model.evaluate("ablate", [{"sentence_good": GOOD, "sentence_bad": BAD}])
    [lost] = (row["value"] for row in rows if row["subset"] == "head-2.1")
    assert answer["margin"] - answer["without"] == pytest.approx(lost, abs=1e-5)
    assert answer["changes"]["2.1"] == answer["without"] - answer["margin"] != 0
    tokens, weights = model.attention("the dogs are happy .")
    assert answer["tokens"] == tokens and answer["weights"] == pytest.approx(weights, abs=6e-4)
    assert panels.pair(run, GOOD, BAD)["model"][2] == answer["margin"]  # It is on again.


@pytest.mark.parametrize("phrase", ["dog", "The dogs", "is", ".", "zebra", "og"])
def test_a_phrase_is_counted_in_what_the_run_heard(babylm, gpt, phrase):
    babylm("data", "heard", gpt, "heard.csv")
    with open("heard.csv", encoding="utf-8-sig") as file:
        heard = list(csv.DictReader(file))
    words, total = phrase.lower().split(), 0
    for stage, row in enumerate(panels.heard(loaded(gpt), phrase)["rows"]):
        texts = {r["text"]: int(r["times"]) // 12 for r in heard if r["stage"] == str(stage)}
        for text, times in texts.items():  # Twelve passes hear each utterance twelve times.
            items = text.split()
            total += times * sum(items[n : n + len(words)] == words for n in range(len(items)))
        assert row["total"] == total
        assert bool(row["examples"]) == bool(row["new"])
        assert all(t in texts and f" {phrase.lower()} " in f" {t} " for t in row["examples"])


def test_the_guesses_are_those_of_next_words_or_fill(gpt, unbroken):
    last = panels.guesses(loaded(gpt), "I see these ___ .")["rows"][-1]["words"]
    assert last == package.load(gpt).next_words("i see these")
    last = panels.guesses(loaded(unbroken.path), "the ___ is big")["rows"][-1]["words"]
    assert [(w["word"], w["probability"]) for w in last] == [
        (w["word"], w["probability"]) for w in package.load(unbroken.path).fill("the <mask> is big")
    ]
    for row in panels.continuations(loaded(gpt), "i see")["rows"]:
        assert all(text.startswith("i see") for text in row["texts"])


def test_what_does_not_apply_says_why(babylm, corpus, gpt, unbroken):
    with pytest.raises(UserError, match="cannot go on by itself"):
        panels.continuations(loaded(unbroken.path), "the")
    with pytest.raises(UserError, match="left to right"):
        panels.guesses(loaded(gpt), "the ___ is big")
    flags = tiny_flags(corpus, {"model.kind": "lstm", "next_token.share": 1})
    babylm("train", *flags, "--run-dir=lstm", "--stage=1")
    lstm = loaded("lstm")
    with pytest.raises(UserError, match="no attention heads"):
        panels.inside(lstm, GOOD, BAD)
    assert (
        len(panels.pair(lstm, GOOD, BAD)["model"]) == len(panels.guesses(lstm, "the")["rows"]) == 2
    )
    assert "finished 1 of its 3 stages" in " ".join(panels.about(lstm)["notes"])


@pytest.mark.parametrize(
    ("text", "said"), [(" \u200b", "Type a"), ("dog " * 80, "too long"), ("ж" * 90, "longer than")]
)
def test_an_empty_or_overlong_text_gets_a_message(gpt, text, said):
    for ask in (panels.sentence, lambda run, text: panels.pair(run, GOOD, text)):
        with pytest.raises(UserError, match=said):
            ask(loaded(gpt), text)


def test_the_example_has_only_words_that_the_run_heard(babylm, gpt):
    assert panels.example(loaded(gpt))["good"] == "the dogs are happy ."
    lines = "".join(f"le chat {n} mange la souris .\n" for n in range(60))
    babylm("train", *tiny_flags(write(Path("age_1.txt"), lines)), "--run-dir=fr")
    example = panels.example(loaded("fr"))
    assert example["good"].startswith("le chat") and example["bad"] != example["good"]
    assert sorted(example["good"].split()) == sorted(example["bad"].split())


def test_a_run_of_an_earlier_release_answers_too():
    run = loaded(shutil.copytree(ROOT / "tests/upgrade/stored/stems-run", "old"))
    typed = panels.example(run)
    assert panels.sentence(run, typed["sentence"])["rows"][-1]["total"] > 0
    assert panels.heard(run, typed["phrase"])["rows"][-1]["total"] > 0
    assert len(panels.guesses(run, typed["start"])["rows"][-1]["words"]) == 5


def test_show_draws_the_same_table_and_keeps_text_as_text(gpt):
    shown = package.load(gpt).show("the <b>dogs</b> are happy")
    assert shown.rows == panels.sentence(loaded(gpt), "the <b>dogs</b> are happy")["rows"]
    assert "<b>" not in shown._repr_html_() and "<th>&lt;</th>" in shown._repr_html_()
    assert f"{shown.rows[-1]['total']:.1f}" in str(shown).splitlines()[4]


def test_a_phrase_loses_the_marks_that_the_run_never_heard(gpt):
    run = loaded(gpt)
    assert panels.heard(run, "Oh, I") == panels.heard(run, "oh i") != panels.heard(run, "oh zebra")
    assert panels.heard(run, "oh i")["rows"][-1]["total"] > 0


def test_a_pair_says_what_would_mislead(gpt):
    with pytest.raises(UserError, match="reads both as"):
        panels.pair(loaded(gpt), "The dog is big.", "*the dog is big")
    assert panels.pair(loaded(gpt), "the wug is big", "the dog are big")["unheard"] == ["wug"]
    assert "one sentence at a time" in panels.sentence(loaded(gpt), "Look. A dog.")["note"]
