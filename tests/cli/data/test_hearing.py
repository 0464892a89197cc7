"""What a student asks for is what the model hears."""

import sys
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import TINY, tiny_config, tiny_flags, values_of, write

import babylm as lab
from babylm.data import speech
from babylm.data.doses import words_heard
from babylm.data.sources import Sources
from babylm.data.tokens import texts_of, word_id
from babylm.data.transforms import TRANSFORMS
from babylm.report.groups import group_runs
from babylm.report.method import method_paragraph
from babylm.runs.folder import Run
from babylm.tables import read_csv
from babylm.training import loop
from babylm.training.start import start_new

WUGS = ["look these wugs are here .", "wugs !", "i see these wugs ."]
TAGGED = """@Participants:\tCHI Target_Child, MOT Mother
@ID:\teng|x|CHI|2;03.||||Target_Child|||
*MOT:\tit was broken .
%mor:\tpron|it aux|be verb|break .
%gra:\t1|3|NSUBJ-PASS 2|3|AUX-PASS
\t3|0|ROOT
*WHO:\tnot declared .
%gra:\t1|0|AUX-PASS
*MOT:\tit was big .
%mor:\tpron|it aux|be adj|big .
%gra:\t1|3|NSUBJ 2|3|COP 3|0|ROOT
"""


@pytest.fixture
def wugs(tmp_path):
    return write(tmp_path / "wugs.txt", "\ufeff" + "\r\n\r\n".join(WUGS))


@pytest.fixture
def french(tmp_path):
    words = ["le", "chat", "chien", "dort", "mange", "ici", "très", "bien"]
    lines = (" ".join(np.random.default_rng(n).choice(words, 2 + n % 4)) + " ." for n in range(900))
    return write(tmp_path / "french.txt", "\n".join(lines))


def start_of(corpus, changes):
    state, text = start_new(tiny_config({"data.corpus": corpus} | changes))
    words = {s.number: words_heard(s, state.config, state.tokenizer) for s in text.stages}
    return SimpleNamespace(checkpoint=state, stages=text.stages, about=text.about, words=words)


def training_text(start):
    texts = partial(texts_of, start.checkpoint.tokenizer)
    return Counter(text for stage in start.stages for text in texts(stage.train.sequences))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.usefixtures("no_trial_steps")
def test_data_heard_equals_the_real_batches(babylm, corpus, wugs, french, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    choices = [
        {
            "data.add": wugs,
            "data.add_count": rng.integers(40),
            "data.add_stage": rng.integers(1, 4),
        },
        {"data.train_words": 600},
        {"data.mix": french, "data.mix_share": "0,0.4"},
        {"data.transform": rng.choice(list(TRANSFORMS))},
        {"data.remove_matched": "dog"},
        {"data.order": "shuffled", "data.distinct": True},
        {"training.batch_tokens": 90},
        {"training.steps": 17},
        {"data.tokenizer": "stems"},
    ]
    changes = {"next_token.share": 1, "model.layers": 1, "training.validation_limit": 2}
    for choice in choices:
        changes |= choice if rng.random() < 0.6 else {}
    shown, draw = [], loop.labelled_batch

    def spy(examples, *more, **options):
        shown.append(examples)
        return draw(examples, *more, **options)

    monkeypatch.setattr(loop, "labelled_batch", spy)
    babylm("train", *tiny_flags(corpus, changes), "--run-dir", "r", "--max-steps", 7)
    babylm("train", "--resume", "--run-dir", "r")
    babylm("data", "heard", "r", "heard.csv")

    tokenizer, real, table = lab.load("r").tokenizer, Counter(), Counter()
    for examples in shown:
        for ids in np.split(examples.ids, examples.lengths.cumsum()[:-1]):
            real[tuple(ids[1:-1])] += 1
    for row in read_csv(Path("heard.csv")):
        table[tuple(tokenizer.encode([row["text"]])[0])] += int(row["times"])
    assert real == table and real.total() > 50


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"data.add": "wugs.txt", "data.add_count": 999}, "stage 3 hears only 160"),
        ({"data.add": "wugs.txt", "data.add_stage": 5}, "stages with speech"),
        ({"data.add_count": 3}, "data.add names no file"),
        ({"data.train_words": 99999}, "left to train on"),
        ({"data.mix": "wugs.txt"}, "Lower the shares"),
        ({"data.mix": "wugs.txt", "data.mix_share": "0,0,0,0.5"}, "no words in any stage"),
        ({"data.transform": "revers"}, "Did you mean reverse?"),
        ({"data.remove": ""}, "pattern is empty"),
        ({"data.remove": "none"}, "matches 'none'"),
        ({"data.remove": "x", "data.match_in": "gra"}, "no tier or column 'gra'"),
    ],
)
def test_what_cannot_be_given_is_refused(babylm, corpus, wugs, changes, cause):
    assert cause in babylm("train", *tiny_flags(corpus, changes), "--run-dir", "r", status=2).err
    assert not Path("r").exists()


