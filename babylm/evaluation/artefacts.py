"""Ways in which a test can score well, or badly, for a reason that is not grammar."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from babylm.data.normal_form import words_in
from babylm.evaluation.request import Request, Subject, stage_heard
from babylm.messages import notice
from babylm.runs.results import Result

_WARNINGS = {  # a flag, the share of items from which it is worth a notice, and that notice
    "in_training": (0.05, "have a sentence that the model trained on, so it may only recall them"),
    "unequal_tokens": (0.2, "compare unequal numbers of tokens, which favours the shorter side"),
}


def were_heard(request: Request, subject: Subject, texts: Sequence[str]) -> np.ndarray | None:
    """For each text: did the run train on it? None if its training text is not at hand."""
    heard = request.heard_if_at_hand(subject.trained)
    if heard is None or subject.trained is None:
        return None
    return np.array(heard.has_heard(texts, stage_heard(subject.trained)), bool)


def warn_of_unheard_words(request: Request, subject: Subject, texts: Sequence[str]) -> None:
    """Name, once, the test's words that are nowhere in the run's training text, at any age."""
    heard = request.heard_if_at_hand(subject.trained)
    if heard is None or not request.is_last(subject):
        return
    counts = heard.word_counts(heard.stages[-1].number)
    words = Counter(words_in(*texts))
    unheard = [word for word, _ in words.most_common() if not counts[word]]
    if unheard:
        notice(
            f"Warning: the run never hears {len(unheard):,} of the test's {len(words):,} words, "
            f"such as: {', '.join(unheard[:8])}."
        )


def add_flag(result: Result, name: str, flags: np.ndarray, warn: bool) -> None:
    """Report the share of the items that have a flag, and with `warn`, say so if they are many."""
    share = float(flags.mean())
    result.add("all", name, share, len(flags))
    many, meaning = _WARNINGS[name]
    if warn and share >= many:
        notice(f"Warning: {share:.0%} of the items {meaning}. They are flagged as {name}.")
