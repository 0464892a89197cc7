"""`recording`: is your own transcript typical of the corpus's, for a child of that age?

The child and the adults are measured apart, and in the same way in every transcript. A percentile
says where the recording falls among the corpus's transcripts of about its age. The corpus is no
sample of any population, so this is no clinical measure.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from babylm.config import DataConfig
from babylm.data.corpus import read_speech
from babylm.data.downloads import locate
from babylm.data.normal_form import count_words, ends_in_a_mark, is_word, words_in
from babylm.data.select import select
from babylm.data.stages import stage_of_age
from babylm.evaluation.learner import Learner, checked_surprisals
from babylm.evaluation.punctuation import Punctuation, punctuation_of
from babylm.evaluation.request import Request
from babylm.lab.read_recording import ADULTS, CHILD, Recorded, group_of, read_recording
from babylm.messages import UserError, notice, progress
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained

FEWEST_UTTERANCES = 50  # A mean length is usually taken from at least this many.
FEWEST_TRANSCRIPTS = 10
NEAR = (3, 6)  # Transcripts are within 3 months of the age, or if those are too few, within 6.
WINDOW = 50  # words, for the vocabulary
MOST_SCORED, SAMPLE = 60, 300  # transcripts that the model scores, and utterances of each
LISTED = 10  # of the most surprising utterances
SURPRISAL = "surprisal_per_word"


@dataclass(frozen=True, eq=False)
class Sample:
    """What one group says in one of the corpus's transcripts."""

    name: str
    months: float
    texts: list[str]
    values: dict[str, float]


def measures(texts: Sequence[str]) -> dict[str, float]:
    """Of utterances in the normal form. NaN stands for a measure that cannot be taken."""
    words = [item for text in texts for item in text.split() if item.isalpha() or is_word(item)]
    has_marks = any(map(ends_in_a_mark, texts))
    questions = sum("?" in text[len(text.rstrip(".?! \"'»)]")) :] for text in texts)
    return {
        "utterances": len(texts),
        "mlu_words": len(words) / len(texts) if texts else np.nan,
        "vocabulary_mattr": moving_type_token_ratio(words),
        "question_share": questions / len(texts) if has_marks else np.nan,
    }


def moving_type_token_ratio(words: Sequence[str], window: int = WINDOW) -> float:
    """The share of distinct words in a window, averaged over all its places in the text.

    Unlike a count of distinct words, it does not grow with the sample (Covington and McFall 2010).
    """
    places = len(words) - window + 1
    last_use, distinct = dict[str, int](), 0
    for at, word in enumerate(words):
        # A word counts in each window that holds it, and starts after the word's last use.
        first = max(last_use.get(word, -1) + 1, at - window + 1)
        distinct += max(0, min(at, places - 1) - first + 1)
        last_use[word] = at
    return distinct / (places * window) if places > 0 else np.nan


def percentile(value: float, others: Sequence[float]) -> float:
    """The percentage of the others that are lower, with a tie counting half."""
    return 50 * (np.less(others, value).mean() + np.less_equal(others, value).mean())