def test_a_tests_items_are_not_taken_for_sentences_to_add(babylm, corpus):
    items = write(Path("items.csv"), "item,condition,sentence\n1,bad,the wugs | is | here .")
    assert "regions" in babylm("train", *tiny_flags(corpus, {"data.add": items}), status=2).err


def test_a_dose_that_training_never_reaches_is_not_said_to_be_heard(babylm, corpus, wugs):
    flags = tiny_flags(corpus, {"data.add": wugs})
    assert "stopped before" in babylm("train", *flags, "--run-dir", "r", "--stage", 1).err
    assert "stopped before" in method_paragraph(*group_runs([Run(Path("r"))]))
    assert "were heard once each" in babylm("train", "--resume", "--run-dir", "r").err
    assert "were heard once each" in method_paragraph(*group_runs([Run(Path("r"))]))


def test_data_heard_replaces_only_its_own_table(babylm, run):
    mine = write(Path("mine.csv"), "sentence_good,sentence_bad\na,b\n")
    assert "would overwrite" in babylm("data", "heard", run, mine, status=2).err
    for _ in range(2):
        babylm("data", "heard", run, "heard.csv")


def test_an_export_keeps_a_speakers_name_beside_the_role(babylm):
    table = write(Path("a.csv"), "age_months,role,speaker,text\n14,Mother,Ann,hello there .\n")
    babylm("data", "export", table, "b.csv")
    assert Path("b.csv").read_text("utf-8-sig").splitlines()[1].endswith("hello there .,Ann")


def test_an_edited_file_of_sentences_is_not_heard_after_a_resume(babylm, corpus, wugs):
    babylm("train", *tiny_flags(corpus, {"data.add": wugs}), "--run-dir", "r", "--stage", 0)
    write(wugs, "other wugs .")
    babylm("train", "--resume", "--run-dir", "r")
    heard = lab.load("r").heard_words()
    assert (heard["wugs"], heard["other"]) == (3, 0)


def test_a_mix_takes_its_share_and_has_its_own_perplexity(no_report, corpus, french, capsys):
    changes = {"data.mix": french, "data.mix_share": "0,0.5", "next_token.share": 1}
    plain, mixed = start_of(corpus, {}), start_of(corpus, changes)
    assert word_id(mixed.checkpoint.tokenizer, "très") is not None
    for stage, share in zip(mixed.stages, (0, 0.5, 0.5), strict=True):
        words = " ".join(texts_of(mixed.checkpoint.tokenizer, stage.train.sequences)).split()
        own = sum(word in set(french.read_text("utf-8").split()) - {"."} for word in words)
        assert own == pytest.approx(share * plain.words[stage.number], abs=6)
    assert mixed.words == plain.words
    model = lab.train("age-ordered", corpus=corpus, settings=TINY | changes, stage=1)
    found = values_of(model.evaluate("perplexity"))
    assert found["corpus:french.txt", "perplexity"] > 1.2 * found["corpus:speech.csv", "perplexity"]
    assert "french.txt, took the place" in capsys.readouterr().err


def test_a_tier_is_searched_exported_and_removed_by(babylm, tmp_path):
    path = write(tmp_path / "one.cha", TAGGED + TAGGED.split("|||\n")[-1].replace("it ", "he "))
    printed = babylm("data", "search", path, "AUX-PASS", "--in", "gra")
    assert "it was broken .\t1|3|NSUBJ-PASS 2|3|AUX-PASS 3|0|ROOT" in printed.out
    assert "big" not in printed.out and "Warning" not in printed.err
    babylm("data", "export", path, "table.csv")
    assert read_csv(Path("table.csv"))[1]["mor"] == "pron|it aux|be adj|big ."
    for corpus in (path, "table.csv"):
        start = start_of(corpus, {"data.remove": "AUX-PASS", "data.match_in": "gra"})
        assert list(training_text(start)) == ["it was big ."]
    assert not Sources(tiny_config({"data.corpus": path}).data).corpus.speech.columns


