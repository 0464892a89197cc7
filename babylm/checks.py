"""Refusing settings that cannot work, and settings that can have no effect."""

from collections.abc import Iterable
from itertools import pairwise

from babylm.config import Config
from babylm.messages import UserError
from babylm.settings import flatten

POSITIVE = """
    data.vocab_size data.min_items data.train_tokens model.layers model.width model.heads
    model.feed_forward model.init_std model.norm_epsilon masking.rate word_order.layer
    word_order.head_width word_order.batch_size word_order.short_tokens training.batch_size
    training.accumulate training.passes training.learning_rate training.clip
    training.validation_limit training.log_every training.batch_tokens
    training.adam_epsilon training.steps data.train_words data.add_stage
"""
SHARES = """
    data.test_fraction masking.rate masking.random masking.unchanged word_order.swap_rate
    word_order.chunk_share next_token.share
"""
_MOST = {  # far above any use, and low enough to refuse a slip before it fills the memory
    "data.vocab_size": 1_000_000,
    "model.layers": 200,
    "model.width": 16_384,
    "model.feed_forward": 65_536,
    "model.max_tokens": 16_384,
    "model.endings": 20,
    "word_order.head_width": 16_384,
    "word_order.batch_size": 100_000,
    "training.passes": 1_000_000,
    "training.steps": 100_000_000,
    "training.batch_size": 100_000_000,
}


def check(config: Config) -> Config:
    """Refuse settings that cannot work, before anything is read or written."""
    values = flatten(config)

    def need(condition: bool, key: str, rule: str) -> None:
        if not condition:
            raise UserError(f"{key} is {values[key]}, but must be {rule}. Use --set {key}=VALUE.")

    for key, value in values.items():
        numbers = value if isinstance(value, tuple) else (value,)
        need(all(x >= 0 for x in numbers if isinstance(x, int | float)), key, "0 or more")
    for key in POSITIVE.split():
        need(values[key] != 0, key, "above 0")
    for key in SHARES.split():
        need(values[key] <= 1, key, "from 0 to 1")

    for key, most in _MOST.items():
        need((values[key] or 0) <= most, key, f"{most:,} at most")

    data, model, masking = config.data, config.model, config.masking
    rising = len(data.age_edges) > 1 and all(a < b for a, b in pairwise(data.age_edges))
    need(rising, "data.age_edges", "two or more rising ages, in years")
    fits = [0 < fraction < 1 - data.test_fraction for fraction in data.train_fractions]
    need(any(fits) and all(fits), "data.train_fractions", "above 0, and leave some for validation")
    need(0 <= max(data.mix_share, default=2) <= 1, "data.mix_share", "shares from 0 to 1")
    need(not (data.add and data.chunks), "data.chunks", "false, since data.add swaps utterances")
    as_written = data.tokenizer == "phonemes"
    need(not (data.add and as_written), "data.add", "none, since it would lose its phonemes")
    one_budget = not (data.train_words and data.train_tokens)
    need(one_budget, "data.train_tokens", "none, since data.train_words is set")
    need(len(config.training.warmup) > 0, "training.warmup", "one or more numbers")
    if model.kind == "transformer":
        divides = model.width % model.heads == 0
        need(divides, "model.heads", f"a divisor of model.width, {model.width}")
        even = model.width // model.heads % 2 == 0
        need(even or model.positions != "rotary", "model.heads", "such that a head's width is even")
    weights = model.layers * model.width * (4 * model.width + 2 * model.feed_forward)
    need(weights < 2e9, "model.width", f"smaller: these blocks would have {weights:,} weights")
    can_select = masking.rate >= 0.001 or masking.rule != "tokens"
    need(can_select, "masking.rate", "0.001 or more, since every utterance gets a mask")
    need(model.dropout < 1, "model.dropout", "under 1")
    need(model.max_length > 0, "model.max_tokens", "3 or more")
    need(masking.random + masking.unchanged <= 1, "masking.unchanged", "1 - masking.random at most")
    exists = config.word_order.layer <= model.layers or not config.word_order.enabled
    need(exists, "word_order.layer", f"one of the model's layers, 1 to {model.layers}")
    return config


def without_effect(config: Config) -> dict[str, str]:
    """The settings that nothing in this run would read, each with the reason."""
    data, order, training = config.data, config.word_order, config.training
    unread: dict[str, str] = {}

    def ignored(keys: str, when: object, reason: str) -> None:
        """A key that ends in a dot stands for its whole section."""
        if when:
            starts = tuple(key if key.endswith(".") else key + "=" for key in keys.split())
            unread.update({key: reason for key in flatten(config) if f"{key}=".startswith(starts)})

    ignored("data.add_count data.add_stage", not data.add, "data.add names no file")
    ignored("data.mix_share", not data.mix, "data.mix names no second corpus")
    ignored("data.match_in", not (data.remove or data.remove_matched), "nothing is removed")
    ignored("data.exclude_roles", data.roles, "data.roles takes its place")
    learns_tokens = data.tokenizer in ("train", "stems") and not config.init_from
    ignored("data.vocab_size", not learns_tokens, "the tokenizer is a saved one, or has letters")
    ignored(
        "data.format data.age_unit data.as_spoken",
        data.corpus == "synthetic" and not data.mix,
        "the synthetic corpus has no files",
    )
    ignored(
        "model.heads model.feed_forward model.norm model.positions model.activation "
        "model.attention model.neighbours",
        config.model.kind == "lstm",
        "the model is an LSTM",
    )
    ignored("masking.", config.next_token.share == 1, "next_token.share=1 masks nothing")
    ignored("word_order.chunk_share", not data.chunks, "data.chunks is false")
    ignored(
        "word_order. training.order_head_rate", not order.enabled, "word_order.enabled is false"
    )
    unread.pop("word_order.enabled", None)
    sizes_order_batches = order.enabled and not order.batch_size
    ignored(
        "training.batch_size",
        training.batch_tokens and not sizes_order_batches,
        "training.batch_tokens takes its place, unless that is null",
    )
    ignored(
        "training.passes", training.steps, "training.steps takes its place, unless that is null"
    )

    stages = len(data.age_edges) - 1
    for key in ("training.warmup", "data.train_fractions", "data.mix_share"):
        ignored(key, len(flatten(config)[key]) > stages, "it has more values than there are stages")
    ignored(
        "training.warmup",
        len(training.warmup) > 1 and not training.restart,
        "with training.restart=false the run warms up once, and so takes one value",
    )
    return unread


def require_effect(asked: Iterable[str], base: Config, config: Config) -> None:
    """Refuse a setting that was changed from `base`, the recipe, if that can have no effect."""
    before, now, unread = flatten(base), flatten(config), without_effect(config)
    for key in asked:
        if key in unread and now[key] != before[key]:
            raise UserError(f"{key} would have no effect, since {unread[key]}. Drop it.")
