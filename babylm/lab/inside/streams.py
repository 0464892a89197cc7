"""Reading and replacing the vectors between a model's blocks.

Layer n is the stream after n blocks, so layer 0 is the embeddings. A model takes its sentences end
to end, so a layer is one matrix, [T, D], with a row for each token. A hook is a function that torch
calls on a module's way in or out, and what it returns takes the place of what was there.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from babylm.data.sequences import enclose
from babylm.messages import UserError
from babylm.model.batch import make_batch
from babylm.model.inference import evaluating, in_batches
from babylm.runs.trained import Trained


def blocks_of(trained: Trained) -> list[nn.Module]:
    blocks = getattr(getattr(trained.model, "encoder", trained.model), "blocks", None)
    if blocks is None:
        raise UserError(f"A {trained.config.model.kind} has no `blocks`, and so has no layers.")
    return list(blocks)


def run_whole(trained: Trained, ids: np.ndarray, lengths: np.ndarray, causal: bool) -> None:
    """One pass that keeps every token, for hooks to watch. It asks for only one token's logit."""
    batch = make_batch(ids, lengths, np.arange(len(ids)), trained.device, causal)
    with evaluating(trained.model):
        trained.model(replace(batch, candidates=batch.ids[:1]))


def read_layers(trained: Trained, ids: np.ndarray, lengths: np.ndarray, causal: bool) -> Tensor:
    """[layers + 1, T, D]"""
    layers: list[Tensor] = []
    blocks = blocks_of(trained)
    with ExitStack() as hooks:
        hooks.enter_context(blocks[0].register_forward_pre_hook(lambda _, x: layers.append(x[0])))
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(lambda _, x, y: layers.append(y)))
        run_whole(trained, ids, lengths, causal)
    return torch.stack(layers)


@contextmanager
def replacing(trained: Trained, layer: int, vectors: Tensor) -> Iterator[None]:
    """While this lasts, the layer is `vectors`, [T, D], whatever the blocks below it compute."""

    def on_the_way_in(block: nn.Module, given: tuple) -> tuple:
        return vectors, *given[1:]

    def on_the_way_out(block: nn.Module, given: tuple, output: Tensor) -> Tensor:
        keep = given[2] if len(given) > 2 else None  # A Transformer's last block gives only these.
        return vectors if keep is None else vectors[keep]

    blocks = blocks_of(trained)
    if layer < len(blocks):
        hook = blocks[layer].register_forward_pre_hook(on_the_way_in)
    else:
        hook = blocks[-1].register_forward_hook(on_the_way_out)
    with hook:
        yield


@dataclass(frozen=True)
class Seen:
    words: list[str]  # and punctuation marks, in the normal form
    vectors: np.ndarray  # [layers + 1, words, width]


def hidden(trained: Trained, texts: Sequence[str]) -> list[Seen]:
    """A word's vector is that of its last token, so `dog` and `dog -s` line up."""
    tokenizer, seen = trained.tokenizer, []
    encoded = tokenizer.encode(texts)
    trained.require_fit(int(encoded.lengths.max(initial=0)))
    for part in in_batches(trained.model, encoded.lengths):
        sentences = encoded.take(part)
        ids, lengths = enclose(sentences, tokenizer)
        layers = read_layers(trained, ids, lengths, trained.causal).cpu().numpy()
        for index, start in enumerate(lengths.cumsum() - lengths):  # `start` is where its <s> is.
            words = tokenizer.items_of(sentences.take(slice(index, index + 1)))
            seen.append(Seen(tokenizer.texts(words), layers[:, start + words.lengths.cumsum()]))
    return seen
