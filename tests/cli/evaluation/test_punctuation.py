"""Typed text is punctuated as the run's own was: one rule, for every task and for Python."""

import pytest
from helpers import tiny_flags, values_of, write

import babylm as lab
from babylm.data.prepare import usual_marks

TYPED, HEARD = "Look, the dog is big", "look the dog is big ."


@pytest.fixture
def model(babylm, corpus, tmp_path):
    lines = (line.split(",", 2) for line in corpus.read_text().splitlines())
    table = "\n".join(f"{age},{name},{text.replace(' ,', '')}" for age, name, text in lines)
    flags = tiny_flags(write(tmp_path / "speech.csv", table), {"next_token.share": 0.5})
    babylm("train", *flags, "--run-dir", "r", "--stage", 1)
    return lab.load("r")


def test_in_python(model, capsys):
    assert model.surprisal(TYPED) == model.surprisal(HEARD) < model.surprisal(TYPED, as_typed=True)
    assert "1 lost marks that it never heard and 1 gained a final mark" in capsys.readouterr().err
    assert model.score(TYPED)[0]["words"] == model.score(HEARD)[0]["words"]
    assert model.attention(TYPED)[0] == model.attention(HEARD[:-2])[0]
    assert model.hidden(TYPED)[0].words == HEARD.split()[:-1]
    assert model.generate("Look, the") == model.generate("look the")
    typed, heard = model.fill("Look, the <mask> is big"), model.fill("look the <mask> is big .")
    assert [row["probability"] for row in typed] == [row["probability"] for row in heard]


def test_in_the_tasks(model):
    def margins(good, **options):
        bad = good.replace("is", "are")
        rows = [{"item": 1, "condition": c, "sentence": s} for c, s in (("a", good), ("b", bad))]
        pairs = model.evaluate("pairs", [{"sentence_good": good, "sentence_bad": bad}], **options)
        contrasts = model.evaluate("contrasts", rows, predict="a < b", **options)
        return values_of(pairs)["all", "margin_nats"], values_of(contrasts)["all", "effect"]

    assert margins(TYPED) == margins(HEARD) != margins(TYPED, as_typed=True)
    rows = model.evaluate("score", text=TYPED, per="word")
    assert [(row["position"], row["word"]) for row in rows[:2]] == [(1, "look"), (2, "the")]


def test_a_checkpoint_knows_its_marks_without_its_run(model, tmp_path):
    alone = lab.load((tmp_path / "r/stage-1.pt").rename(tmp_path / "shared.pt"))
    assert alone.surprisal(TYPED) == model.surprisal(HEARD)


def test_a_few_stray_commas_in_a_large_corpus_do_not_count():
    assert usual_marks({"dog": 1_000_000, ".": 200_000, ",": 3, "!": 50}) == [".", "!"]


@pytest.mark.parametrize("task", ["word-order", "function-words"])
def test_in_a_corpus_that_is_given_to_a_task(model, tmp_path, task):
    def scores(mark, **options):
        lines = "".join(
            f"look{mark} the {noun} is big .\n" for noun in ("dog", "cat", "cow", "pig")
        )
        options |= {"lengths": 5} if task == "word-order" else {}
        return values_of(model.evaluate(task, write(tmp_path / "own.txt", lines), **options))

    assert scores(",") == scores("")
    assert task == "function-words" or scores(",", as_typed=True) != scores("")
