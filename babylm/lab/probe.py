"""Probing: can a label be read from a word's vector, at each layer? (Alain and Bengio 2016)

A probe is a linear classifier. It can tell any two words apart, even in an untrained model, and so
could learn each word's label by heart. It is therefore tested only on words that it never saw. The
row `control` is a permutation baseline: the same task, with a random label for each word.

Every label counts equally, in the fit and in the accuracy. Otherwise a probe could score 90% on a
label that one word in ten has, just by never guessing it.

A label that can be read is not shown to be used. For that, see ablate.py and patch.py.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from babylm.data import records
from babylm.data.downloads import locate
from babylm.data.normal_form import is_word, words_in
from babylm.data.records import one_file, show_first
from babylm.data.tokens import items_of
from babylm.evaluation.artefacts import warn_of_unheard_words
from babylm.evaluation.learner import Scorer, default_scoring
from babylm.evaluation.pairs import require_english
from babylm.evaluation.punctuation import punctuation_of
from babylm.evaluation.request import Request, Subject
from babylm.lab.designs.regions import word_across_regions
from babylm.lab.layers import hidden
from babylm.messages import UserError, notice
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import generator

COLUMNS = ["sentence", "label"]
FOLDS = 5  # The words are dealt into this many groups, and each is tested in turn.
CONTROLS = 10  # The control is the mean over this many draws of its labels.
_ENGLISH_ENDING = re.compile(
    r"(?<=...)(?:ing|e[dr]|est|'s|[seiy])$|(?<=..(.))\1$"
)  # or a doubled letter


@dataclass(frozen=True)
class Options:
    as_typed: bool = False  # Keep marks that the model never heard.


class Example(NamedTuple):
    sentence: str  # with a | after the word to read
    label: str
    group: str  # Rows of one group are held out together. If it is empty, the word is the group.


def probe(request: Request) -> Iterator[Result]:
    options = request.options(Options())
    sentences, names, groups = zip(*_first_words(_read_rows(request), request.limit), strict=True)
    kinds, labels = np.unique([name.casefold() for name in names], return_inverse=True)
    method = {
        "limit": request.limit,
        "seed": request.seed,
        "data": request.data_name() or "animacy",
        "options": request.changed(Options()),
    }
    for trained in request.models():
        punctuation = punctuation_of(trained, request, options.as_typed)
        shown = ["|".join(map(punctuation.without_unheard, s.split("|"))) for s in sentences]
        vectors, read = _vectors_and_words(trained, shown)
        named = [group or stem for group, stem in zip(groups, stems_of(read), strict=True)]
        words = np.unique(named, return_inverse=True)[1]
        if not request.brief:
            subject = Subject(Scorer(trained, default_scoring(trained)), trained.stage, {}, trained)
            warn_of_unheard_words(
                request, subject, punctuation.inside([text.replace("|", " ") for text in sentences])
            )
        words_with = {name: len(set(words[labels == n])) for n, name in enumerate(kinds)}
        if len(kinds) < 2 or min(words_with.values()) < 2:
            raise UserError(
                "A probe is tested on words that it never saw. So the rows that are read must have "
                "two labels or more, each with several words. They have: "
                + ", ".join(f"{name} {count}" for name, count in list(words_with.items())[:8])
            )
        rng = generator(request.seed, "probe")
        controls = [rng.choice(labels, words.max() + 1)[words] for _ in range(CONTROLS)]

        result = Result("probe", trained.stage, method)
        for layer, own in enumerate(vectors):
            scores = {
                "accuracy": accuracy_on_new_words(own, labels, words, rng),
                "control": fmean(
                    accuracy_on_new_words(own, other, words, rng) for other in controls
                ),
                "majority": 1 / len(kinds),  # This is what always guessing one label gets.
            }
            for metric, value in scores.items():
                result.add(f"layer-{layer}", metric, float(value), len(labels))
        for metric in scores:
            by_layer = [row["value"] for row in result.rows if row["metric"] == metric]
            result.add("all", metric, fmean(by_layer), len(labels))
        if trained.stage == request.stages[-1]:
            notice(
                f"There are {words.max() + 1} groups of words. `all` is the mean over the layers."
            )
        yield result


def accuracy_on_new_words(
    vectors: np.ndarray, labels: np.ndarray, words: np.ndarray, rng: np.random.Generator
) -> float:
    """Each word is predicted by a probe that was fitted to the other groups of words."""
    label_of_word = labels[np.unique(words, return_index=True)[1]]
    dealt = np.lexsort((rng.random(len(label_of_word)), label_of_word))  # Each gets every label.
    fold = (dealt.argsort() % FOLDS)[words]
    right = np.zeros(len(labels), bool)
    for tested in (fold == number for number in np.unique(fold)):
        guesses = fit_and_guess(vectors[~tested], labels[~tested], vectors[tested])
        right[tested] = guesses == labels[tested]
    return fmean(right[labels == label].mean() for label in np.unique(labels))


def fit_and_guess(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge regression from the standardised features to a column of 0 and 1 for each label."""
    weight = 1 / np.bincount(labels)[labels]  # The rows of each label weigh as much in all.
    weight = weight[:, None] / weight.sum()
    mean = (weight * known).sum(axis=0)
    spread = np.sqrt((weight * (known - mean) ** 2).sum(axis=0)) + 1e-6
    x, y = (known - mean) / spread, np.eye(labels.max() + 1)[labels]
    penalty = np.eye(x.shape[1])  # It is strong, since there are few words to learn from.
    prior = (weight * y).sum(axis=0)
    slopes = np.linalg.solve(x.T @ (weight * x) + penalty, x.T @ (weight * (y - prior)))
    return np.argmax((new - mean) / spread @ slopes + prior, axis=1)


