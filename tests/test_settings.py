import pytest

from babylm.checks import check
from babylm.config import Config
from babylm.messages import UserError
from babylm.recipes import RECIPES, get_recipe
from babylm.settings import flatten, override


def test_text_becomes_the_fields_type():
    changes = {"data.age_edges": "[0, 2.5]", "data.train_tokens": "15M", "data.format": "none"}
    data = override(Config(), changes | {"data.as_spoken": "True"}).data
    assert (data.age_edges, data.train_tokens) == ((0, 2.5), 15_000_000)
    assert (data.format, data.as_spoken) == (None, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.layer": "2"}, "Did you mean model.layers?"),
        ({"model.layers": "2.5"}, "a whole number"),
        ({"model.norm": "mid"}, "post or pre"),
        ({"model.heads": "7"}, "a divisor of model.width"),
        ({"masking.rate": "15"}, "from 0 to 1"),
        ({"training.learning_rate": "nan"}, "a number"),
        ({"word_order.enabled": "on", "word_order.layer": "9"}, "1 to 8"),
        ({"training.warmup": "1,000"}, "commas only between"),
        ({"training.warmup": "0,05"}, "commas only between"),
        ({"model.width": "1000000"}, "16,384 at most"),
        ({"model.width": "8192", "model.layers": "100"}, "would have"),
        ({"data.vocab_size": "1e12"}, "1,000,000 at most"),
        ({"next_token.share": "2"}, "from 0 to 1"),
    ],
)
def test_a_bad_setting_says_what_it_takes(changes, message):
    with pytest.raises(UserError, match=message):
        check(override(Config(), changes))


@pytest.mark.parametrize("name", RECIPES)
def test_every_recipe_leaves_nothing_unmasked_and_can_take_the_order_head(name):
    config = check(override(get_recipe(name), {"word_order.enabled": True}))
    assert config.masking.unchanged == 0
    assert override(Config(), flatten(config)) == config
