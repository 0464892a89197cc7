"""Ablation: how much of an effect is lost without one attention head?

The head's output is replaced by its mean over ordinary speech. It then tells the later layers
nothing about this sentence, but they still get the kind of input that they were trained on. Zeros
would shock them, and make every head look important.

A head that loses nothing may still do the job, if another head does it too.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from babylm.data.sequences import Sequences, enclose
from babylm.evaluation.request import Request, Subject
from babylm.evaluation.validation import validation_sample
from babylm.lab.designs.balanced import balanced_design
from babylm.lab.designs.trials import Options, Trial, score_trials
from babylm.lab.inside.streams import run_whole
from babylm.lab.inside.tests import read_trials, warn_about_items
from babylm.messages import UserError, progress
from babylm.runs.results import Result
from babylm.runs.trained import Trained

Head = tuple[int, int]  # its layer, counted from 1, and its number, counted from 0
_SAMPLE = 50  # The mean is over this many held-out utterances of each age.


def ablate(request: Request) -> Iterator[Result]:
    trials, method = read_trials(request)
    request.models()  # This refuses a baseline.
    for subject in request.subjects():
        trained = subject.trained or request.load(None)
        means, whole = mean_outputs(trained, request), _effects(trials, subject, request)
        warn_about_items(request, subject, trials)
        result = Result("ablate", subject.stage, subject.method | method)
        result.add("all", "effect", fmean(whole), len(whole))
        for layer, head in progress(all_heads(trained), "heads"):
            with without_heads(trained, [(layer, head)], means):
                lost = whole - _effects(trials, subject, request)
            result.add(f"head-{layer}.{head}", "effect_lost", fmean(lost), len(lost))
        result.add("all", "effect_lost", max(row["value"] for row in result.rows[1:]), len(whole))
        yield result


def _effects(trials: list[Trial], subject: Subject, request: Request) -> np.ndarray:
    score_trials(trials, subject, replace(request, brief=True), Options())
    if not any(trial.scored for trial in trials):
        raise UserError("Every item is longer than the model's limit. Give shorter sentences.")
    return np.array([trial.effect for trial in trials if trial.scored])


def all_heads(trained: Trained) -> list[Head]:
    config = trained.config.model
    return list(product(range(1, config.layers + 1), range(config.heads)))


def _outputs(trained: Trained) -> list[nn.Module]:
    """In each block, the layer that takes the heads' outputs side by side, as [T, H * E]."""
    blocks = trained.transformer("Ablating a head").encoder.blocks
    return [block.get_submodule("attention.output") for block in blocks]


def mean_outputs(trained: Trained, request: Request) -> Tensor:
    """[layers, H * E]. A model whose text is not at hand gets the sentences of `balanced`."""
    if heard := request.heard_if_at_hand(trained):
        text = Sequences.join([validation_sample(stage, _SAMPLE)[0] for stage in heard.stages])
    if not heard or not len(text):
        items = [item for items in balanced_design().values() for item in items[:20]]
        text = trained.tokenizer.encode([" ".join(item.regions["a_good"]) for item in items])
    means: list[Tensor] = []
    with ExitStack() as hooks:
        for module in _outputs(trained):
            hook = module.register_forward_pre_hook(lambda _, x: means.append(x[0].mean(dim=0)))
            hooks.enter_context(hook)
        run_whole(trained, *enclose(text, trained.tokenizer), trained.causal)
    return torch.stack(means)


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