def test_tagging_takes_each_utterance_once_and_goes_on_after_a_stop(babylm, corpus, monkeypatch):
    tagged = []

    def pipe(texts):
        for text in texts:
            if len(tagged) == 30 and not Path("stopped").exists():
                Path("stopped").touch()
                raise KeyboardInterrupt
            tagged.append(text)
            yield [SimpleNamespace(text=word, pos_="X", dep_="dep") for word in text.split()]

    spacy = SimpleNamespace(load=lambda name, exclude: SimpleNamespace(pipe=pipe))
    monkeypatch.setitem(sys.modules, "spacy", spacy)
    babylm("data", "tag", corpus, "tagged.csv", status=130)
    assert "30 are done" in babylm("data", "tag", corpus, "tagged.csv").err
    rows = read_csv(Path("tagged.csv"))
    assert len(rows) == 300 and sorted(tagged) == sorted({row["text"] for row in rows})
    assert all(row["tags"].replace("/X/dep", "") == row["text"] for row in rows)
    monkeypatch.setitem(sys.modules, "spacy", None)
    assert '".[tags]"' in babylm("data", "tag", corpus, "other.csv", status=2).err


def test_a_pattern_that_cannot_match_or_will_not_end_gets_a_hint(
    babylm, corpus, monkeypatch, capsys
):
    assert "has capitals" in babylm("data", "search", corpus, r"dog|\bI\b").err
    assert "has capitals" not in babylm("data", "search", corpus, r"(?P<A>\S+)\W[A-Za-z]").err
    if sys.platform != "win32":
        monkeypatch.setattr(speech, "PATIENCE", 0.02)
        speech.find_matches(r"^(\w+ ?)+\?$", ["a" * 22 + " ."], 1)
        assert "A repeat inside a repeat" in capsys.readouterr().err


def test_the_plan_counts_each_step_and_a_budget_of_tokens_is_exact(babylm, corpus):
    changes = {"data.train_tokens": 900, "data.distinct": True, "data.remove": "dog"}
    printed = babylm("train", *tiny_flags(corpus, changes), "--dry-run").out
    left = dict(line.split() for line in printed.split("utterances left\n")[1].splitlines()[:8])
    assert list(left) == "select split filter remove budget mix add transform".split()  # noqa: SIM905
    assert (left["select"], left["split"]) == ("300", "240")
    tokens = sum(stage.train.sequences.lengths.sum() for stage in start_of(corpus, changes).stages)
    assert "passes" in printed and tokens == 900


# Known answers, on the demo's first four years as one stage.
DEMO = {"data.age_edges": "0,4", "training.passes": 3, "training.quick_pairs": 0}
DEMO |= {"training.validation_limit": 10, "next_token.share": 1}


@pytest.mark.slow
def test_a_removed_construction_comes_back_as_its_dose_rises(no_report, speech, tmp_path):
    lines = [text for t in speech for text in t.utterances if "self" in text]
    changes = DEMO | {
        "data.remove": "self",
        "data.add": write(tmp_path / "a.txt", "\n".join(lines)),
    }
    scores = []
    for dose in (0, 2000):
        model = lab.train("demo", run_dir=str(dose), settings=changes | {"data.add_count": dose})
        rows = model.evaluate("pairs", limit=100)
        scores.append(values_of(rows)["age_4-reflexive", "accuracy"])
    assert scores[0] < 0.65 and scores[1] > 0.9


@pytest.mark.slow
def test_a_noun_heard_only_after_these_is_taken_for_a_plural(no_report, tmp_path):
    lines = [f"{start} {noun} ." for start in ("i see", "we like") for noun in NEW_NOUNS]
    changes = DEMO | {"data.new_words": "wugs,dax", "data.add_count": 300}
    changes["data.add"] = write(tmp_path / "a.txt", "\n".join(lines))
    changes |= {"next_token.share": 0, "training.passes": 8}
    model = lab.train("demo", settings=changes)

    def for_are(noun):
        with_is, with_are = model.surprisal([f"the {noun} is big .", f"the {noun} are big ."])
        return with_is - with_are

    assert for_are("wugs") > 0 > for_are("dax")
    assert model.heard_words()["wugs"] == 150


NEW_NOUNS = ("these wugs", "this dax")


@pytest.mark.slow
def test_a_model_of_the_reversed_language_passes_the_reversed_test(no_report):
    model = lab.train("demo", settings=DEMO | {"data.transform": "reverse"})
    rows = [{"sentence_good": "the dog is big .", "sentence_bad": "big is dog the ."}]
    for learner in (model, model.baseline()):
        assert values_of(lab.evaluate(learner, "pairs", rows))["all", "accuracy"] == 1
        assert (
            values_of(lab.evaluate(learner, "pairs", rows, as_typed=True))["all", "accuracy"] == 0
        )
    found = values_of(model.evaluate("pairs", limit=50))
    early = [v for (s, m), v in found.items() if s[:5] in ("age_1", "age_2") and m == "accuracy"]
    assert len(early) == 2 and min(early) > 0.9
