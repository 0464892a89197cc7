"""Probing: can a label be read from a word's vector, at each layer? (Alain and Bengio 2016)

A probe is a linear classifier. It can tell any two words apart, even in an untrained model, and so
could learn each word's label by heart. It is therefore tested only on words that it never saw. Its
control has the same task with a random label for each word (Hewitt and Liang 2019).

A label that can be read is not shown to be used. For that, see ablate.py and patch.py.
"""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from babylm.data import records
from babylm.data.downloads import locate
from babylm.data.records import one_file, show_first
from babylm.data.tokens import items_of
from babylm.evaluation.artefacts import warn_of_unheard_words
from babylm.evaluation.learner import Scorer, default_scoring
from babylm.evaluation.pairs import require_english
from babylm.evaluation.request import NoOptions, Request, Subject
from babylm.lab.designs.regions import word_across_regions
from babylm.lab.layers import hidden
from babylm.messages import UserError
from babylm.runs.results import Result, Row
from babylm.runs.trained import Trained
from babylm.seeds import generator

COLUMNS = ["sentence", "label"]
FOLDS = 5  # The words are dealt into this many groups, and each is tested in turn.
CONTROLS = 10  # The control is the mean over this many draws of its labels.


def probe(request: Request) -> Iterator[Result]:
    request.options(NoOptions())
    sentences, names = zip(*_first_words(_read_rows(request), request.limit), strict=True)
    kinds, labels = np.unique([name.casefold() for name in names], return_inverse=True)
    method = {
        "limit": request.limit,
        "seed": request.seed,
        "data": request.data_name() or "animacy",
    }
    for trained in request.models():
        vectors, words = _vectors_and_words(trained, sentences)
        if not request.brief:
            subject = Subject(Scorer(trained, default_scoring(trained)), trained.stage, {}, trained)
            warn_of_unheard_words(request, subject, [text.replace("|", " ") for text in sentences])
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
                "majority": np.bincount(labels).max() / len(labels),
            }
            for metric, value in scores.items():
                result.add(f"layer-{layer}", metric, float(value), len(labels))
        result.add_means(lambda metric: True)
        yield result


def accuracy_on_new_words(
    vectors: np.ndarray, labels: np.ndarray, words: np.ndarray, rng: np.random.Generator
) -> float:
    """Each word is predicted by a probe that was fitted to the other groups of words."""
    label_of_word = labels[np.unique(words, return_index=True)[1]]
    dealt = np.lexsort((rng.random(len(label_of_word)), label_of_word))  # Each gets every label.
    fold = (dealt.argsort() % FOLDS)[words]
    right = 0
    for tested in (fold == number for number in np.unique(fold)):
        guesses = fit_and_guess(vectors[~tested], labels[~tested], vectors[tested])
        right += int((guesses == labels[tested]).sum())
    return right / len(labels)


def fit_and_guess(known: np.ndarray, labels: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge regression from the standardised features to a column of 0 and 1 for each label."""
    mean, spread = known.mean(axis=0), known.std(axis=0) + 1e-6
    x, y = (known - mean) / spread, np.eye(labels.max() + 1)[labels]
    penalty = len(x) * np.eye(x.shape[1])  # It is strong, since there are few words to learn from.
    weights = np.linalg.solve(x.T @ x + penalty, x.T @ (y - y.mean(axis=0)))
    return np.argmax((new - mean) / spread @ weights + y.mean(axis=0), axis=1)


def _vectors_and_words(
    trained: Trained, sentences: tuple[str, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """[layers + 1, sentences, width], and a number for each word. `dog` and `dogs` are one word."""
    seen = hidden(trained, [" ".join(sentence.split("|")) for sentence in sentences])
    starts = trained.tokenizer.encode(
        [sentence.partition("|")[0].strip() for sentence in sentences]
    )
    places = [
        len(items_of(trained.tokenizer, starts.take(slice(n, n + 1)))) - 1
        for n in range(len(starts))
    ]
    words = [own.words[place] for own, place in zip(seen, places, strict=True)]
    shortest_first = sorted(set(words), key=len)
    stems = [next((s for s in shortest_first if _is_a_form(word, s)), word) for word in words]
    vectors = np.stack([own.vectors[:, place] for own, place in zip(seen, places, strict=True)], 1)
    return vectors.astype(np.float64), np.unique(stems, return_inverse=True)[1]


def _is_a_form(word: str, stem: str) -> bool:
    return word.startswith(stem) and len(stem) >= 3 and len(word) - len(stem) <= 2


def _first_words(rows: list[tuple[str, str]], limit: int | None) -> list[tuple[str, str]]:
    """--limit counts each label's words, and keeps all their rows."""
    words: dict[str, dict[str, int]] = defaultdict(dict)
    kept = []
    for sentence, label in rows:
        word, own = sentence.partition("|")[0].split()[-1].lower(), words[label]
        if own.setdefault(word, len(own)) < (limit or len(rows)):
            kept.append((sentence, label))
    return kept


def _read_rows(request: Request) -> list[tuple[str, str]]:
    if request.rows is not None:
        rows = list(request.rows)
    elif request.data:
        file = one_file(locate(request.data), (".txt", *records.SUFFIXES))
        rows = [row for _, row in records.read_records(file, COLUMNS)]
    else:
        require_english(
            request.load(request.stages[0]), "The default probe", "Give yours as --data."
        )
        rows = animacy_rows()
    found = [(records.cell_of(row, "sentence"), records.cell_of(row, "label")) for row in rows]
    for number, (sentence, label) in enumerate(found or [("", "")], 1):
        start, bar, _ = sentence.partition("|")
        if not (start.strip() and bar and label) or word_across_regions(sentence.split("|")):
            raise UserError(
                f"Row {number} needs a `label`, and a `sentence` with a | after the word to read, "
                "as in `look at the dog | over there`."
            )
    if request.data:
        word = found[0][0].partition("|")[0].split()[-1]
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
