import numpy as np
import pytest
from babylm.evaluation.acquisition import mean_surprisal, model_age
from babylm.evaluation.wordbank import read_wordbank
from helpers import SAMPLES, tiny_model, write

from babylm.evaluation.scoring import token_surprisals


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
    first, second = token_surprisals(trained, texts, "pll")
    expected = (first[1] + second[0]) / 2
    assert mean_surprisal(trained, texts, np.array([1, 0])) == pytest.approx(expected, abs=1e-5)


def test_it_follows_snapshots_and_counts_what_it_leaves_out(babylm, run, tmp_path):
    text = "definition,16,30\nthis,0.4,1\nthese,0.3,1\ni,0.2,1\nwe,0,1\nzigzag,0,1\nhappy,0,1\n"
    flags = ["--data", write(tmp_path / "w.csv", text), "--set", "min_uses=5", "--json"]
    rows = {(r["subset"], r["metric"]): r for r in babylm("evaluate", "acquisition", *flags).json()}
    assert rows["all", "spearman"]["n"] == rows["frequency", "spearman"]["n"] == 4
    assert [rows["left_out", why]["value"] for why in ("not_one_token", "too_few_uses")] == [1, 1]
    with np.load(next((run / "results/acquisition").glob("*.npz"))) as saved:
        assert saved["steps"].tolist() == [0, 4, 10, 20, 30]
