"""Typed text is punctuated as the model's training text was, unless `as_typed` is set.

A transcript of speech has no commas, so the one in `yeah, the dog is big.` is a shock. And if every
utterance ended in a mark, `the big truck` is a shock at `</s>`. Either can outweigh the grammar. So
marks that the run did not hear are dropped, and a final mark is added or removed. A published
model, or a student's learner, gets the text as it is.
"""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from unicodedata import category

from babylm.data.letters import PHONEMES
from babylm.data.normal_form import ends_in_a_mark, normal_form
from babylm.data.prepare import usual_marks
from babylm.evaluation.request import Request
from babylm.messages import notice
from babylm.runs.trained import Trained

_MOSTLY = 0.8  # of the training utterances; between this and its opposite, a model knows both


@dataclass(frozen=True)
class Punctuation:
    final_marks: bool | None = None  # Do utterances end in a mark? None: either way, or not known.
    knows: Callable[[str], bool] = lambda mark: True

    def without_unheard(self, text: str) -> str:
        """A text that loses nothing comes back exactly as it was."""
        items = normal_form(text).split()
        kept = [item for item in items if not _is_inner_mark(item) or self.knows(item)]
        return text if kept == items else " ".join(kept)

    def apply(self, text: str, twin: str = "") -> str:
        """A final mark that is added is that of the text's twin, or else a full stop."""
        text = self.without_unheard(text) or text
        if self.final_marks in (None, ends_in_a_mark(text)) or not text.strip():
            return text
        if not self.final_marks:
            return normal_form(text).rstrip(".?! ") or text
        twins = re.search(r"[.?!]+$", normal_form(twin))
        return f"{text.rstrip()} {twins[0] if twins else '.'}"

    def inside(self, texts: Sequence[str]) -> list[str]:
        """For texts that need not be whole utterances, such as prompts. No final mark is added."""
        replace(self, final_marks=None).announce(texts)
        return [self.without_unheard(text) or text for text in texts]

    def count_changes(self, texts: Iterable[str]) -> tuple[int, int]:
        """How many of the texts lose a mark that was never heard, and how many end otherwise."""
        pairs = [(text, self.without_unheard(text) or text) for text in texts]
        return sum(a != b for a, b in pairs), sum(b != self.apply(b) for _, b in pairs)

    def announce(self, texts: Iterable[str]) -> None:
        dropped, ended = self.count_changes(texts)
        changes = [f"{dropped:,} lost marks that it never heard"] * bool(dropped)
        how = "gained a" if self.final_marks else "lost their"
        changes += [f"{ended:,} {how} final mark"] * bool(ended)
        if changes:
            notice(
                f"Texts were punctuated as the model's training text was: {' and '.join(changes)}. "
                "To keep them as typed, use --set as_typed=true."
            )


AS_TYPED = Punctuation()


def _is_inner_mark(item: str) -> bool:
    return item not in (".", "?", "!") and all(category(letter)[0] == "P" for letter in item)


def punctuation_of(
    trained: Trained | None, request: Request | None = None, as_typed: bool = False
) -> Punctuation:
    """What a checkpoint does not say about its text is looked up in that text, if it is at hand."""
    if as_typed or trained is None or trained.origin is None:
        return AS_TYPED
    if trained.config.data.tokenizer == PHONEMES:  # Any mark may be a sound.
        return AS_TYPED
    speech, asking = trained.origin.speech, request or Request.of(trained)

    @cache
    def marks() -> Collection[str] | None:
        if "marks" in speech:
            return speech["marks"]
        heard = asking.heard_if_at_hand(trained)
        return usual_marks(heard.word_counts(heard.stages[-1].number)) if heard else None

    share = speech.get("final_marks")
    if not speech:
        share = heard.about["final_marks"] if (heard := asking.heard_if_at_hand(trained)) else 1
    final_marks = None if share is None or 1 - _MOSTLY < share < _MOSTLY else share >= _MOSTLY
    return Punctuation(final_marks, lambda mark: (known := marks()) is None or mark in known)
