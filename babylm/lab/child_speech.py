"""The children's own speech: how long it is, how surprising, and where it is wrong."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from babylm.config import DataConfig
from babylm.data.corpus import read_speech
from babylm.data.normal_form import count_words, normal_form
from babylm.data.read_chat import clean_utterance
from babylm.data.select import select
from babylm.data.transcript import CHILDREN, LeftOut
from babylm.evaluation.function_words import FUNCTION_WORDS
from babylm.evaluation.heard import Heard
from babylm.evaluation.learner import Scorer, TokenLearner
from babylm.evaluation.pairs import credits_by, score_suite, shown_texts
from babylm.evaluation.read_pairs import Pair, Suite
from babylm.evaluation.request import NoOptions, Request
from babylm.lab.generate import Options as Sampling
from babylm.lab.generate import sample_utterances
from babylm.lab.morphemes import IRREGULAR, OVERREGULAR, is_irregular_past, with_ending
from babylm.messages import UserError, notice
from babylm.runs.results import Result
from babylm.seeds import generator

OF_GRAMMAR = ("overregularised", "inflection", "omission")
KINDS = (*OF_GRAMMAR, "pronunciation", "unclassified")
_PER_VERB = 5  # utterances in which its past is tested
_LOOK_ALIKES = ("seed", "singed", "sawed", "founded")  # real words, unless a transcriber says not


@dataclass
class _Evidence:
    """All that does not depend on the model. Lists are shuffled, so any first part is a sample."""

    lengths: dict[str, np.ndarray] = field(default_factory=dict)  # in words, by subset
    held_out: dict[str, list[str]] = field(default_factory=dict)  # by subset
    errors: Suite = field(default_factory=lambda: {kind: [] for kind in KINDS})
    pasts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    irregular: Suite = field(default_factory=dict)  # `went` against `goed`, by the verb's frequency


def child_speech(request: Request) -> Iterator[Result]:
    request.options(NoOptions())
    if request.data:
        raise UserError("child-speech reads the run's own corpus. Drop --data.")
    first, limit = request.load(request.stages[0]), request.limit or 300
    settings = (request.run.config() if request.run else first.config).data
    evidence = _gather(request.heard(first), settings, request.seed)
    for subject in request.subjects():
        learner, trained = subject.learner, subject.trained
        assert trained and isinstance(learner, TokenLearner)
        method = subject.method | {"limit": request.limit, "seed": request.seed}
        result = Result("child-speech", subject.stage, method)
        for subset, lengths in evidence.lengths.items():
            result.add(subset, "mlu_words", lengths.mean(), len(lengths))
            texts = trained.tokenizer.encode(evidence.held_out[subset][:limit])
            values = [v.nats for v in learner.token_surprisals(texts) if v is not None]
            mean = np.concatenate(values).mean() if values else np.nan
            result.add(subset, "surprisal_per_token", mean, len(values))
        if request.baseline or trained.config.next_token.share:
            speaker = learner if request.baseline else Scorer(trained, "causal")
            said = sample_utterances(speaker, Sampling(count=min(limit, 200)), request.seed)
            result.add("generated", "mlu_words", sum(map(count_words, said)) / len(said), len(said))
        _add_preferences(result, learner, evidence, limit)
        for subset, counts in evidence.pasts.items():
            result.add(
                subset, "overregularisation_rate", counts["over"] / counts.total(), counts.total()
            )
        yield result


def _add_preferences(
    result: Result, learner: TokenLearner, evidence: _Evidence, limit: int
) -> None:
    suite = {
        f"errors:{kind}": pairs for kind, pairs in evidence.errors.items()
    } | evidence.irregular
    sample = {name: pairs[:limit] for name, pairs in suite.items() if pairs}
    result.items = score_suite(learner, sample, shown_texts(sample)) if sample else []
    scored = credits_by(result.items, "paradigm")
    grammar = [name for kind in OF_GRAMMAR if (name := f"errors:{kind}") in scored]
    overall = {
        "errors": grammar,
        "irregular": [name for name in evidence.irregular if name in scored],
    }
    for subset, names in (overall | {name: [name] for name in scored}).items():
        means = [np.mean(scored[name]) for name in names]  # each kind counts as often as it occurs
        accuracy = (
            np.average(means, weights=[len(suite[name]) for name in names]) if names else np.nan
        )
        result.add(subset, "accuracy", accuracy, sum(len(scored[name]) for name in names))
    for kind, pairs in evidence.errors.items():
        result.add(f"errors:{kind}", "count", len(pairs), sum(map(len, evidence.errors.values())))


def _gather(heard: Heard, settings: DataConfig, seed: int) -> _Evidence:
    everyone = replace(settings, roles=(), exclude_roles=(), as_spoken=False, match_in="text")
    chosen = select(speech := read_speech(everyone), everyone)
    order = generator(seed, "child-speech").permutation(len(chosen.rows))
    rows, stage = chosen.rows[order], chosen.stage[order]
    child = speech.where(lambda kind: kind.role == "Target_Child")[rows]
    if not child.any():
        raise UserError(
            f"{settings.corpus} has no speech by the children whose ages it gives. A speaker who "
            "is only called Child may be a brother or a playmate, of another age. This needs CHAT "
            "files, or a table whose `role` column has Target_Child."
        )
    adult = speech.where(lambda kind: kind.role not in DataConfig().exclude_roles)[rows]
    trained_on, roles_heard = set(heard.about["trained_on"]), set(heard.about["roles_heard"])
    if trained_on.isdisjoint(transcript.name for transcript in speech.transcripts):
        raise UserError(
            f"{settings.corpus} has none of the transcripts that the run trained on, by their "
            "names, so it cannot be known which were held out. Put the corpus back as it was."
        )
    unseen = np.array([t.name not in trained_on for t in speech.transcripts])[
        speech.transcript[rows]
    ]
    if not (unseen & child).any():
        notice("No held-out transcript has speech by the child, so its surprisal is not measured.")

    evidence, edges = _Evidence(), settings.age_edges
    ages = {
        n: f"age {edges[n - 1]:g}-{edges[n]:g}" if chosen.stage_count > 1 else "all ages"
        for n in np.unique(stage)
    }
    for n, age in ages.items():
        for subset, who in ((age, child & (stage == n)), (f"adults:{age}", adult & (stage == n))):
            if who.any():
                evidence.lengths[subset] = speech.words[rows[who]]
                evidence.held_out[subset] = list(speech.texts(rows[who & unseen]))
    own = child & (unseen | roles_heard.isdisjoint(CHILDREN))  # none of these was trained on
    lines = zip(rows[own].tolist(), stage[own].tolist(), speech.texts(rows[own]), strict=True)
    correct: dict[str, list[str]] = defaultdict(list)  # utterances, by the irregular past in them
    for row, n, text in lines:
        language = speech.kinds[speech.kind[row]].language or "eng"
        errors = (
            list(error_pairs(speech.annotated[row], language)) if row in speech.annotated else []
        )
        for kind, pair in errors:
            evidence.errors[kind].append(pair)
        if language == "eng":
            corrected = sum(kind == "overregularised" and p.good == text for kind, p in errors)
            _count_pasts(
                text, corrected, [evidence.pasts[key] for key in ("errors", ages[n])], correct
            )
    evidence.pasts = {
        subset: counts for subset, counts in sorted(evidence.pasts.items()) if counts.total()
    }
    evidence.irregular = _by_frequency(correct, heard.word_counts(heard.stages[-1].number))
    return evidence


_VERB_OF = {past: verb for verb, past in IRREGULAR.items()}


def _count_pasts(
    text: str, corrected: int, tallies: list[Counter[str]], correct: dict[str, list[str]]
) -> None:
    """As Marcus et al. (1992) do. `text` has `went` wherever the transcriber corrected `goed`."""
    words = text.split()
    pasts = [word for before, word in pairwise(["", *words]) if is_irregular_past(word, before)]
    uncorrected = sum(word in OVERREGULAR and word not in _LOOK_ALIKES for word in words)
    if pasts or corrected or uncorrected:
        for tally in tallies:
            tally.update(over=corrected + uncorrected, right=max(0, len(pasts) - corrected))
    if len(pasts) == 1 and not corrected and len(correct[pasts[0]]) < _PER_VERB:
        correct[pasts[0]].append(text)


def _by_frequency(correct: dict[str, list[str]], counts: Counter[str]) -> Suite:
    """In thirds, by how often the past is in the training text."""
    thirds = np.array_split(sorted(correct, key=lambda past: (-counts[past], past)), 3)
    return {
        f"irregular:{name}": [
            Pair(
                text,
                f" {text} ".replace(f" {past} ", f" {with_ending(_VERB_OF[past], 'ed')} ").strip(),
            )
            for past in pasts
            for text in correct[past]
        ]
        for name, pasts in zip(("frequent", "middling", "rare"), thirds, strict=True)
    }


# Children's own errors, as transcribers marked them, each as a pair with the adult form.
#
# he goed [: went] [* m:=ed] home .     overregularised
# two foots [: feet] [* m:+s] .         inflection
# he goed [= went] home .               the same, with the target as an explanation
# he walk [* 0ed] home .                inflection
# that 0is [*] mine .                   omission
# dis [: this] [* p:n] one .            pronunciation, which says nothing of grammar

_REPLACED = re.compile(r"(<[^<>]+>|[^\s<>\[\]]+)\s+\[::?\s([^\]]+)\](?:\s*\[\*\s*([^\]]*)\])?")
_CODE = r"(?:\s*\[\*\s*([^\]]*)\])?"
_EXPLAINED = re.compile(rf"(<[^<>]+>|[^\s<>\[\]]+){_CODE}\s*\[=\s([^\]]+)\]{_CODE}")
_LACKS_ENDING = re.compile(r"(?<![^\s<])([a-z]+)\s*\[\*\s*(?:m:)?0(ed|ing|3?e?s|'s)\](?!\s*\[[:=])")
_OMITTED = re.compile(r"(?<![^\s<])0([^\W\d][\w']*)(?![^\[]*\])")
_MORPHOLOGY = re.compile(r"m\b|[+0=]|ed\b")  # CHAT's m: codes, and older ones such as +ed
_PARADIGMS = (
    "be am is are was were|have has|do does|don't doesn't|i me my|he him his|she her|they them"
)


def error_pairs(line: str, language: str = "eng") -> Iterator[tuple[str, Pair]]:
    """(kind, pair) for each error in a CHAT line. Its other replacements are made in both."""
    found = []
    for match in _REPLACED.finditer(line):
        with suppress(LeftOut):
            said, meant = (clean_utterance(text, True, language)[:-2] for text in match.group(1, 2))
            if kind := _kind(said, meant, match[3]):
                found.append((kind, line, line[: match.start()] + said + line[match.end() :]))
    for match in _EXPLAINED.finditer(line):
        with suppress(LeftOut):
            said, meant = (clean_utterance(text, True, language)[:-2] for text in match.group(1, 3))
            code = match[2] if match[4] is None else match[4]
            # An explanation is often no target, as in `it [= the ball]`, so it must be a like form.
            if OVERREGULAR.get(said) == meant or (code is not None and _are_forms(said, meant)):
                kind = "overregularised" if OVERREGULAR.get(said) == meant else "inflection"
                found.append((kind, line[: match.start()] + meant + line[match.end() :], line))
    if language == "eng":
        for match in _LACKS_ENDING.finditer(line):
            meant = _inflected(match[1], match[2])
            found.append(("inflection", line[: match.start()] + meant + line[match.end() :], line))
    for match in _OMITTED.finditer(line):
        word = match[1].lower()  # in English, 0det and 0v name a class, and 0laughs an action
        if re.split("n't|'", word)[0] in FUNCTION_WORDS or (language != "eng" and "[*" in line):
            found.append(("omission", line[: match.start()] + line[match.start() + 1 :], line))
    for kind, *two in found:
        with suppress(LeftOut):
            good, bad = (normal_form(clean_utterance(text, False, language)) for text in two)
            if good != bad and not _OMITTED.search(two[0]):  # else the adult's is not whole
                yield kind, Pair(good, bad)


def _inflected(word: str, ending: str) -> str:
    if ending == "'s":
        return word + ending
    if ending == "ed":
        return IRREGULAR.get(word) or with_ending(word, "ed")
    return "has" if (word, ending[-1]) == ("have", "s") else with_ending(word, ending.lstrip("3e"))


def _kind(said: str, meant: str, code: str | None) -> str | None:
    """None: no error, as in `gonna [: going to]`. A bare [*] has the code ``."""
    if OVERREGULAR.get(said) == meant:
        return "overregularised"
    if code is None:
        return None
    if code.startswith("p") and code != "pos":
        return "pronunciation"
    return (
        "inflection"
        if _MORPHOLOGY.match(code) or (not code and _are_forms(said, meant))
        else "unclassified"
    )


def _are_forms(said: str, meant: str) -> bool:
    """Of one word?"""
    if any({said, meant} <= set(forms.split()) for forms in _PARADIGMS.split("|")):
        return True
    return any(
        b
        in (
            IRREGULAR.get(a),
            a + "'s",
            *(with_ending(a, ending) for ending in ("s", "ed", "ing")),
        )
        for a, b in ((said, meant), (meant, said))
    )
