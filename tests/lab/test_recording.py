"""A made-up corpus, in which children's utterances grow with age, and each child has a pace."""

import csv
from pathlib import Path

import numpy as np
import pytest
from helpers import lab_flags, values_of, write

import babylm as package
from babylm.cli.main import main
from babylm.evaluation.request import Request
from babylm.lab.read_recording import Recorded, read_recording
from babylm.lab.recording import _comparable, measures, moving_type_token_ratio, percentile
from babylm.messages import UserError
from babylm.tables import read_csv

WORDS = "the dog is big we see a cat you like my ball look here".split()  # noqa: SIM905
HEADER = "Speaker,Utterance,Age,Time\n"


def transcript(number):
    """Its age in months, and who says what."""
    rng, months = np.random.default_rng(number), 18 + number // 5
    said, pace = [], rng.uniform(0.5, 1.5)
    for turn in range(110):
        size = 1 + rng.poisson(pace * (months / 15 if turn % 2 else 4))
        text = " ".join(rng.choice(WORDS[: 8 + number % 7], size))
        said.append(("CHI" if turn % 2 else "MOT", text, "?" if rng.random() < pace / 4 else "."))
    return months, said


def as_chat(months, said):
    ids = (
        f"eng|x|CHI|{months // 12};{months % 12:02}.||||Target_Child|||",
        "eng|x|MOT|||||Mother|||",
    )
    lines = ["@UTF8", "@Begin", "@Languages:\teng", "@Participants:\tCHI Target_Child, MOT Mother"]
    lines += [f"@ID:\t{line}" for line in ids]
    return "\n".join([*lines, *(f"*{who}:\t{text} {mark}" for who, text, mark in said), "@End\n"])


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("recordings")
    for number in range(100):
        write(home / f"corpus/{number}.cha", as_chat(*transcript(number)))
    changes = {"data.train_fractions": 0.5, "training.batch_tokens": 500}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BABYLM_DATA", str(home))
        patch.setattr("babylm.cli.train._write_report", lambda run: None)
        flags = [*lab_flags(home / "corpus", changes), "--run-dir", home / "run", "--device=cpu"]
        assert main(["train", *map(str, flags)]) == 0
    return home


def measure(babylm, home, data, *more):
    flags = ["--run-dir", home / "run", "--data", data, "--limit=20", "--json", *more]
    return babylm("evaluate", "recording", *flags)


def test_the_measures_of_a_few_utterances():
    found = measures(["where's the dog ?", "here , mummy .", 'he said " no ? " .', "no !"])
    assert (found["mlu_words"], found["utterances"]) == (9 / 4, 4)
    assert measures(["is it ? no .", "is it ?"])["question_share"] == 0.5
    assert np.isnan(measures(["where is it"])["question_share"])
    assert [percentile(value, [1, 2, 2, 3]) for value in (0, 1.5, 2, 9)] == [0, 25, 50, 100]


def test_the_vocabulary_is_the_mean_over_windows_and_does_not_grow():
    words = list(map(str, np.random.default_rng(0).zipf(1.5, 4000)))
    for size in (50, 51, 300):
        windows = [len(set(words[at : at + 50])) / 50 for at in range(size - 49)]
        assert moving_type_token_ratio(words[:size]) == pytest.approx(np.mean(windows))
    short = [moving_type_token_ratio(words[at : at + 200]) for at in range(0, 4000, 200)]
    assert np.mean(short) == pytest.approx(moving_type_token_ratio(words), abs=0.02)
    assert np.isnan(moving_type_token_ratio(words[:49]))


def test_a_spreadsheet_gets_the_values_of_its_chat_file(babylm, home):
    months, said = transcript(45)
    said[:2] = [("MOT", "look here", "!"), ("CHI", "a zebra", ".")]  # so that it is new
    with open("nora.csv", "w", newline="", encoding="utf-8-sig") as file:
        rows = [
            ["Nora" if who == "CHI" else "Mum", text.capitalize().replace(" ", ", ", 1) + mark]
            for who, text, mark in said
        ]
        rows[0] += ["2;03", "0:01"]
        csv.writer(file).writerows([HEADER.strip().split(","), *rows, ["nora", "xxx."]])
    chat = measure(babylm, home, write(Path("nora.cha"), as_chat(months, said)))
    table = measure(babylm, home, "nora.csv", "--set", "child=nora")
    found = values_of(chat.json())
    assert values_of(table.json()) == found and None not in found.values()
    assert {row["stage"] for row in chat.json()} == {3} and "no clinical measure" in chat.err

    texts = [f"{text} {mark}" for who, text, mark in said if who == "CHI"]
    words = sum(len(text.split()) - 1 for text in texts)
    model = package.load(home / "run", 3)
    nats = sum(model.surprisal(texts))
    assert found["child", "surprisal_per_word"] == pytest.approx(nats / words)
    peers = [said for months, said in map(transcript, range(100)) if abs(months - 27) <= 3]
    lengths = [np.mean([len(t.split()) for who, t, _ in own if who == "CHI"]) for own in peers]
    assert found["child", "mlu_words"] == words / 55
    assert found["child", "mlu_words_percentile"] == pytest.approx(percentile(words / 55, lengths))

    items = package.evaluate(model, "recording", "nora.cha", items=True)
    assert [item["text"] for item in items if item["kind"] == "unheard"] == ["zebra"]
    assert next(item["text"] for item in items if item["kind"] == "surprising").endswith("zebra .")
    trained_on = Request.of(model).heard(model).about["trained_on"]
    scored = {i["transcript"] for i in items if i["kind"] == "corpus" and "surprisal_per_word" in i}
    assert len(scored) >= 10 and scored.isdisjoint(trained_on)


