"""The kinds of model, by name. To add one, put its class in MODELS, and --set model.kind=NAME.

A model is a torch module that is made from (config, tokenizer). Its `forward(batch)` returns the
logits at the kept positions, [K, V]. If `batch.causal`, no token may see a later one.
"""

from collections.abc import Callable

import torch
from torch import nn

from babylm.config import Config
from babylm.data.tokenizer import Tokenizer
from babylm.hardware import own_random_state
from babylm.messages import UserError, suggest
from babylm.model.lstm import LSTM
from babylm.model.transformer import Model
from babylm.seeds import derive_seed

MODELS: dict[str, Callable[[Config, Tokenizer], nn.Module]] = {
    "transformer": Model,
    "lstm": LSTM,
}


def build_model(config: Config, tokenizer: Tokenizer) -> nn.Module:
    """A new model, whose weights depend on the run's seed and on nothing else."""
    require_known_kind(config)
    with own_random_state(torch.device("cpu"), derive_seed(config.seed, "model")):
        model = MODELS[config.model.kind](config, tokenizer)
    if config.word_order.enabled and not hasattr(model, "order_logits"):
        raise UserError(
            f"The word-order head needs a Transformer, and model.kind is {config.model.kind}. "
            "Use --set word_order.enabled=false."
        )
    return model


def require_known_kind(config: Config) -> None:
    if config.model.kind not in MODELS:
        raise UserError(
            f"There is no model.kind {config.model.kind!r} in MODELS, in babylm/model/registry.py. "
            + suggest(config.model.kind, MODELS)
        )