def recording(request: Request) -> Iterator[Result]:
    """--limit is the utterances of each of the corpus's transcripts that the model scores."""
    if not request.data:
        raise UserError("Give the recording as --data: a CHAT file, or a table.")
    own = read_recording(locate(request.data), request.options(Recorded()))
    [subject] = replace(request, stages=[_stage_for(own.months, request)]).subjects()
    trained = subject.trained or request.load(None)
    heard, punctuation = request.heard(trained), punctuation_of(trained, request)
    corpus, trained_on = corpus_samples(trained), set(heard.about["trained_on"])
    if trained_on.isdisjoint(sample.name for samples in corpus.values() for sample in samples):
        raise UserError(
            f"{trained.config.data.corpus} has no transcript with an age that the run trained on, "
            "by their names. This needs a corpus with ages, as it was when the run began."
        )
    if _stage_of(own.months, trained.config.data) not in (subject.stage, np.inf):
        notice(f"The surprisals are from stage {subject.stage}, which does not cover this age.")
    method = {"data": request.data_name(), "limit": request.limit}
    method |= {"options": changes} if (changes := request.changed(Recorded())) else {}
    result = Result("recording", subject.stage, subject.method | method)
    result.add("all", "age_months", own.months, sum(map(len, own.texts.values())))
    counts = heard.word_counts(subject.stage or 0)

    for group, texts in own.texts.items():
        nats = _surprisals(subject.learner, texts, punctuation)
        values = measures(texts) | {SURPRISAL: _per_word(nats, texts)}
        # The recording may be one of the corpus's own, and must not be compared with itself.
        copies = [sample for sample in corpus[group] if _same_words(sample.texts, texts)]
        others = [s for s in corpus[group] if s not in copies and len(s.texts) >= FEWEST_UTTERANCES]
        unheard = _near(own.months, [s for s in others if s.name not in trained_on])[:MOST_SCORED]
        for sample in progress(unheard, "scoring"):
            some = _spread(sample.texts, request.limit or SAMPLE)
            found = _surprisals(subject.learner, some, punctuation)
            sample.values[SURPRISAL] = _per_word(found, some)

        was_trained_on = any(sample.name in trained_on for sample in copies)
        compared = _comparable(group, values, was_trained_on)
        _add_rows(result, group, values, compared, own.months, others)

        oldest = max(12 * trained.config.data.age_edges[-1], own.months + NEAR[-1])
        drawn = [sample for sample in others if sample.months <= oldest]
        result.items += _points(group, own.months, values, drawn)
        result.items += _most_surprising(group, texts, nats)
        result.items += _never_heard(group, texts, counts)
    notice("This compares the recording with one corpus. It is no clinical measure.")
    yield result


def _stage_for(months: float, request: Request) -> int | None:
    """Of the stages that may be tested, the first that has heard speech to a child of this age."""
    settings = request.load(request.stages[-1]).config.data
    wanted = _stage_of(months, settings)
    return next((n for n in request.stages if n and n >= wanted), request.stages[-1])


def _stage_of(months: float, settings: DataConfig) -> float:
    """Under a curriculum that is not in age order, no stage belongs to an age."""
    in_age_order = settings.order in ("age", "in-sequence")
    return stage_of_age(np.array([months]), settings)[0] if in_age_order else np.inf


def _comparable(group: str, values: dict[str, float], was_trained_on: bool) -> list[str]:
    """The metrics that can get a percentile. A notice says why any other cannot."""
    count, left_out = values["utterances"], set()
    if count and np.isnan(values["question_share"]):
        notice(f"{group}: no utterance ends in a mark, so questions cannot be counted.")
    if count < FEWEST_UTTERANCES:
        notice(f"{group}: {count} utterances are too few to compare. It takes {FEWEST_UTTERANCES}.")
        return []
    if was_trained_on:
        notice(f"{group}: the model trained on this speech, so its surprisal is not compared.")
        left_out = {SURPRISAL}
    return [metric for metric in values if np.isfinite(values[metric]) and metric not in left_out]


def corpus_samples(trained: Trained) -> dict[str, list[Sample]]:
    """For each group, its speech in every transcript that has one child, of a known age."""
    everyone = replace(trained.config.data, roles=(), exclude_roles=(), include=())
    everyone = replace(everyone, age_edges=(0, 100), as_spoken=False, match_in="text")
    chosen = select(speech := read_speech(everyone), everyone)
    found: dict[tuple[str | None, str, float], list[str]] = defaultdict(list)
    groups, months = [group_of(kind.role) for kind in speech.kinds], chosen.months.tolist()
    rows = zip(
        speech.kind[chosen.rows].tolist(), speech.transcript[chosen.rows].tolist(), strict=True
    )
    for (kind, number), text in zip(rows, speech.texts(chosen.rows), strict=True):
        if not speech.transcripts[number].other_ages and not math.isnan(months[number]):
            found[groups[kind], speech.transcripts[number].name, months[number]].append(text)
    return {
        group: [
            Sample(name, age, texts, measures(texts))
            for (own, name, age), texts in found.items()
            if own == group
        ]
        for group in (CHILD, ADULTS)
    }