@pytest.mark.slow
def test_the_corpuss_own_transcripts_are_spread_evenly(home):
    model, ranks, withheld = package.load(home / "run", 3), [], 0
    for number in range(30, 70):
        found = values_of(model.evaluate("recording", home / f"corpus/{number}.cha", limit=5))
        ranks.append(found["child", "mlu_words_percentile"])
        withheld += found["child", "surprisal_per_word_percentile"] is None
    assert np.abs(np.sort(ranks) - np.linspace(1, 99, 40)).max() < 15
    assert 10 < withheld < 30  # The model trained on half of them.


def test_too_little_to_compare_is_said(babylm, home):
    few = measure(babylm, home, write(Path("a.csv"), HEADER + "CHI,hi.,27,0\nMother,Hi!,27,1\n"))
    assert "1 utterances are too few" in few.err
    old = measure(babylm, home, write(Path("b.cha"), as_chat(60, transcript(1)[1][::-1])))
    assert "too few transcripts" in old.err
    for rows in (few.json(), old.json()):
        assert {r["value"] for r in rows if r["metric"].endswith("_percentile")} == {None}
        assert values_of(rows)["child", "mlu_words"] >= 1


def test_a_surprisal_that_is_missing_is_not_compared():
    values = {"utterances": 60, "question_share": 0.1, "surprisal_per_word": np.nan}
    assert _comparable("child", values, was_trained_on=True) == ["utterances", "question_share"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Nora,hi,27,0\nMum,hi,27,1", "Which speaker"),
        ("CHI,hi,2,0", "27 months"),
        ("CHI,hi,2.25,0", "27 months"),
        ("CHI,hi,,0", "gives no age"),
        ("CHI,hi,27,0\nMOT,hi,34,1", "several ages"),
        ("CHI,No, my truck,\nCHI,hi,27,0", "run on"),
        ("CHI,xxx,27,0", "no utterance to measure"),
        ("CHI,hi,27,0\n,hi,27,1", "line 3 has no speaker"),
    ],
)
def test_what_would_have_to_be_guessed_is_refused(rows, cause):
    with pytest.raises(UserError, match=cause):
        read_recording(write(Path("a.csv"), HEADER + rows), Recorded())


def test_notes_and_other_children_are_left_out():
    rows = "Child,Look [points] (be)cause,27 months,0\nTom,mine,,1\nSister,no,,2\n"
    rows += "Dad,(laughs),,3\nDad,Yes,,4"
    found = read_recording(write(Path("a.csv"), HEADER + rows), Recorded(others=("tom",)))
    assert found == (27, {"child": ["look because"], "adults": ["yes"]})


def test_score_keeps_the_other_columns(babylm, gpt):
    data = write(Path("a.csv"), HEADER + "Nora,Hi there.,27,0:01\n")
    [row] = babylm("evaluate", "score", "--run-dir", gpt, "--data", data, "--json").json()
    assert (row["Speaker"], row["Time"], row["text"]) == ("Nora", "0:01", "Hi there.")
    assert "Nora" in babylm("evaluate", "score", "--run-dir", gpt, "--data", data).out


@pytest.mark.slow
def test_the_report_draws_it_among_the_corpus(babylm, home):
    pytest.importorskip("matplotlib")
    said = [*transcript(101)[1], ("CHI", "zebra", ".")]
    found = values_of(measure(babylm, home, write(Path("n.cha"), as_chat(27, said))).json())
    babylm("evaluate", "report", "--run-dir", home / "run", "--out", "r.html", report=True)
    figures = sorted(Path("r-figures").glob("recording*.csv"))
    points = [point for figure in figures for point in read_csv(figure)]
    own = [(float(p["x"]), float(p["y"])) for p in points if p["series"] == "recording"]
    assert (27, found["child", "mlu_words"]) in own and len(points) > 600
    assert "never heard: zebra (1)" in Path("r.html").read_text("utf-8")


def test_each_sentence_of_a_cell_is_an_utterance():
    rows = "CHI,Oh look. What's that?! Mr. Bear... *laughs*,27,0\nCHI,I want [inaudible] now.,,1"
    found = read_recording(write(Path("a.csv"), HEADER + rows), Recorded())
    assert found.texts["child"] == ["oh look .", "what's that ? !", "mr . bear ..."]


def test_what_a_chat_file_loses_is_said(capsys):
    chat = as_chat(27, [("CHI", "hi", "."), ("FAT", "who am i", "?")])
    read_recording(write(Path("a.cha"), chat), Recorded())
    assert "Left out: 1 " in capsys.readouterr().err
    with pytest.raises(UserError, match="2;03"):
        read_recording(write(Path("b.cha"), chat.replace("2;03.", "27")), Recorded(age_months=27))
