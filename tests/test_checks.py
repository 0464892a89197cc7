"""One rule refuses every setting that can have no effect."""

import pytest

from babylm.checks import require_effect, without_effect
from babylm.messages import UserError
from babylm.recipes import RECIPES, get_recipe
from babylm.settings import flatten, override


def ask(recipe, changes):
    require_effect(changes, get_recipe(recipe), override(get_recipe(recipe), changes))


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [
        ("lab", {"training.warmup": "2,3,3"}),
        ("lab", {"data.add_stage": 2}),
        ("lab", {"data.add_count": 2}),
        ("lab", {"data.match_in": "gra"}),
        ("lab", {"data.mix_share": 0.2}),
        ("lab", {"masking.rate": 0.3}),
        ("lab", {"training.batch_size": 8}),
        ("lab", {"training.passes": 2, "training.steps": 100}),
        ("lab", {"model.heads": 2, "model.kind": "lstm"}),
        ("lab", {"word_order.layer": 1}),
        ("lab", {"data.exclude_roles": "Father", "data.roles": "Mother"}),
        ("age-ordered", {"data.vocab_size": 100}),
        ("age-agnostic", {"data.train_fractions": "0.8,0.9"}),
    ],
)
def test_the_first_of_these_settings_is_refused(recipe, changes):
    with pytest.raises(UserError, match=f"{next(iter(changes))} would have no effect, since"):
        ask(recipe, changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"training.batch_size": 8, "word_order.enabled": True},
        {"training.batch_size": 8, "training.batch_tokens": None},
        {"training.warmup": "2,3,3", "training.restart": True},
        {"masking.rate": 0.3, "next_token.share": 0},
        {"data.add_stage": 2, "data.add": "wugs.txt"},
    ],
)
def test_with_what_it_needs_it_is_taken(changes):
    ask("lab", changes)
    assert not changes.keys() & without_effect(override(get_recipe("lab"), changes)).keys()


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_rule_names_only_settings_that_exist(recipe):
    assert without_effect(get_recipe(recipe)).keys() < flatten(get_recipe(recipe)).keys()