def _vectors_and_words(trained: Trained, sentences: list[str]) -> tuple[np.ndarray, list[str]]:
    """[layers + 1, sentences, width] for the last word before each bar, and those words."""
    seen = hidden(trained, [" ".join(sentence.split("|")) for sentence in sentences])
    starts = trained.tokenizer.encode([text.partition("|")[0].strip() for text in sentences])
    places = []
    for number, own in enumerate(seen):
        before_the_bar = len(items_of(trained.tokenizer, starts.take(slice(number, number + 1))))
        places.append(max(n for n in range(before_the_bar) if is_word(own.words[n])))
    vectors = np.stack([own.vectors[:, place] for own, place in zip(seen, places, strict=True)], 1)
    return vectors.astype(np.float64), [s.words[n] for s, n in zip(seen, places, strict=True)]


def stems_of(words: list[str]) -> list[str]:
    """A rough stem for each, which `dog` and `dogs` share, and so do `bake` and `baking`."""
    shortest_first, stems = sorted(set(words), key=len), []
    for word in words:
        # In any language, a word and another with a letter or two more are taken to be forms.
        forms = (
            s for s in shortest_first if word.startswith(s) and len(s) >= max(3, len(word) - 2)
        )
        stem = next(forms, word)
        while (shorter := _ENGLISH_ENDING.sub("", stem, count=1)) != stem:
            stem = shorter
        stems.append(stem)
    return stems


def _first_words(rows: list[Example], limit: int | None) -> list[Example]:
    """--limit counts each label's words, and keeps all their rows."""
    words: dict[str, dict[str, int]] = defaultdict(dict)
    kept = []
    for row in rows:
        word, own = _word_of(row), words[row.label]
        if own.setdefault(word, len(own)) < (limit or len(rows)):
            kept.append(row)
    return kept


def _word_of(row: Example) -> str:
    return words_in(row.sentence.partition("|")[0])[-1]


def _read_rows(request: Request) -> list[Example]:
    if request.rows is not None:
        rows = list(request.rows)
    elif request.data:
        file = one_file(locate(request.data), (".txt", *records.SUFFIXES))
        read = records.read_records(file, COLUMNS)
        rows = [row | {"group": records.optional(row, "group")} for _, row in read]
    else:
        require_english(
            request.load(request.stages[0]), "The default probe", "Give yours as --data."
        )
        rows = animacy_rows()
    found = [
        Example(*(records.cell_of(row, column) for column in ("sentence", "label", "group")))
        for row in rows
    ]
    for number, (sentence, label, _) in enumerate(found or [Example("", "", "")], 1):
        start, bar, _ = sentence.partition("|")
        if not (words_in(start) and bar and label) or word_across_regions(sentence.split("|")):
            raise UserError(
                f"Row {number} needs a `label`, and a `sentence` with a | after the word to read, "
                "as in `look at the dog | over there`."
            )
    if request.data:
        word = _word_of(found[0])
        show_first(locate(request.data), f"the word {word!r}, with the label {found[0][1]!r}")
    return found


# The default probe: is the noun animate? Nothing in a word's spelling or frame gives that away.

# ruff: noqa: SIM905


ANIMATE = """
    dog cat bird duck cow pig horse bear frog lion monkey rabbit tiger chicken mouse elephant sheep
    goat turtle snake puppy kitty bunny giraffe zebra owl fox wolf spider bee squirrel dinosaur pony
    alligator whale donkey butterfly boy girl man lady baby doctor farmer teacher king queen clown
    brother sister uncle friend mother father nurse cowboy driver princess child woman
""".split()
INANIMATE = """
    ball book car cup hat shoe block truck spoon apple cookie flower boat train chair table bed box
    door window bottle blanket pillow towel sock shirt coat plate bowl fork knife brush pencil
    crayon paper picture clock phone key bag basket bridge road rock stick wheel button puzzle drum
    ladder hammer sandwich banana cake carrot balloon roof fence lamp bucket
""".split()
FRAMES = ("look at the {} | over there .", "where is the {} | ?", "i see a big {} | here .")


def animacy_rows() -> list[Row]:
    return [
        {"sentence": frame.format(noun), "label": label}
        for frame in FRAMES
        for nouns in zip(ANIMATE, INANIMATE, strict=True)
        for noun, label in zip(nouns, ("animate", "inanimate"), strict=True)
    ]
