"""Shah's two looks inside the model: attention maps (Figure 5) and word embeddings (Figure 6)."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from babylm.data import records, synthetic
from babylm.data.downloads import locate
from babylm.data.normal_form import normal_form
from babylm.data.records import one_file
from babylm.data.sequences import enclose
from babylm.data.tokenizer import Tokenizer
from babylm.data.tokens import spell, word_id
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import NoOptions, Request
from babylm.evaluation.scoring import predict
from babylm.evaluation.statistics import silhouette
from babylm.messages import UserError, notice
from babylm.model.transformer import Attention, TokenTable
from babylm.runs.results import Result
from babylm.runs.trained import Trained


@dataclass(frozen=True)
class AttentionOptions:
    text: str | None = None  # or one sentence a line in --data
    layer: int | None = None  # counted from 1; None: the mean of all
    head: int | None = None
    as_typed: bool = False  # Keep marks that the model never heard.


def attention(request: Request) -> Iterator[Result]:
    options = request.options(AttentionOptions())
    for trained in request.models():
        config = trained.config.model
        layers = _choose("layer", options.layer, config.layers)
        heads = _choose("head", options.head, config.heads)
        is_demo = trained.config.data.corpus == synthetic.NAME
        default = (
            "look the dogs are happy ." if is_demo else "where does the little dog want to go ?"
        )
        for text in filter(str.strip, request.texts(options.text, default)):
            [heard] = punctuation_of(trained, request, options.as_typed).inside([text])
            tokens, weights = attention_weights(trained, heard)
            shown = weights[layers, heads].mean(axis=(0, 1))
            method = {"text": text, "layer": options.layer, "head": options.head}
            method |= {"options": "as_typed=True"} if options.as_typed else {}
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

    def record(layer: Attention, inputs: tuple) -> None:
        x, batch = inputs
        q, k, v = layer.queries_keys_values(x, batch)
        maps.append(layer.formula(q, k, v, batch.mask, 0.0)[1])  # [1, H, L, L]

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, Attention):
                hooks.enter_context(layer.register_forward_pre_hook(record))
        predict(model, ids, lengths, np.array([0]), trained.causal)
    weights = torch.cat(maps)
    return [spell(tokenizer, token) for token in ids], weights.cpu().numpy()


def _choose(name: str, number: int | None, count: int) -> slice:
    if number is not None and not 1 <= number <= count:
        raise UserError(f"There is no {name} {number}. Choose from 1 to {count}.")
    return slice(None) if number is None else slice(number - 1, number)


GROUPS = {  # our own choice, in the manner of the paper's
    "animals": "dog cat bird duck cow pig horse bear frog rabbit",
    "family": "mommy daddy sister brother grandma grandpa aunt uncle",
    "colours": "red blue green yellow brown purple pink black",
    "numbers": "two three four five six seven eight ten",
    "food": "milk juice apple bread cheese cookie banana soup",
    "actions": "eat sleep jump walk sing climb draw read",
    "pronouns": "i you he she we they",
}


def embeddings(request: Request) -> Iterator[Result]:
    """Silhouettes use cosine distance at full width. The two-dimensional points are for drawing."""
    request.options(NoOptions())
    groups = read_groups(request.data) if request.data else _built_in_groups()
    # Every stage is turned to match the run's last, so that its map is the same alone or together.
    last = request.load(request.run.stages()[-1] if request.run else request.stages[-1])
    words, ids = _single_tokens(last.tokenizer, groups)
    labels = np.array([group for _, group in words])
    target = principal_plane(_vectors(last, ids))
    for trained in request.models():
        vectors = _vectors(trained, ids)
        scores = silhouette((1 - vectors @ vectors.T).clip(0), labels)
        points = align(principal_plane(vectors), target)
        result = Result("embeddings", trained.stage, {"data": request.data_name()})
        for (word, group), (x, y), score in zip(
            words, points.tolist(), scores.tolist(), strict=True
        ):
            result.items.append({"word": word, "group": group, "x": x, "y": y, "silhouette": score})
        for group in dict.fromkeys(labels.tolist()):
            inside = scores[labels == group]
            result.add(
                "group:all" if group == "all" else group, "silhouette", inside.mean(), len(inside)
            )
        result.add("all", "silhouette", scores.mean(), len(scores))
        result.add("all", "left_out", len(groups) - len(words), len(groups))
        yield result


def principal_plane(vectors: np.ndarray) -> np.ndarray:
    """[words, 2]: the first two principal components."""
    centred = vectors - vectors.mean(axis=0)
    return centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T


def align(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Rotate or reflect the points to lie closest to the target (orthogonal Procrustes)."""
    u, _, vt = np.linalg.svd(points.T @ target)
    return points @ u @ vt


def read_groups(name: str) -> list[tuple[str, str]]:
    """(word, group), from a table with those two columns."""
    rows = records.read_records(
        one_file(locate(name), (".txt", *records.SUFFIXES)), ["word", "group"]
    )
    found = [(line, row["word"].strip(), row["group"].strip()) for line, row in rows]
    if lacking := [line for line, word, group in found if not word or not group]:
        raise UserError(f"{name}, line {lacking[0]} needs both a word and a group.")
    spelling = {normal_form(group): group for _, _, group in reversed(found)}  # Food is food
    return list(dict.fromkeys((word, spelling[normal_form(group)]) for _, word, group in found))


def _built_in_groups() -> list[tuple[str, str]]:
    return [(word, group) for group, words in GROUPS.items() for word in words.split()]


def _single_tokens(
    tokenizer: Tokenizer, groups: list[tuple[str, str]]
) -> tuple[list[tuple[str, str]], list[int]]:
    ids = {word: word_id(tokenizer, word) for word, _ in groups}
    if split := [word for word in ids if ids[word] is None]:
        notice(f"Left out {len(split)} words that are not one token: {', '.join(split[:12])}.")
    words = [(word, group) for word, group in groups if ids[word] is not None]
    if len({group for _, group in words}) < 2 or len(words) < 3:
        raise UserError("Too few of the words are one token. Give two or more groups as --data.")
    return words, [token for word, _ in words if (token := ids[word]) is not None]


def _vectors(trained: Trained, ids: list[int]) -> np.ndarray:
    """The tokens' rows of the model's table, each of length 1."""
    tables = [part for part in trained.model.modules() if isinstance(part, TokenTable)]
    if not tables:
        raise UserError("embeddings needs a model with a TokenTable, as the Transformer has.")
    vectors = tables[0]()[ids].numpy(force=True).astype(np.float64)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
