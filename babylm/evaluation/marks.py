"""A test's sentences should end as the model's training text did.

If every utterance that it heard ended in a mark, `the big truck` is a shock at `</s>`, and the
shock can outweigh the grammar. A published model, or a student's learner, gets the text as it is.
"""

import re

from babylm.data.normal_form import ends_in_a_mark, normal_form
from babylm.runs.trained import Trained

_MOSTLY = 0.8  # of the training utterances; between this and its opposite, a model knows both


def expects_marks(trained: Trained | None, share: float | None = None) -> bool | None:
    """None: either way, or not known."""
    if share is None and trained and trained.origin:
        share = trained.origin.speech.get("final_marks")
    return None if share is None or 1 - _MOSTLY < share < _MOSTLY else share >= _MOSTLY


def as_heard(text: str, twin: str, marks: bool | None) -> str:
    """With or without a final mark. One that is added is the twin's, or else a full stop."""
    if marks is None or ends_in_a_mark(text) == marks:
        return text
    if not marks:
        return normal_form(text).rstrip(".?! ") or text
    twins = re.search(r"[.?!]+$", normal_form(twin))
    return f"{text.rstrip()} {twins[0] if twins else '.'}"
