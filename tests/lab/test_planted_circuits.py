"""A model built by hand, in which head 1 of layer 2 carries the subject's number to the verb."""

import pytest
import torch
from helpers import tiny_model, values_of

from babylm.cli.api import LanguageModel
from babylm.data.tokens import word_id

CONSTANT, IS_SUBJECT, NUMBER, VERB = 0, 2, 4, 6  # Each takes two features, as +x and -x.
SCRATCH = slice(8, 16)
ROWS = [
    {
        "item": n,
        "condition": f"{kind}_{verb}",
        "sentence": f"the {noun}{s} | and the {other} | {verb} | big .",
    }
    | {"predict": "one_is[3] < one_are[3] and many_are[3] < many_is[3]"}
    for n, (noun, other) in enumerate([("dog", "ball"), ("cat", "cups"), ("cow", "hat")])
    for kind, s in (("one", ""), ("many", "s"))
    for verb in ("is", "are")
]


@pytest.fixture(scope="module")
def planted(tokenizer):
    changes = {"model.norm": "pre", "model.head_layer": False, "next_token.share": 1}
    trained = tiny_model(tokenizer, changes | {"model.dropout": 0})
    encoder = trained.model.requires_grad_(False).encoder
    table = encoder.tokens.weight.zero_()

    def give(words, feature, value):
        for word in words.split():
            table[word_id(tokenizer, word), feature : feature + 2] = torch.tensor([value, -value])

    encoder.positions.weight.zero_()
    table[:, CONSTANT], table[:, CONSTANT + 1] = 2, -2
    give("dog cat cow dogs cats cows", IS_SUBJECT, 1)
    give("dog cat cow", NUMBER, 1), give("dogs cats cows", NUMBER, -1)
    give("is", VERB, 1), give("are", VERB, -1)
    for block in encoder.blocks:  # All the other heads are busy, but write where nothing reads.
        block.feed_forward.down.weight.zero_()
        noise = block.attention.output.weight[SCRATCH] / 20
        block.attention.output.weight.zero_()[SCRATCH] = noise
    attention = encoder.blocks[1].attention
    queries, keys, values = attention.qkv.weight.view(3, 2, 8, 16)[:, 1].zero_()
    queries[0, CONSTANT], keys[0, IS_SUBJECT], values[0, NUMBER] = 5, 5, 1
    attention.output.weight[VERB : VERB + 2, 8] = torch.tensor([1.0, -1.0])
    return LanguageModel(**vars(trained))


def test_ablation_finds_that_head_and_no_other(planted):
    found = values_of(planted.evaluate("ablate", ROWS))
    effect = found["all", "effect"]
    lost = {name: value / effect for (name, _), value in found.items() if name != "all"}
    assert effect > 2
    assert lost == pytest.approx(
        {"head-1.0": 0, "head-1.1": 0, "head-2.0": 0, "head-2.1": 1}, abs=0.02
    )


def test_inside_a_with_it_is_gone_and_afterwards_back(planted):
    def effect():
        return values_of(planted.evaluate("contrasts", ROWS))["all", "effect"]

    before = effect()
    with planted.ablate((1, 0), (2, 1)):
        assert effect() == pytest.approx(0, abs=0.02)
    with pytest.raises(ZeroDivisionError), planted.ablate((2, 1)):
        _ = 1 / 0
    assert effect() == before


def test_patching_finds_the_subject_below_that_head_and_the_last_word_above_it(planted):
    found = values_of(planted.evaluate("patch", ROWS))
    restored = {name: value for (name, _), value in found.items() if "region" in name}
    carriers = {"layer-0:region-1", "layer-1:region-1", "layer-2:region-2"}
    assert len(restored) == 12
    # The verb also pays for ending where it does, which is predicted from its own vector.
    assert 0 <= restored["layer-2:region-3"] < 0.05
    restored["layer-2:region-2"] += restored["layer-2:region-3"]
    restored["layer-2:region-3"] = 0
    assert restored == pytest.approx({name: int(name in carriers) for name in restored}, abs=0.02)


def test_a_probe_reads_the_number_at_the_last_word_only_above_that_head(planted):
    others = "ball cup book hat spoon block car shoe cookie pig".split()  # noqa: SIM905
    rows = [
        {"sentence": f"the {noun} and the {other} | is", "label": noun.endswith("s")}
        for other in others
        for noun in ("dog", "dogs", "cat", "cats")
    ]
    found = values_of(planted.evaluate("probe", rows))
    assert (found["layer-0", "accuracy"], found["layer-2", "accuracy"]) == (0.5, 1)
    assert found["layer-2", "majority"] == 0.5 and found["layer-2", "control"] < 0.7
