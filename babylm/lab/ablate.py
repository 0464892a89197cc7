"""Ablation: how much of an effect is lost without one attention head?

The head's output is replaced by its mean over ordinary speech. It then tells the later layers
nothing about this sentence, but they still get the kind of input that they were trained on. Zeros
would shock them, and make every head look important.

A head that loses nothing may still do the job, if another head does it too.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from babylm.data import records, synthetic
from babylm.data.downloads import locate
from babylm.data.sequences import enclose
from babylm.data.tokens import join
from babylm.evaluation.pairs import built_in_suite, require_english, suite_of_rows
from babylm.evaluation.perplexity import validation_sample
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.read_pairs import COLUMNS, read_suite
from babylm.evaluation.request import Request, Subject
from babylm.evaluation.scoring import evaluating
from babylm.files import File, find_files
from babylm.lab.designs.balanced import BALANCED, balanced_design
from babylm.lab.designs.contrasts import Options, Trial, make_trials, score_trials, warn_about_items
from babylm.lab.designs.items import Design, Item, items_of_rows, read_design
from babylm.lab.layers import every_token
from babylm.messages import UserError, notice, progress, suggest
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained

Head = tuple[int, int]  # its layer, counted from 1, and its number, counted from 0
_SAMPLE = 50  # The mean is over this many held-out utterances of each age.


def ablate(request: Request) -> Iterator[Result]:
    trials, method = read_trials(request)
    as_typed = request.options(ItemOptions()).as_typed
    request.models()  # This refuses a baseline.
    for subject in request.subjects():
        trained = subject.trained or request.load(None)
        means, whole = mean_outputs(trained, request), _effects(trials, subject, request)
        warn_about_items(request, subject, trials, punctuation_of(trained, request, as_typed))
        result = Result("ablate", subject.stage, subject.method | method)
        result.add("all", "effect", fmean(whole), len(whole))
        for layer, head in progress(all_heads(trained), "heads"):
            with without_heads(trained, [(layer, head)], means):
                lost = whole - _effects(trials, subject, request)
            result.add(f"head-{layer}.{head}", "effect_lost", fmean(lost), len(lost))
        result.add("all", "effect_lost", max(row["value"] for row in result.rows[1:]), len(whole))
        if request.is_last(subject):
            notice("Under `all`, effect_lost is that of the one head that loses the most.")
        yield result


def _effects(trials: list[Trial], subject: Subject, request: Request) -> np.ndarray:
    options = Options(as_typed=request.options(ItemOptions()).as_typed)
    score_trials(trials, subject, replace(request, brief=True), options)
    if not any(trial.scored for trial in trials):
        raise UserError("Every item is longer than the model's limit. Give shorter sentences.")
    return np.array([trial.effect for trial in trials if trial.scored])


def all_heads(trained: Trained) -> list[Head]:
    config = trained.config.model
    return list(product(range(1, config.layers + 1), range(config.heads)))


def _outputs(trained: Trained) -> list[nn.Module]:
    """In each block, the layer that takes the heads' outputs side by side, as [B, L, H * E]."""
    blocks = trained.transformer("Ablating a head").encoder.blocks
    return [block.get_submodule("attention.output") for block in blocks]


def mean_outputs(trained: Trained, request: Request) -> Tensor:
    """[layers, H * E]. A model whose text is not at hand gets the sentences of `balanced`."""
    if heard := request.heard_if_at_hand(trained):
        text = join(
            [
                validation_sample(stage.validation, stage.number, _SAMPLE)[0]
                for stage in heard.stages
            ]
        )
    if not heard or not len(text):
        items = [item for items in balanced_design().values() for item in items[:20]]
        text = trained.tokenizer.encode([" ".join(item.regions["a_good"]) for item in items])
    outputs: list[Tensor] = []
    batch = every_token(trained, *enclose(text, trained.tokenizer), trained.causal)
    with ExitStack() as hooks, evaluating(trained.model):
        for module in _outputs(trained):
            hooks.enter_context(module.register_forward_pre_hook(lambda _, x: outputs.append(x[0])))
        trained.model(batch)
    return torch.stack([output[batch.keep].mean(dim=0) for output in outputs])


@contextmanager
def without_heads(trained: Trained, heads: Sequence[Head], means: Tensor) -> Iterator[None]:
    config, outputs = trained.config.model, _outputs(trained)
    head_of_feature = torch.arange(config.width, device=means.device) // (
        config.width // config.heads
    )

    def put_the_mean(layer: int, head: int, module: nn.Module, given: tuple) -> Tensor:
        return torch.where(head_of_feature == head, means[layer - 1], given[0])

    with ExitStack() as hooks:
        for place in heads:
            if not isinstance(place, tuple | list) or tuple(place) not in all_heads(trained):
                raise UserError(
                    f"There is no head {place!r}. Give (layer, head), with a layer from 1 to "
                    f"{config.layers} and a head from 0 to {config.heads - 1}."
                )
            layer, head = map(int, place)
            hook = outputs[layer - 1].register_forward_pre_hook(partial(put_the_mean, layer, head))
            hooks.enter_context(hook)
        yield


# The items that `ablate` and `patch` are given. A minimal pair is a contrast of two conditions.


@dataclass(frozen=True)
class ItemOptions:
    part: str | None = None  # one of the test's parts, such as subject_near; None: all of them
    predict: str | None = None  # These two are as for `contrasts`.
    as_typed: bool = False
    first: Literal["bad", "good"] | None = None  # These three are as for `pairs`.
    good: str | None = None
    bad: str | None = None


def read_trials(request: Request, kind: ItemOptions = ItemOptions()) -> tuple[list[Trial], Row]:
    """The items with their predictions, and what the results should say of them."""
    options = request.options(kind)
    design = _design(request, options)
    if options.part and options.part not in design:
        raise UserError(f"The test has no part {options.part!r}. {suggest(options.part, design)}")
    design = {name: items for name, items in design.items() if options.part in (None, name)}
    found = make_trials(design, Options(options.predict), request.limit)
    if not found[0].predictions:
        raise UserError("An effect needs a prediction. Give a column `predict`, or --set predict=.")
    method = {"limit": request.limit, "data": request.data_name() or BALANCED}
    return found, method | {"options": request.changed(kind)}


def _design(request: Request, options: ItemOptions) -> Design:
    columns = [options.good, options.bad] if options.good and options.bad else None
    if request.rows is not None:
        if any("condition" in row for row in request.rows[:1]):
            return {"rows": items_of_rows(request.rows, "data")}
        suite = suite_of_rows(request.rows, columns or COLUMNS)
    elif request.data in (None, BALANCED):
        require_english(request.load(request.stages[0]), BALANCED, "Give your own test as --data.")
        return balanced_design()
    elif request.data == synthetic.NAME:
        suite = built_in_suite(request)
    else:
        path = locate(str(request.data))
        if not columns and any(map(_has_contrasts, find_files(path))):
            return read_design(path)
        suite = read_suite(path, options.first, columns)
    return {
        name: [
            Item(str(n), {"good": [p.good], "bad": [p.bad]}, ("good < bad",))
            for n, p in enumerate(pairs, 1)
        ]
        for name, pairs in suite.items()
    }


def _has_contrasts(file: File) -> bool:
    if file.suffix in (".jsonl", ".ndjson"):
        return COLUMNS[0] not in next(file.lines(), "")
    is_table = file.suffix in records.SUFFIXES and not records.has_columns(file, COLUMNS)
    return file.suffix == ".json" or (is_table and records.has_columns(file, ["condition"]))
