"""Patching: which layer and which region carry an effect? (Vig et al. 2020; Meng et al. 2022)

Each sentence has a twin, which has the other context and then goes on in the same way:

    the dog  | near the tree | is          the dogs | near the tree | is

At one layer, one region's vectors are taken from the twin, and the blocks above are run on the
mixture. If that region carries the number, `is` becomes as surprising as it is in the twin.

    restored = (effect - patched effect) / (effect - effect with the whole context swapped)

A region is swapped whole, even if the twin's has more tokens. So swapping every region gives the
twin, and restores exactly 1. Only the words after the context are scored, so the effect of a
prediction about whole sentences can differ from that in `contrasts`.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from babylm.evaluation.pairs import final_marks_of
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import QUESTIONS, TIE
from babylm.lab.ablate import read_trials, warn_about_items
from babylm.lab.designs.contrasts import Trial
from babylm.lab.designs.prediction import Part
from babylm.lab.designs.regions import as_shown, cost_of_ending, open_ends, piece_lengths
from babylm.lab.layers import blocks_of, every_token, in_batches, logits_from_layer, read_layers
from babylm.messages import UserError, notice, progress
from babylm.model.transformer import Model
from babylm.runs.results import Result
from babylm.runs.trained import Trained

WORD_END = -1  # This is the answer that any new word would give. See designs/regions.py.


class Input(NamedTuple):
    """One pass through the model, and the answers that are read from it."""

    ids: np.ndarray
    regions: np.ndarray  # of each token. <s> goes with the first region, and </s> with the last.
    critical: int  # the first region that is scored
    places: np.ndarray  # of the answers, counted from where that region starts
    answers: np.ndarray
    answer_regions: np.ndarray  # 0 is for the sentence's end
    causal: bool
    signs: np.ndarray  # Each answer's surprisal is added to its region, or with -1 taken from it.


def patch(request: Request) -> Iterator[Result]:
    trials, method = read_trials(request)
    regions = range(1, 1 + max(len(own) for trial in trials for own in trial.item.regions.values()))
    request.models()  # This refuses a baseline.
    for subject in request.subjects():
        trained = subject.trained or request.load(None)
        scoring, marks = subject.method["scoring"], final_marks_of(trained, request)
        pairs: list[tuple[Input, Input]] = []  # A sentence's input, and its twin's.
        owners = []  # For each pair, the trial and the condition that it is for.
        for number, trial in enumerate(trials):
            shown = [as_shown(own, marks, None, 0) for own in trial.item.regions.values()]
            ends = []
            if scoring == "causal":
                ends = list(open_ends(trained.tokenizer, shown, trial.regions_compared))
            for index, name in enumerate(trial.item.regions):
                twin, scored = _twin_of(trial, name)
                own, other = (
                    _inputs(trained, trial.item.regions[each], scored, scoring, marks)
                    for each in (name, twin)
                )
                for sentence, piece, tokens in ends:
                    if sentence == index:
                        own = [_with_word_end(own[0], shown[index].regions[piece:], len(tokens))]
                pairs += zip(own, other, strict=True)
                owners += [(number, name)] * len(own)

        warn_about_items(request, subject, trials)
        has_positions = trained.config.model.positions == "learned" and isinstance(
            trained.model, Model
        )
        if (
            has_positions
            and request.is_last(subject)
            and any(len(a.ids) != len(b.ids) for a, b in pairs)
        ):
            notice(
                "Warning: some contexts differ in their number of tokens, and this model's vectors "
                "hold their positions. So a region can seem to matter only because it has moved."
            )
        layers = range(len(blocks_of(trained)) + 1)
        swaps: dict[str, tuple[int, Sequence[int]]] = {"none": (0, ())}
        for layer in layers:
            swaps |= {f"layer-{layer}:region-{region}": (layer, [region]) for region in regions}
            swaps[f"layer-{layer}"] = layer, regions
        effects = {
            name: _effect(trials, owners, [own for own, _ in pairs], nats)
            for name, nats in _patched_surprisals(trained, pairs, swaps).items()
        }
        plain = effects.pop("none")
        span = plain - effects["layer-0"]
        result = Result("patch", subject.stage, subject.method | method)
        result.add("all", "effect", plain, len(trials))
        result.add("all", "swapped_effect", effects["layer-0"], len(trials))
        for name, effect in effects.items():
            result.add(
                name,
                "restored",
                (plain - effect) / span if abs(span) > TIE else np.nan,
                len(trials),
            )
        yield result


def _twin_of(trial: Trial, name: str) -> tuple[str, set[int]]:
    """The condition with the same critical regions, and those regions. 0 is the sentence's end.

    If a prediction is about whole sentences, they are the longest ending that two conditions share.
    """
    own = trial.item.regions[name]
    others = {n: r for n, r in trial.item.regions.items() if len(r) == len(own) and r != own}
    read = {region for each in trial.comparisons for _, region in each.margin.signs}
    numbers = trial.regions_compared
    is_whole = read != numbers
    spans = (
        [(n, len(own)) for n in range(2, len(own) + 1)]
        if is_whole
        else [(min(numbers), max(numbers))]
    )
    for first, last in spans:
        twins = [n for n, r in others.items() if r[first - 1 : last] == own[first - 1 : last]]
        if len(twins) == 1:
            return twins[0], {*range(first, last + 1), *[0] * is_whole}
        if twins:
            break
    raise UserError(
        f"In item {trial.item.name}, exactly one condition must have another context than {name}, "
        "and the same critical words, as `the dog | is` and `the dogs | is` have."
    )


def _inputs(
    trained: Trained, regions: list[str], scored: set[int], scoring: str, marks: bool | None
) -> list[Input]:
    tokenizer, sentence = trained.tokenizer, as_shown(regions, marks, None, 0)
    tokens = tokenizer.encode([sentence.text])[0].tolist()
    trained.require_fit(len(tokens))
    region_of = np.array(
        [1, *np.repeat(sentence.regions, piece_lengths(tokenizer, [sentence])[0]), 0]
    )
    swapped_with = np.where(region_of == 0, len(regions), region_of)
    inputs = []
    for question in QUESTIONS[scoring]([tokenizer.bos, *tokens, tokenizer.eos], tokenizer):
        answered, size = region_of[np.add(question.places, question.causal)], len(question.shown)
        if (asked := np.isin(answered, list(scored))).any():
            critical, ids = min(scored - {0}), np.array(question.shown)
            places = np.array(question.places) - (swapped_with < critical).sum()
            found = places[asked], np.array(question.answers)[asked], answered[asked]
            signs = np.ones(asked.sum())
            inputs.append(Input(ids, swapped_with[:size], critical, *found, question.causal, signs))
    return inputs


def _with_word_end(own: Input, regions: list[int], place: int) -> Input:
    """The cost of a word's end at this place moves to the first of `regions`, from the next."""
    place -= (own.regions < own.critical).sum()
    return own._replace(
        places=np.append(own.places, [place, place]),
        answers=np.append(own.answers, [WORD_END, WORD_END]),
        answer_regions=np.append(own.answer_regions, [*regions, 0][:2]),
        signs=np.append(own.signs, [1, -1]),
    )


