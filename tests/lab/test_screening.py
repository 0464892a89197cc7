import numpy as np
import pytest

import babylm as lab
from babylm.lab.screening import find_effects, make_design

stats = pytest.importorskip("scipy.stats")


@pytest.mark.parametrize(("kinds", "runs"), [(3, 8), (7, 16), (15, 32), (16, 64)])
def test_each_kind_is_even_with_every_other_and_every_pair(kinds, runs):
    design = make_design(kinds)
    assert np.array_equal(design.T @ design, runs * np.eye(kinds))
    assert (
        not np.einsum("ra,rb,rc->abc", design, design, design).any()
        and not design.sum(axis=0).any()
    )


def test_the_effects_are_those_of_a_regression():
    design, rng = make_design(5), np.random.default_rng(0)
    scores = rng.normal(size=(16, 2)) + design[:, [1]] * [3, 0]
    found = find_effects(design, scores)
    x = np.column_stack([np.ones(16), design > 0])
    weights, [squares, _], *_ = np.linalg.lstsq(x, scores, rcond=None)
    error = np.sqrt(squares / 10 * np.linalg.inv(x.T @ x)[2, 2])
    np.testing.assert_allclose(found.effect, weights[1:])
    assert found.p[1, 0] == pytest.approx(10 * 2 * stats.t.sf(weights[2, 0] / error, 10))
    assert np.array_equal(found.p < 0.05, abs(found.effect) > found.margin)


def test_noise_is_taken_for_an_effect_one_time_in_twenty_at_most():
    design, rng = make_design(15), np.random.default_rng(0)
    alarms = [(find_effects(design, rng.normal(size=(32, 13))).p < 0.05).any() for _ in range(400)]
    assert 0 < np.mean(alarms) < 0.075


@pytest.mark.slow
def test_the_kind_that_teaches_a_test_is_found_and_a_stop_loses_nothing(capsys, tmp_path):
    rows = lab.make_items(
        {
            f"{a}_{n}": f"we see {a} | {{x}}{s} | ."
            for a in ("this", "these")
            for n, s in (("one", ""), ("many", "s"))
        },
        {"x": ["dog", "cat", "ball", "cup"]},
        4,
    )
    predict = "this_one[2] < this_many[2] and these_many[2] < these_one[2]"
    tests = {"number": {"task": "contrasts", "data": rows, "predict": predict}}
    kinds = {
        "demonstratives": "this|these",
        "dogs": "this dog",
    }
    settings = {"data.age_edges": "0,2", "data.train_words": 8000, "next_token.share": 1}
    settings |= {"training.passes": 4, "model.layers": 1, "data.tokenizer": "stems"}
    asked = {"corpus": "synthetic", "kinds": kinds, "tests": tests, "settings": settings}
    effects = lab.screen("s", "demo", **asked)
    assert [row["kind"] for row in effects if row["p"] < 0.05 and row["effect"] > 0] == [
        "demonstratives"
    ]
    assert "100% of `dogs` is in `demonstratives`" in capsys.readouterr().out

    (tmp_path / "s/runs/seed-3.json").unlink()
    assert lab.screen("s", "demo", **asked, jobs=2) == effects
    with pytest.raises(lab.UserError, match="other kinds"):
        lab.screen("s", "demo", **asked | {"kinds": {"dogs": kinds["dogs"]}})
