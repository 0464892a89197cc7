"""Reading and replacing the vectors between a model's blocks.

Layer n is the stream after n blocks, so layer 0 is the embeddings. Here a layer is one matrix,
[T, D], with a row for each token of the sentences in turn, and no padding. A *hook* is a function
that torch calls with a module's input or output. If it returns a value, that is used instead.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from babylm.data.sequences import enclose
from babylm.data.tokens import items_of, texts_of
from babylm.evaluation.learner import in_batches
from babylm.evaluation.scoring import evaluating
from babylm.hardware import to_device
from babylm.messages import UserError
from babylm.model.batch import Batch, make_batch
from babylm.runs.trained import Trained


def blocks_of(trained: Trained) -> list[nn.Module]:
    blocks = getattr(getattr(trained.model, "encoder", trained.model), "blocks", None)
    if blocks is None:
        raise UserError(f"A {trained.config.model.kind} has no `blocks`, and so has no layers.")
    return list(blocks)


def every_token(trained: Trained, ids: np.ndarray, lengths: np.ndarray, causal: bool) -> Batch:
    """A batch for hooks to watch, in which x[batch.keep] is [T, D]. It asks for only one logit."""
    batch = make_batch(ids, lengths, np.arange(len(ids)), trained.device, causal)
    return replace(batch, candidates=batch.ids[0, :1])


def read_layers(trained: Trained, ids: np.ndarray, lengths: np.ndarray, causal: bool) -> Tensor:
    """[layers + 1, T, D]"""
    layers: list[Tensor] = []
    blocks, batch = blocks_of(trained), every_token(trained, ids, lengths, causal)
    with ExitStack() as hooks, evaluating(trained.model):
        hooks.enter_context(blocks[0].register_forward_pre_hook(lambda _, x: layers.append(x[0])))
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(lambda _, x, y: layers.append(y)))
        trained.model(batch)
    return torch.stack([layer[batch.keep] for layer in layers])


def logits_from_layer(
    trained: Trained, batch: Batch, keep: np.ndarray, layer: int, vectors: Tensor
) -> Tensor:
    """Run a batch from `every_token` with one layer replaced by `vectors`, [T, D].

    Returns the logits, [K, V], at the tokens that `keep` lists.
    """

    def replace_input(block: nn.Module, given: tuple) -> tuple:
        return given[0].index_put(batch.keep, vectors), *given[1:]

    def replace_output(block: nn.Module, given: tuple, output: Tensor) -> Tensor:
        return output.index_put(batch.keep, vectors)

    blocks, kept = blocks_of(trained), to_device(keep, trained.device)
    if layer < len(blocks):
        hook = blocks[layer].register_forward_pre_hook(replace_input)
    else:
        hook = blocks[-1].register_forward_hook(replace_output)
    rows, columns = batch.keep
    with hook, evaluating(trained.model):
        return trained.model(replace(batch, keep=(rows[kept], columns[kept]), candidates=None))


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
            words = items_of(tokenizer, sentences.take(slice(index, index + 1)))
            seen.append(Seen(texts_of(tokenizer, words), layers[:, start + words.lengths.cumsum()]))
    return seen
