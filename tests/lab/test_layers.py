"""Hidden states, probes, ablation and patching, on every kind of model."""

import numpy as np
import pytest
import torch
from helpers import SAMPLES, batch_of, stems_tokenizer, tiny_flags, tiny_model, values_of

import babylm as lab
from babylm.cli.api import LanguageModel
from babylm.lab.designs.balanced import TEMPLATES, WORDS, crossed
from babylm.lab.patch import why_no_share
from babylm.lab.probe import accuracy_on_new_words, stems_of
from babylm.model.registry import build_model
from babylm.runs.trained import Trained

ROWS = lab.make_items(crossed(*TEMPLATES["subject_across_phrase"]), WORDS, 3)
PREDICT = "a_good[2] < a_bad[2] and b_good[2] < b_bad[2]"
KINDS = {
    "masked": {},
    "next tokens": {"next_token.share": 1, "model.positions": "rotary", "model.neighbours": True},
    "lstm": {"model.kind": "lstm", "next_token.share": 1},
    "masked lstm": {"model.kind": "lstm"},
}


@pytest.fixture(params=KINDS)
def model(request):
    stems = stems_tokenizer([*(row["sentence"].replace("|", "") for row in ROWS), "the dogs"])
    config = tiny_model(stems, KINDS[request.param]).config
    return LanguageModel(**vars(Trained(build_model(config, stems).eval(), stems, config)))


def test_a_words_vector_is_its_last_tokens_whatever_else_is_in_the_batch(model):
    _, seen = model.hidden(["the dog is near the tree and the dog is big .", "The dogs are big."])
    [alone] = model.hidden("the dogs are big .")
    assert seen.words == ["the", "dogs", "are", "big", "."] and seen.vectors.shape == (3, 5, 16)
    assert len(model.tokenizer.encode(["dogs"])[0]) == 2
    np.testing.assert_allclose(seen.vectors, alone.vectors, atol=1e-5)


def test_the_layers_are_the_models_own(tokenizer):
    model = LanguageModel(**vars(tiny_model(tokenizer)))
    [seen], batch = model.hidden("the dog is big ."), batch_of(tokenizer, ["the dog is big ."])
    encoder = model.model.encoder
    with torch.no_grad():
        table = encoder.tokens()
        layers = [encoder.embed(batch, table), encoder(batch, table, 1), encoder(batch, table, 2)]
    np.testing.assert_allclose(seen.vectors, torch.stack(layers)[:, 0, 1:6], atol=1e-6)


@pytest.fixture
def any_effect(monkeypatch):
    """These models have random weights, whose effects would get no share."""
    monkeypatch.setattr("babylm.lab.patch.why_no_share", lambda spans, trained: None)


@pytest.mark.usefixtures("any_effect")
def test_patching_every_region_restores_the_whole_effect(model):
    found = values_of(model.evaluate("patch", ROWS, predict=PREDICT))
    plain = values_of(model.evaluate("contrasts", ROWS, predict=PREDICT))["all", "effect"]
    assert found["all", "effect"] == pytest.approx(plain, abs=1e-4)
    assert found["all", "swapped_effect"] == pytest.approx(-plain, abs=1e-4)
    assert [found[f"layer-{n}", "restored"] for n in range(3)] == pytest.approx([1] * 3, abs=0.01)


def test_patch_needs_another_context(model):
    rows = [row for row in ROWS if row["condition"][0] == "a"]
    with pytest.raises(lab.UserError, match="another context"):
        model.evaluate("patch", rows, predict="a_good[2] < a_bad[2]")


def test_the_default_probe_is_at_chance_before_training(model):
    found = values_of(model.evaluate("probe"))
    assert all(found[f"layer-{n}", "accuracy"] < 0.62 for n in range(3))


def test_a_probe_cannot_learn_words_by_heart():
    rng = np.random.default_rng(0)
    words, table = np.arange(2000) % 200, rng.normal(size=(200, 300))
    labels = (np.arange(200) % 2)[words]
    assert accuracy_on_new_words(table[words], labels, words, rng) < 0.6
    table[:, :10] += 3 * labels[:200, None]
    assert accuracy_on_new_words(table[words], labels, words, rng) > 0.95


def test_the_task_and_the_with_agree_on_pairs(gpt):
    model = lab.load(gpt)

    def margin():
        items = model.evaluate("pairs", SAMPLES / "pairs.csv", items=True)
        return np.mean([item["surprisal_bad"] - item["surprisal_good"] for item in items])

    whole, found = margin(), values_of(model.evaluate("ablate", SAMPLES / "pairs.csv"))
    with model.ablate((1, 1)):
        assert found["head-1.1", "effect_lost"] == pytest.approx(whole - margin(), abs=1e-4) != 0


@pytest.mark.parametrize("head", [(0, 0), (3, 0), (1, 2), 1, (1.5, 0)])
def test_a_head_that_is_not_there_is_refused(gpt, head):
    with pytest.raises(lab.UserError, match="a layer from 1 to 2"), lab.load(gpt).ablate(head):
        pass


def test_a_probes_file_must_mark_its_word(gpt):
    with pytest.raises(lab.UserError, match=r"Row 1 needs .* a \| after the word"):
        lab.load(gpt).evaluate("probe", [{"sentence": "the dog ran", "label": "a"}])


