"""The statistics, on published examples and by simulation."""

import numpy as np
import pytest

pytest.importorskip("scipy")

from babylm.lab.studies.answer import advice, answer_rows, answer_table, main_sentence, thin_parts
from babylm.lab.studies.compare import compare, holm, paired, seeds_needed


def rows_of(values):
    """From {condition: [seeds, subsets]}. The first subset is `all`."""
    return [
        {"condition": name, "seed": seed, "task": "t", "metric": "accuracy", "stage": 1}
        | {"subset": f"part {subset}" if subset else "all", "value": float(value)}
        for name, table in values.items()
        for (seed, subset), value in np.ndenumerate(table)
    ]


def test_students_sleep_data():
    """Student (1908), as R's t.test(extra ~ group, data = sleep, paired = TRUE) gives it."""
    first = [0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0.0, 2.0]
    second = [1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4]
    assert paired(first, second) == pytest.approx(
        (-1.58, -2.4598858, -0.7001142, 0.002833), abs=1e-6
    )


def test_holms_steps():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]


def test_seeds_needed_are_the_textbooks():
    assert [seeds_needed(1, d) for d in (0.2, 0.5, 0.8, 0.01)] == [199, 34, 15, None]  # Cohen's d


def test_the_summary_and_the_parts_are_corrected_apart():
    rng = np.random.default_rng(0)
    table = compare(rows_of({name: rng.random((4, 3)) for name in "abc"}), list("abc"))
    for family, size in ((True, 2), (False, 4)):
        rows = [r for r in table if (r["subset"] == "all") == family and r["condition"] != "a"]
        assert len(rows) == size and [r["p_holm"] for r in rows] == holm([r["p"] for r in rows])


def test_with_no_effect_one_study_in_twenty_finds_one_at_most():
    rng, found, studies = np.random.default_rng(0), np.zeros(2), 400
    for _ in range(studies):
        shared = rng.normal(size=(5, 1))  # what a seed does to every condition
        table = compare(
            rows_of({name: shared + rng.normal(size=(5, 4)) for name in "abc"}), list("abc")
        )
        hits = {row["subset"] == "all" for row in table if (row["p_holm"] or 1) < 0.05}
        found += [True in hits, False in hits]
    assert (found / studies > 0.01).all() and (found / studies < 0.05 + 2 * 0.011).all()  # 2 errors


def test_a_missing_seed_is_left_out_of_both_sides_and_named():
    values = {"a": [[0.5], [0.6], [0.9]], "b": [[0.51], [0.63]], "c": [[0.4]]}
    table = compare(rows_of(values), list("abcd"))
    assert [(row["seeds"], row["difference"]) for row in table] == [
        (3, None), (2, pytest.approx(0.02)), (1, pytest.approx(-0.1)), (0, None)
    ]  # fmt: skip
    rows = answer_rows(table)
    assert [line[3:6] for line in answer_table(rows)[1:]] == [
        ["3", "66.7%", ""], ["2", "57.0%", "+2.0 points"],
        ["1", "40.0%", "-10.0 points"], ["0", "", ""]
    ]  # fmt: skip
    assert "no difference from a was found, though one as large as 14.7 points" in main_sentence(
        rows
    )
    assert "about 18 seeds" in advice(rows)[0]
    assert "one seed has no interval" in main_sentence([rows[0], rows[2]])


@pytest.mark.parametrize(("a", "b", "flagged"), [(1, 1, True), (1, 0.9, False), (0.8, 0.8, False)])
def test_a_null_at_the_ceiling_is_not_passed_off_as_proof(a, b, flagged):
    table = compare(rows_of({"a": np.full((3, 3), a), "b": np.full((3, 3), b)}), ["a", "b"])
    assert ("ceiling" in " ".join(advice(answer_rows(table)))) == flagged


def test_the_answer_has_one_correction_over_all_its_rows():
    rng = np.random.default_rng(0)
    rows = rows_of({name: rng.random((4, 3)) for name in "abc"})
    for metric in ("perplexity", "perplexity_new"):
        other = rows_of({name: rng.random((4, 1)) for name in "abc"})
        rows += [row | {"task": "perplexity", "metric": metric} for row in other]
    shown = answer_rows(compare(rows, list("abc")))
    assert [row["metric"] for row in shown] == ["accuracy"] * 3 + ["perplexity"] * 3
    tested = [row for row in shown if row["condition"] != "a"]
    assert [row["p_holm"] for row in tested] == holm([row["p"] for row in tested])


@pytest.mark.parametrize(
    ("overall", "sizes", "flagged"),
    [
        (0.625, (2000, 8), True),
        (0.749, (2000, 8), False),  # pooled, so the 8 weigh little
        (0.625, (2000, 100), False),
        (0.625, (10, 8), False),  # a small --limit
    ],
)
def test_a_mean_that_leans_on_a_handful_of_items_is_named(overall, sizes, flagged):
    rows = rows_of({"a": [[overall, 0.75, 0.5]] * 2})
    said = thin_parts([row | {"n": n} for row, n in zip(rows, [0, *sizes] * 2, strict=True)])
    assert ["part 2 (n = 8)" in line and "part 1" not in line for line in said] == [True] * flagged
