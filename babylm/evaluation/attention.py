"""Attention maps for a sentence (Shah, Figure 5)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from babylm.data import synthetic
from babylm.data.sequences import enclose
from babylm.evaluation.request import Request
from babylm.messages import UserError
from babylm.model.batch import make_batch
from babylm.model.inference import evaluating
from babylm.runs.results import Result
from babylm.runs.trained import Trained


@dataclass(frozen=True)
class Options:
    text: str | None = None  # or one sentence a line in --data
    layer: int | None = None  # counted from 1; None: the mean of all
    head: int | None = None


def attention(request: Request) -> Iterator[Result]:
    options = request.options(Options())
    for trained in request.models():
        config = trained.config.model
        layers = _choose("layer", options.layer, config.layers)
        heads = _choose("head", options.head, config.heads)
        is_demo = trained.config.data.corpus == synthetic.NAME
        default = (
            "look the dogs are happy ." if is_demo else "where does the little dog want to go ?"
        )
        for text in filter(str.strip, request.texts(options.text, default)):
            tokens, weights = attention_weights(trained, text)
            shown = weights[layers, heads].mean(axis=(0, 1))
            method = {"text": text, "layer": options.layer, "head": options.head}
            result = Result("attention", trained.stage, method)
            result.arrays = {"tokens": np.array(tokens), "weights": weights, "shown": shown}
            entropy = -(shown * np.log(shown.clip(1e-30))).sum(axis=1).mean()
            result.add("all", "entropy", entropy, len(tokens))  # in nats; log(n) if spread evenly
            yield result


def attention_weights(trained: Trained, text: str) -> tuple[list[str], np.ndarray]:
    """The tokens, and [layers, heads, from, to]. Each row sums to 1."""
    tokenizer = trained.tokenizer
    model = trained.transformer("attention")
    tokens = tokenizer.encode([text])
    trained.require_fit(len(tokens[0]))
    ids, lengths = enclose(tokens, tokenizer)
    maps: list[Tensor] = []
    with evaluating(model):
        model.encoder(
            make_batch(ids, lengths, np.array([0]), model.device, trained.causal), maps=maps
        )
    weights = torch.cat(maps)[..., : len(ids), : len(ids)]  # the rest of its row is empty
    return [tokenizer.spell(token) for token in ids], weights.cpu().numpy()


def _choose(name: str, number: int | None, count: int) -> slice:
    if number is not None and not 1 <= number <= count:
        raise UserError(f"There is no {name} {number}. Choose from 1 to {count}.")
    return slice(None) if number is None else slice(number - 1, number)