def _same_words(a: Sequence[str], b: Sequence[str]) -> bool:
    return len(a) == len(b) and all(words_in(x) == words_in(y) for x, y in zip(a, b, strict=True))


def _near(months: float, samples: Sequence[Sample]) -> list[Sample]:
    """Those of about this age, nearest first."""
    by_distance = sorted(samples, key=lambda sample: abs(sample.months - months))
    narrow, wide = ([s for s in by_distance if abs(s.months - months) <= most] for most in NEAR)
    return narrow if len(narrow) >= FEWEST_TRANSCRIPTS else wide


def _spread(texts: Sequence[str], count: int) -> list[str]:
    places = np.linspace(0, len(texts) - 1, min(count, len(texts))).round().astype(int)
    return [texts[place] for place in places]


def _surprisals(learner: Learner, texts: Sequence[str], punctuation: Punctuation) -> np.ndarray:
    return (
        checked_surprisals(learner, list(map(punctuation.apply, texts))) if texts else np.zeros(0)
    )


def _per_word(nats: np.ndarray, texts: Sequence[str]) -> float:
    """An utterance that is too long for the model has NaN, and is left out."""
    words = sum(
        count_words(text) for text, own in zip(texts, nats, strict=True) if np.isfinite(own)
    )
    return float(np.nansum(nats)) / words if words else np.nan


def _add_rows(
    result: Result,
    group: str,
    values: dict[str, float],
    compared: list[str],
    months: float,
    others: list[Sample],
) -> None:
    """A value's n counts utterances, and a percentile's n counts transcripts."""
    too_few = {}
    for metric, value in values.items():
        result.add(group, metric, value, int(values["utterances"]))
        known = [sample for sample in others if np.isfinite(sample.values.get(metric, np.nan))]
        peers = [sample.values[metric] for sample in _near(months, known)]
        if metric in compared and len(peers) < FEWEST_TRANSCRIPTS:
            too_few[metric] = len(peers)
        can_compare = metric in compared and metric not in too_few
        rank = percentile(value, peers) if can_compare else np.nan
        result.add(group, f"{metric}_percentile", rank, len(peers))
    if too_few:
        listed = ", ".join(f"{metric} ({count})" for metric, count in too_few.items())
        notice(
            f"{group}: too few transcripts are within {NEAR[-1]} months to compare {listed}. It "
            f"takes {FEWEST_TRANSCRIPTS}. For surprisal, only those that were held out count."
        )


# The items, from which the report draws. Their column `kind` tells them apart.


def _points(group: str, months: float, values: dict[str, float], others: list[Sample]) -> list[Row]:
    points = [("recording", "", months, values)]
    points += [("corpus", sample.name, sample.months, sample.values) for sample in others]
    return [
        {"kind": kind, "subset": group, "transcript": name, "age_months": age}
        | {metric: value for metric, value in own.items() if np.isfinite(value)}
        for kind, name, age, own in points
    ]


def _most_surprising(group: str, texts: Sequence[str], nats: np.ndarray) -> list[Row]:
    scored = (pair for pair in zip(texts, nats.tolist(), strict=True) if np.isfinite(pair[1]))
    per_word = {text: own / count_words(text) for text, own in scored}
    return [
        {"kind": "surprising", "subset": group, "text": text, SURPRISAL: per_word[text]}
        for text in sorted(per_word, key=lambda text: -per_word[text])[:LISTED]
    ]


def _never_heard(group: str, texts: Sequence[str], heard: Counter[str]) -> list[Row]:
    return [
        {"kind": "unheard", "subset": group, "text": word, "times": times}
        for word, times in Counter(words_in(*texts)).most_common()
        if not heard[word]
    ]
