"""Ways in which a test can score well, or badly, for a reason that is not grammar."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from babylm.data.normal_form import inner_items, is_word
from babylm.evaluation.request import Request, Subject, stage_heard
from babylm.messages import notice
from babylm.runs.results import Result

_FLAGS = {  # Each has the share of items from which it is worth a notice, and its meaning.
    "in_training": (0.05, "have a sentence that the model trained on, so it may only recall them"),
    "unequal_tokens": (0.2, "compare unequal numbers of tokens, which favours the shorter side"),
}


def flags_of(
    request: Request, subject: Subject, texts: Sequence[str], sizes: Sequence[int]
) -> dict[str, np.ndarray]:
    """For each item, whether it has each flag. `sizes` says how many of the texts each item has."""
    flags, trained = {}, subject.trained
    items = np.split(np.arange(len(texts)), np.cumsum(sizes)[:-1])
    if trained and (heard := request.heard_if_at_hand(trained)):
        was_heard = np.array(heard.has_heard(texts, stage_heard(trained)))
        flags["in_training"] = np.array([was_heard[item].any() for item in items])
    return flags


def add_flag(
    result: Result,
    name: str,
    flags: np.ndarray,
    credits: Sequence[tuple[str, float | None]],  # each item's part of the test, and its score
    warn: bool,
) -> None:
    """Report the share of the items that have a flag, and the accuracy on the others."""
    share = float(flags.mean())
    result.add("all", name, share, len(flags))
    by_part = defaultdict(list)
    for (part, credit), is_flagged in zip(credits, flags, strict=True):
        if credit is not None and not is_flagged:
            by_part[part].append(credit)
    if by_part:
        accuracy = float(np.mean(list(map(np.mean, by_part.values()))))
        result.add("all", f"accuracy_without_{name}", accuracy, sum(map(len, by_part.values())))
    many, meaning = _FLAGS[name]
    if warn and share >= many:
        notice(f"Warning: {share:.0%} of the items {meaning}. They are flagged as {name}.")


def warn_of_unheard_words(request: Request, subject: Subject, texts: Sequence[str]) -> None:
    """Name, once, the words and marks that are nowhere in the run's training text, at any age."""
    heard = request.heard_if_at_hand(subject.trained)
    if heard is None or not request.is_last(subject):
        return
    counts = heard.word_counts(heard.stages[-1].number)
    items = Counter(item for text in texts for item in inner_items(text))
    if unheard := sorted(
        (item for item, _ in items.most_common() if not counts[item]), key=is_word
    ):
        notice(
            f"Warning: the run never hears {len(unheard):,} of the test's {len(items):,} words and "
            f"marks, such as: {', '.join(w if is_word(w) else f'`{w}`' for w in unheard[:8])}."
        )
