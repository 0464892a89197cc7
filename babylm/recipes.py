"""The named experiments. A recipe is a function that returns a Config."""

from collections.abc import Callable
from dataclasses import replace

from babylm.config import (
    Config,
    DataConfig,
    MaskingConfig,
    ModelConfig,
    NextTokenConfig,
    TrainingConfig,
    WordOrderConfig,
)
from babylm.messages import UserError, suggest
from babylm.settings import override

# Our own recipes start from torch's usual epsilon, and from the usual scoring of a masked model.
OUR_TRAINING = TrainingConfig(adam_epsilon=1e-8, zorro_scoring="pll")


def demo() -> Config:
    """A tiny BabyBERTa on the built-in synthetic corpus. Every number is ours."""
    return Config(
        data=DataConfig(corpus="synthetic", tokenizer="train"),
        model=ModelConfig(layers=2, width=64, heads=4, feed_forward=128, dropout=0.0),
        word_order=WordOrderConfig(layer=2, head_width=64),
        training=replace(
            OUR_TRAINING,
            batch_size=64,
            passes=10,
            learning_rate=3e-3,
            warmup=(0.1,),
            precision="float32",
            log_every=25,
        ),
    )


def age_ordered() -> Config:
    """Shah's experiment as printed, which is what config.py's defaults are."""
    return Config()


def age_agnostic() -> Config:
    """Shah's baseline, BabyBERTa: all ages in one shuffled stage. Numbers from its code."""
    return Config(
        data=DataConfig(age_edges=(0, 6), min_items=3, train_fractions=(0.95,)),  # the split: ours
        training=TrainingConfig(warmup=(24_000,)),
    )


def quick() -> Config:
    """A masked model for a laptop, with Shah's tokenizer. Every number is ours.

    Its learning rate is constant, so late ages teach as much as early ones do.
    """
    return Config(
        data=DataConfig(min_items=5, distinct=True, train_fractions=(0.97,)),
        model=ModelConfig(
            layers=4,
            width=96,
            heads=3,
            feed_forward=192,
            dropout=0.0,
            norm="pre",
            positions="rotary",
            activation="swiglu",
            endings=3,
            neighbours=True,
            head_layer=False,
            init_std=0.05,
        ),
        masking=MaskingConfig(rate=0.3),
        word_order=WordOrderConfig(layer=3, head_width=96, batch_size=64),
        training=replace(
            OUR_TRAINING,
            batch_size=224,
            passes=1,
            optimizer="muon",
            learning_rate=8e-3,
            warmup=(0.03,),
            restart=False,
            decay=False,
            weight_decay=0.05,
            average_steps=48,
            negatives=512,
            validation_limit=1000,
            order_head_rate=0.05,
        ),
    )


def lab() -> Config:
    """For studies: next tokens, from stems and endings, in one pass at a constant rate."""
    return Config(
        data=DataConfig(tokenizer="stems", vocab_size=5000, distinct=True, train_fractions=(0.97,)),
        model=ModelConfig(
            layers=4,
            width=96,
            heads=3,
            feed_forward=192,
            dropout=0.0,
            norm="pre",
            positions="rotary",
            activation="swiglu",
            neighbours=True,
            head_layer=False,
            init_std=0.05,
        ),
        next_token=NextTokenConfig(share=1.0),
        word_order=WordOrderConfig(layer=3, head_width=96),
        training=replace(
            OUR_TRAINING,
            batch_tokens=2048,
            batch_size=64,  # Only the word-order head, if it is switched on, counts its batch so.
            passes=1,
            optimizer="muon",
            learning_rate=4e-3,
            warmup=(20,),
            restart=False,
            decay=False,
            weight_decay=0.05,
            average_steps=24,
            negatives=256,
            validation_limit=1000,
            order_head_rate=0.05,
        ),
    )


def lab_large() -> Config:
    """For the best finished model: a larger `lab`, which hears all ages together, three times.

    In age order, a model ends on the last year and forgets the others. Use `lab` to compare ages.
    """
    base = lab()
    return replace(
        base,
        data=replace(base.data, vocab_size=8000, age_edges=(0, 6)),
        model=replace(base.model, layers=6, width=160, heads=5, feed_forward=256),
        training=replace(
            base.training,
            passes=3,
            learning_rate=5e-3,
            warmup=(0.03,),
            decay=True,
            weight_decay=0.2,
            average_steps=0,
            negatives=512,
        ),
    )


def word_order() -> Config:
    """Fung's word-order model at 5M tokens.

    The paper gives the layers, the chunks, the head and the data size. The other sizes are
    RoBERTa-base's; the tokenizer, the split and the optimizer's settings are ours.
    """
    return Config(
        data=DataConfig(
            corpus="books",
            tokenizer="train",
            train_fractions=(0.9,),
            test_fraction=0.05,
            chunks=True,
            train_tokens=5_000_000,
        ),
        model=ModelConfig(layers=12, width=768, heads=12, feed_forward=3072, max_tokens=130),
        word_order=WordOrderConfig(enabled=True),
        training=replace(
            OUR_TRAINING,
            batch_size=32,
            passes=20,
            learning_rate=3e-4,
            warmup=(0.06,),
            weight_decay=0.01,
            validation_limit=200,
            snapshots=(),
            save_every=600,
        ),
    )


def word_order_baseline() -> Config:
    """Fung's baseline: the same, with masked language modelling alone."""
    return override(word_order(), {"word_order.enabled": False})


def word_order_small() -> Config:
    """Fung's comparison for a laptop. For its baseline, add --set word_order.enabled=false.

    The chunks and the objective are the paper's, and every number is ours.
    """
    return Config(
        data=replace(word_order().data, vocab_size=4096, train_tokens=2_000_000),
        model=ModelConfig(
            layers=4,
            width=128,
            heads=4,
            feed_forward=256,
            max_tokens=130,
            dropout=0.0,
            norm="pre",
            positions="rotary",
            activation="swiglu",
            endings=3,
            init_std=0.07,
            neighbours=True,
        ),
        masking=MaskingConfig(rate=0.25),
        word_order=WordOrderConfig(
            enabled=True,
            layer=3,
            head_width=128,
            swap_rate=0.25,
            batch_size=64,
            chunk_share=0.01,
            short_tokens=8,
        ),
        training=replace(
            OUR_TRAINING,
            batch_size=8,
            passes=1,
            optimizer="muon",
            learning_rate=4e-3,
            warmup=(0.03,),
            weight_decay=0.05,
            validation_limit=200,
            snapshots=(),
            order_head_rate=0.05,
        ),
    )


RECIPES: dict[str, Callable[[], Config]] = {
    "demo": demo,
    "age-ordered": age_ordered,
    "age-agnostic": age_agnostic,
    "lab": lab,
    "lab-large": lab_large,
    "quick": quick,
    "word-order": word_order,
    "word-order-baseline": word_order_baseline,
    "word-order-small": word_order_small,
}


def get_recipe(name: str) -> Config:
    if name not in RECIPES:
        raise UserError(f"There is no recipe {name!r}. {suggest(name, RECIPES)}")
    return override(RECIPES[name](), {"recipe": name})
