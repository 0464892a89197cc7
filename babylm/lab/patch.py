"""Patching: which layer and which region carry an effect? (Vig et al. 2020; Meng et al. 2022)

Each sentence has a twin, which has the other context and then goes on in the same way:

    the dog  | near the tree | is          the dogs | near the tree | is

At one layer, one region's vectors are taken from the twin, and the blocks above are run on the
mixture. If that region carries the number, `is` becomes as surprising as it is in the twin.

    restored = (effect - patched effect) / (effect - effect with the whole context swapped)

A region is swapped whole, even if the twin's has more tokens. So swapping every region gives the
twin, and restores exactly 1. Only the words after the context are scored, so the effect of a
prediction about whole sentences can differ from that in `contrasts`. `restored` is left empty if
its denominator is too near 0.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import numpy as np

from babylm.evaluation.punctuation import Punctuation, punctuation_of
from babylm.evaluation.request import Request
from babylm.evaluation.scoring import QUESTIONS
from babylm.evaluation.words import boundary_costs, charge_word_ends, word_ends
from babylm.lab.ablate import ItemOptions, read_trials
from babylm.lab.designs.balanced import BALANCED
from babylm.lab.designs.contrasts import Trial, warn_about_items
from babylm.lab.designs.prediction import Part
from babylm.lab.designs.regions import as_shown, piece_lengths
from babylm.lab.layers import blocks_of, every_token, in_batches, logits_from_layer, read_layers
from babylm.messages import UserError, notice, progress
from babylm.model.transformer import Model
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained

DEFAULT_PART = "subject_near"
SMALLEST_EFFECT = 0.1  # nats. Random weights alone give a few hundredths.


@dataclass(frozen=True)
class Options(ItemOptions):
    twins: str | None = None  # such as a:b,c:d, if a condition has several that could be its twin


class Input(NamedTuple):
    """One pass through the model, and the answers that are read from it."""

    ids: np.ndarray
    regions: np.ndarray  # of each token. <s> goes with the first region, and </s> with the last.
    critical: int  # the first region that is scored
    places: np.ndarray  # of the answers, counted from where that region starts
    answers: np.ndarray
    answer_regions: np.ndarray  # 0 is for the sentence's end, and -1 for one that is not scored
    causal: bool
    ends: np.ndarray  # Does a word end just before each answer? See evaluation/words.py.


def patch(request: Request) -> Iterator[Result]:
    request.models()  # This refuses a baseline.
    options, trials, method = _one_part(request)
    twins = _named_twins(options.twins)
    regions = range(1, 1 + max(len(own) for trial in trials for own in trial.item.regions.values()))
    for subject in request.subjects():
        trained = subject.trained or request.load(None)
        scoring = subject.method["scoring"]
        punctuation = punctuation_of(trained, request, options.as_typed)
        pairs: list[tuple[Input, Input]] = []  # A sentence's input, and its twin's.
        owners = []  # For each pair, the trial and the condition that it is for.
        for number, trial in enumerate(trials):
            for name in trial.item.regions:
                twin, scored = _twin_of(trial, name, twins)
                own, other = (
                    _inputs(trained, trial.item.regions[each], scored, scoring, punctuation)
                    for each in (name, twin)
                )
                pairs += zip(own, other, strict=True)
                owners += [(number, name)] * len(own)

        warn_about_items(request, subject, trials, punctuation)
        if request.is_last(subject):
            _warn_of_moved_positions(trained, pairs)
        swaps: dict[str, tuple[int, Sequence[int]]] = {"none": (0, ())}
        for layer in range(len(blocks_of(trained)) + 1):
            swaps |= {f"layer-{layer}:region-{region}": (layer, [region]) for region in regions}
            swaps[f"layer-{layer}"] = layer, regions
        effects = {
            name: _effects(trials, owners, [own for own, _ in pairs], nats)
            for name, nats in _patched_surprisals(trained, pairs, swaps).items()
        }
        plain = effects.pop("none")
        spans = plain - effects["layer-0"]
        result = Result("patch", subject.stage, subject.method | method)
        result.add("all", "effect", plain.mean(), len(trials))
        result.add("all", "swapped_effect", effects["layer-0"].mean(), len(trials))
        if cause := why_no_share(spans, trained):
            notice(f"Stage {subject.stage} has no `restored`, since {cause}.")
        for name, effect in effects.items():
            share = np.nan if cause else (plain - effect).mean() / spans.mean()
            result.add(name, "restored", share, len(trials))
        yield result


def why_no_share(spans: np.ndarray, trained: Trained) -> str | None:
    """`spans` says, for each item, how much swapping the whole context changes the effect."""
    if trained.is_untrained:
        return "the model is untrained, and any effect is an accident of its random weights"
    margin = 2 * spans.std(ddof=1) / len(spans) ** 0.5 if len(spans) > 1 else 0
    if abs(spans.mean()) > max(SMALLEST_EFFECT, margin):
        return None
    return (
        f"the context changes the effect by {spans.mean():.2f} nats, give or take {margin:.2f}, "
        "which cannot be told from 0"
    )


def _one_part(request: Request) -> tuple[Options, list[Trial], Row]:
    """In different parts of a test, a region has different jobs, so they are never pooled."""
    options = request.options(Options())
    if request.data in (None, BALANCED) and request.rows is None and not options.part:
        request = replace(request, settings={**request.settings, "part": DEFAULT_PART})
        notice(f"Patching {DEFAULT_PART}, of balanced. For another part, use --set part=NAME.")
    trials, method = read_trials(request, Options())
    if len(parts := list(dict.fromkeys(trial.subset for trial in trials))) > 1:
        raise UserError(f"patch takes one part at a time. Choose one, as in --set part={parts[0]}")
    if all(len(own) == 1 for trial in trials for own in trial.item.regions.values()):
        raise UserError(
            "patch needs a table of contrasts with regions, and not plain pairs: the columns item, "
            "condition, sentence and predict, with sentences such as `the dogs | are | here`."
        )
    return options, trials, method


def _named_twins(setting: str | None) -> dict[str, str]:
    pairs = [[name.strip() for name in pair.split(":")] for pair in (setting or "").split(",")]
    if setting and any(len(pair) != 2 for pair in pairs):
        raise UserError(f"twins is {setting!r}. Give pairs of conditions, as in a:b,c:d.")
    return {a: b for pair in pairs if setting for a, b in (pair, pair[::-1])}


def _warn_of_moved_positions(trained: Trained, pairs: list[tuple[Input, Input]]) -> None:
    has_positions = isinstance(trained.model, Model) and trained.config.model.positions == "learned"
    if has_positions and any(len(own.ids) != len(twin.ids) for own, twin in pairs):
        notice(
            "Warning: some contexts differ in their number of tokens, and this model's vectors "
            "hold their positions. So a region can seem to matter only because it has moved."
        )


def _twin_of(trial: Trial, name: str, named: dict[str, str]) -> tuple[str, set[int]]:
    """The condition with the same critical regions, and those regions. 0 is the sentence's end.

    If a prediction is about whole sentences, they are the longest ending that two conditions share.
    """
    own = trial.item.regions[name]
    others = {n: r for n, r in trial.item.regions.items() if len(r) == len(own) and r != own}
    others = {n: r for n, r in others.items() if named.get(name, n) == n}
    read = {region for each in trial.comparisons for _, region in each.margin.signs}
    numbers = trial.regions_compared
    is_whole = read != numbers
    endings = [(first, len(own)) for first in range(2, len(own) + 1)]
    for first, last in endings if is_whole else [(min(numbers), max(numbers))]:
        twins = [n for n, r in others.items() if r[first - 1 : last] == own[first - 1 : last]]
        if len(twins) == 1:
            return twins[0], {*range(first, last + 1), *[0] * is_whole}
        if twins:
            raise UserError(
                f"In item {trial.item.name}, {' and '.join(twins)} could each be the twin of "
                f"{name}. Say which conditions go together, as in --set twins={name}:{twins[0]}."
            )
    raise UserError(
        f"In item {trial.item.name}, exactly one condition must have another context than {name}, "
        "and the same critical words, as `the dog | is` and `the dogs | is` have."
    )


def _inputs(
    trained: Trained, regions: list[str], scored: set[int], scoring: str, punctuation: Punctuation
) -> list[Input]:
    tokenizer, sentence = trained.tokenizer, as_shown(regions, punctuation, None, 0)
    tokens = tokenizer.encode([sentence.text])[0].tolist()
    trained.require_fit(len(tokens))
    lengths = piece_lengths(tokenizer, [sentence])[0]
    region_of = np.array([1, *np.repeat(sentence.regions, lengths), 0])
    swapped_with = np.where(region_of == 0, len(regions), region_of)
    inputs = []
    for question in QUESTIONS[scoring]([tokenizer.bos, *tokens, tokenizer.eos], tokenizer):
        answered, size = region_of[np.add(question.places, question.causal)], len(question.shown)
        if (asked := np.isin(answered, list(scored))).any():
            answered, answers = np.where(asked, answered, -1), np.array(question.answers)
            ends = word_ends(answers, tokenizer) & question.causal
            if question.causal:  # The next token is read too, since it tells that a word has ended.
                asked = asked | np.append(False, asked[:-1])
            critical, ids = min(scored - {0}), np.array(question.shown)
            places = np.array(question.places) - (swapped_with < critical).sum()
            found = places[asked], answers[asked], answered[asked], question.causal, ends[asked]
            inputs.append(Input(ids, swapped_with[:size], critical, *found))
    return inputs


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
        ends = np.concatenate([own.ends for own in both[::2]])
        cuts = np.cumsum([len(own.answers) for own in both[::2]])[:-1]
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
            nats = -logits.log_softmax(dim=-1).cpu().numpy()[np.arange(len(answers)), answers]
            costs = boundary_costs(logits, trained.tokenizer).cpu().numpy() * ends
            for own_nats, own_costs in zip(
                np.split(nats, cuts), np.split(costs, cuts), strict=True
            ):
                found[name] += charge_word_ends(own_nats, own_costs).tolist()
    return found


def _effects(
    trials: list[Trial], owners: list[tuple[int, str]], inputs: list[Input], nats: list[float]
) -> np.ndarray:
    """Each trial's effect, from the surprisal of every answer in turn."""
    totals: list[dict[Part, float]] = [defaultdict(float) for _ in trials]
    values = iter(nats)
    for (number, name), own in zip(owners, inputs, strict=True):
        for region, value in zip(own.answer_regions.tolist(), values, strict=False):
            for part in (region, "*", None) if region > 0 else (None,) if region == 0 else ():
                totals[number][name, part] += value
    return np.array(
        [
            fmean(prediction.effect(total) for prediction in trial.predictions)
            for trial, total in zip(trials, totals, strict=True)
        ]
    )