def _patched_surprisals(
    trained: Trained,
    pairs: list[tuple[Input, Input]],
    swaps: dict[str, tuple[int, Sequence[int]]],
) -> dict[str, list[float]]:
    """For each swap, of a layer and its regions, the surprisal of every answer in turn."""
    found: dict[str, list[float]] = defaultdict(list)
    sizes = np.array([len(own.ids) for own, _ in pairs])
    for part in progress(in_batches(trained.model, sizes), "patching"):
        both = [each for pair in pairs[part] for each in pair]  # own, twin, own, twin...
        ids, lengths = np.concatenate([x.ids for x in both]), np.array([len(x.ids) for x in both])
        causal = both[0].causal
        layers = read_layers(trained, ids, lengths, causal)
        rows = np.split(np.arange(len(ids)), lengths.cumsum()[:-1])  # Where each one's tokens are.
        answers = np.concatenate([own.answers for own in both[::2]])
        for name, (layer, swapped) in swaps.items():
            mixtures, keep, start = [], [], 0
            for n in range(0, len(both), 2):
                own, twin = both[n], both[n + 1]
                stays, comes = ~np.isin(own.regions, swapped), np.isin(twin.regions, swapped)
                regions = np.append(own.regions[stays], twin.regions[comes])
                mixture = np.append(rows[n][stays], rows[n + 1][comes])
                mixtures.append(mixture[regions.argsort(kind="stable")])
                keep += (start + (regions < own.critical).sum() + own.places).tolist()
                start += len(mixture)
            mixed, lengths = np.concatenate(mixtures), np.array(list(map(len, mixtures)))
            batch = every_token(trained, ids[mixed], lengths, causal)
            logits = logits_from_layer(trained, batch, np.array(keep), layer, layers[layer, mixed])
            log_p = logits.log_softmax(dim=-1).cpu().numpy()  # [K, V]
            nats, is_end = -log_p[np.arange(len(answers)), answers], answers == WORD_END
            nats[is_end] = cost_of_ending(log_p[is_end], trained.tokenizer)
            found[name] += nats.tolist()
    return found


def _effect(
    trials: list[Trial], owners: list[tuple[int, str]], inputs: list[Input], nats: list[float]
) -> float:
    totals: list[dict[Part, float]] = [defaultdict(float) for _ in trials]
    values = iter(nats)
    for (number, name), own in zip(owners, inputs, strict=True):
        for region, sign, value in zip(
            own.answer_regions.tolist(), own.signs, values, strict=False
        ):
            for part in (region, "*", None) if region else (None,):
                totals[number][name, part] += sign * value
    return fmean(
        fmean(prediction.effect(total) for prediction in trial.predictions)
        for trial, total in zip(trials, totals, strict=True)
    )