@pytest.mark.slow
@pytest.mark.usefixtures("any_effect")
def test_each_is_the_outcome_of_a_study_and_has_its_figure(babylm, corpus, tmp_path):
    pytest.importorskip("matplotlib")
    flags = [
        "--seeds",
        2,
        "--stage",
        1,
        "--limit",
        12,
        "--condition",
        "a",
        "--condition",
        "b",
        "training.passes=1",
    ]
    tasks = [word for task in ("probe", "ablate", "patch") for word in ("--task", task)]
    parts = [
        word for task in ("ablate", "patch") for word in ("--task-set", f"{task}.part=subject_near")
    ]
    printed = babylm("study", "s", *tiny_flags(corpus), *flags, *tasks, *parts, report=True).out
    assert all(
        outcome in printed for outcome in ("probe accuracy", "ablate effect_lost", "patch effect")
    )
    assert all(
        (tmp_path / f"s/report-figures/{task}.png").exists()
        for task in ("probe", "ablate", "patch")
    )


@pytest.mark.usefixtures("any_effect")
def test_patch_takes_contexts_that_differ_after_the_critical_words_too(model):
    sentences = {"one": "the dog | is | big .", "many": "the big dogs | is | near the dog ."}
    rows = [{"item": 1, "condition": name, "sentence": text} for name, text in sentences.items()]
    found, plain = (
        values_of(model.evaluate(t, rows, predict="one[2] < many[2]"))
        for t in ("patch", "contrasts")
    )
    assert found["all", "effect"] == pytest.approx(plain["all", "effect"], abs=1e-4)
    assert found["layer-2", "restored"] == pytest.approx(1, abs=0.01)


def test_what_cannot_be_measured_is_refused(gpt):
    model, nouns = lab.load(gpt), ("dog", "cat")
    rows = [
        {"sentence": f"{cue} | {noun}", "label": cue} for cue in ("this", "these") for noun in nouns
    ]
    with pytest.raises(lab.UserError, match="each with several words"):
        model.evaluate("probe", rows)
    with pytest.raises(lab.UserError, match="would not be ablated"), model.ablate((1, 0)):
        model.evaluate("pairs", snapshots=True)


@pytest.mark.parametrize("end", ["| .", ""])
def test_patch_and_contrasts_agree_where_a_word_goes_on(model, end):
    templates = crossed("the big", "the", "dog", "dogs", "")
    rows = [
        {"item": 1, "condition": name, "sentence": text.removesuffix("| ") + end}
        for name, text in templates.items()
    ]
    found, plain = (
        values_of(model.evaluate(task, rows, predict=PREDICT)) for task in ("patch", "contrasts")
    )
    assert found["all", "effect"] == pytest.approx(plain["all", "effect"], abs=1e-4)
    assert plain["all", "unequal_tokens"] == 0  # The design is crossed.


@pytest.mark.parametrize(
    ("spans", "has_share"),
    [([0.07, 0.06, 0.08], False), ([3, -2, 1], False), ([1, 2, 1.5], True), ([-2], True)],
)
def test_there_is_no_share_of_an_effect_that_cannot_be_told_from_zero(gpt, spans, has_share):
    assert (why_no_share(np.array(spans), lab.load(gpt)) is None) == has_share
    assert "untrained" in why_no_share(np.array(spans), lab.load(gpt, stage=0))


def test_patch_takes_one_part_with_regions(gpt, tmp_path):
    model = lab.load(gpt)
    assert "part=subject_near" in model.evaluate("patch", limit=2)[0]["options"]
    for name in "ab":
        lab.save_table(ROWS, tmp_path / f"parts/{name}.csv")
    with pytest.raises(lab.UserError, match="one part at a time"):
        model.evaluate("patch", tmp_path / "parts", predict=PREDICT)
    with pytest.raises(lab.UserError, match="contrasts with regions"):
        model.evaluate("patch", [{"sentence_good": "the dogs are", "sentence_bad": "the dog are"}])


def test_a_twin_can_be_named(gpt):
    starts = {"a": "the dog", "b": "the dogs", "c": "a cat", "d": "two cats"}
    rows = [{"item": 1, "condition": c, "sentence": f"{s} | is | big"} for c, s in starts.items()]
    with pytest.raises(lab.UserError, match="--set twins=a:b"):
        lab.load(gpt).evaluate("patch", rows, predict="a[2] < b[2]")
    found = values_of(lab.load(gpt).evaluate("patch", rows, predict="a[2] < b[2]", twins="a:b,c:d"))
    assert found["all", "swapped_effect"] == pytest.approx(-found["all", "effect"], abs=1e-4)


def test_the_forms_of_a_word_are_held_out_together():
    forms = ["jump jumping jumped", "bake baking bakes", "hop hopping", "baby babies", "cat", "cap"]
    stems = [set(stems_of(words.split())) for words in forms]
    assert all(len(own) == 1 for own in stems) and len(set.union(*stems)) == len(forms)


def test_a_rare_label_counts_as_much_as_a_common_one():
    rng, labels = np.random.default_rng(0), (np.arange(200) < 20).astype(int)
    vectors = rng.normal(size=(200, 30))
    assert accuracy_on_new_words(vectors, labels, np.arange(200), rng) < 0.65
    vectors[:, :10] += labels[:, None]
    assert accuracy_on_new_words(vectors, labels, np.arange(200), rng) > 0.85


def test_a_probe_reads_the_word_before_a_mark_and_holds_out_named_groups(gpt, capsys):
    nouns = ["dog", "cat", "cow", "pig", "ball", "cup", "hat", "car"]

    def accuracies(frame, group=lambda n: ""):
        rows = [
            {"sentence": frame.format(noun), "label": n < 4, "group": group(n)}
            for n, noun in enumerate(nouns)
        ]
        return values_of(lab.load(gpt).evaluate("probe", rows))

    assert accuracies("see the {}.|") == accuracies("see the {}|.")
    accuracies("see the {}|.", lambda n: f"pair {n // 2}")
    assert "There are 4 groups" in capsys.readouterr().err
