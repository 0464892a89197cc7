import numpy as np
import pytest
from helpers import CASES, SAMPLES, tiny_model, values_of, write

from babylm.evaluation.learner import Scorer, word_surprisals
from babylm.lab.acquisition import Uses, WordFinder, correlate, mean_surprisals, model_age
from babylm.lab.wordbank import read_wordbank, read_words
from babylm.runs.results import Result
from babylm.tables import read_csv


def test_a_childs_age_is_when_half_say_the_word(tmp_path):
    ages, _ = read_wordbank(SAMPLES / "wordbank.csv")
    assert ages == pytest.approx({"ball": 16, "dog": 17, "cup": 22, "happy": 27})
    text = "definition,16\nfish (food),0.9\nfish (animal),0.9\nif,0.1\ndaddy*,1\n"
    ages, left_out = read_wordbank(write(tmp_path / "a.csv", text))
    assert (list(ages), left_out) == (["daddy"], {"several_senses": 2, "not_said_by_half": 1})


def test_a_models_age_is_the_log_step_halfway_down():
    assert model_age([0, 10, 100, 1000], np.array([9.0, 7, 3, 1])) == 1.5
    assert model_age([0, 10], np.array([9.0, 9.5])) is None


def test_a_words_surprisal_is_its_masked_one(tokenizer):
    trained, texts = tiny_model(tokenizer), tokenizer.encode(["the dog is big", "dog ."])
    first, second = (own.nats for own in Scorer(trained, "pll").token_surprisals(texts))
    expected = (first[1] + second[0]) / 2
    assert mean_surprisals(
        trained, [Uses(texts, np.array([1, 0]), np.ones(2, int))]
    ) == pytest.approx([expected], abs=1e-5)


def test_it_follows_snapshots_and_counts_what_it_leaves_out(babylm, run, tmp_path):
    text = "definition,16,30\nthis,0.4,1\nthese,0.3,1\ni,0.2,1\nwe,0,1\nzigzag,0,1\nhappy,0,1\n"
    flags = ["--data", write(tmp_path / "w.csv", text), "--set", "min_uses=5", "--json"]
    rows = {(r["subset"], r["metric"]): r for r in babylm("evaluate", "acquisition", *flags).json()}
    assert rows["all", "spearman"]["n"] == rows["frequency", "spearman"]["n"] == 4
    assert rows["left_out", "too_few_uses"]["value"] == 2
    assert rows["controlled", "partial_r"]["controls"] == "class alone"
    with np.load(next((run / "results/acquisition").glob("*.npz"))) as saved:
        assert saved["steps"].tolist() == [0, 4, 10, 20, 30]


def test_wordbanks_own_export_and_a_french_table(tmp_path):
    assert read_wordbank(CASES / "wordbank-export.csv")[0]["ball"] == pytest.approx(20.8)
    text = (
        "uni_lemma,definition,lexical_class,16\ncat,le chat,nouns,1\ntiny,minuscule / "
        "petit/e,adjectives,1\n"
    )
    words, _ = read_words(write(tmp_path / "fr.csv", text))
    expected = [(("chat",), "nouns", "cat"), (("minuscule", "petit"), "predicates", "tiny")]
    assert [(word.forms, word.kind, word.gloss) for word in words] == expected


@pytest.mark.parametrize(("share", "scoring"), [(0, "pll-word"), (1, "causal")])
def test_a_word_of_several_tokens_is_found_whole_and_summed(tokenizer, share, scoring):
    trained = tiny_model(tokenizer, {"next_token.share": share})
    texts = tokenizer.encode(["the oiseau is big", "oiseaux", "oiseau"])
    finder, size = WordFinder(texts, tokenizer), len(texts[2])
    first, _, last = (own.nats for own in word_surprisals(Scorer(trained, scoring), texts))
    [found] = mean_surprisals(trained, [finder.uses(finder.find(["oiseau"]))])
    assert size > 1 and found == pytest.approx(
        (first[1 : 1 + size].sum() + last[:size].sum()) / 2, abs=1e-4
    )
    assert (
        len(WordFinder(tokenizer.encode(["l'oiseau et un oiseau"]), tokenizer).find(["oiseau"]))
        == 2
    )


def test_a_planted_effect_that_word_class_hides():
    """Within a class, frequent words come first. But function words are frequent and late."""
    rng, result = np.random.default_rng(0), Result("acquisition", 1)
    for kind, frequent, late in [("nouns", 0, 0), ("function_words", 2, 0.5)] * 100:
        log_count = 8 + frequent + rng.normal()
        item = {"class": kind, "frequency": np.exp(log_count), "concreteness": rng.random()}
        item["child_months"] = 30 - log_count + 8 * late + 0.3 * rng.normal()
        result.items.append(item | {"model_log10_step": -log_count + 0.3 * rng.normal()})
    correlate(result, rng)
    found = values_of(result.rows)
    assert abs(found["all", "spearman"]) < 0.3 < 0.85 < found["class:nouns", "spearman"]
    assert 0.85 < found["controlled", "partial_r"] < found["frequency_controlled", "partial_r"]
    assert (
        found["beyond_frequency", "partial_r_low"] < 0 < found["beyond_frequency", "partial_r_high"]
    )
    assert found["class:predicates", "spearman"] is None


def test_frequency_is_of_the_ages_so_far_and_every_checkpoint_is_needed(babylm, run, tmp_path):
    text = "definition,16,30\nthis,0.4,1\nthese,0.3,1\ni,0.2,1\nwe,0,1\n"
    command = [
        "evaluate",
        "acquisition",
        "--data",
        write(tmp_path / "w.csv", text),
        "--set",
        "min_uses=1",
    ]
    for stage in (1, 3):
        babylm(*command, "--stage", stage)
    first, last = (read_csv(path) for path in sorted((run / "results/acquisition").glob("*.csv")))
    assert sum(int(item["frequency"]) for item in first[:2]) == 80  # each has `this` or `these`
    assert sum(int(item["frequency"]) for item in last[:2]) > 80
    (run / "stage-0.pt").unlink()
    assert "lacks stage-0.pt" in babylm(*command, status=2).err
