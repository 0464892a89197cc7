"""Users' patterns: checking one, and searching millions of utterances with it."""

import re
import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from babylm.data.downloads import locate
from babylm.data.normal_form import normal_form
from babylm.data.own_files import one_file, read_texts, text_column
from babylm.data.records import SUFFIXES
from babylm.files import File
from babylm.messages import UserError, notice, progress

PATIENCE = 15.0  # seconds of searching, after which the user gets a hint
_SLOW = (
    "The search is slow. A repeat inside a repeat, as in (\\w+ ?)+, can take for ever on one long "
    "utterance. Press Ctrl-C, and give the pattern only one way to match, as in (\\w+ )+."
)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise UserError(
            f"The pattern {pattern!r} is not a regular expression: {error}. To mean a mark such "
            "as ? or ( itself, put a backslash before it."
        ) from None


def check_pattern(pattern: str, column: str) -> None:
    """Refuse a pattern that means nothing, and warn of one that cannot mean what it says."""
    if not pattern:
        raise UserError("The pattern is empty. Give one, or use null for no pattern.")
    if pattern.startswith("@"):
        if column != "text":
            raise UserError(f"{pattern} lists utterances, so it cannot be sought in {column}.")
        return
    ignores_case = compile_pattern(pattern).flags & re.IGNORECASE
    literal = re.sub(r"\\.|\(\?P[<=]\w+|\[[^\]]*[a-z][^\]]*\]", "", pattern)
    if column == "text" and not ignores_case and literal != literal.lower():
        notice(f"Warning: {pattern} has capitals, which never match: the text is in lower case.")
    if pattern == "none":
        notice("The pattern is the word `none`. For no pattern, use null.")


def find_matches(pattern: str, texts: Iterable[str], count: int) -> np.ndarray:
    if pattern.startswith("@"):
        return _find_listed(one_file(locate(pattern[1:]), (".txt", *SUFFIXES)), texts)
    search = compile_pattern(pattern).search
    with _hint_if_slow(), progress(texts, "searching", total=count) as each:
        return np.array([search(text) is not None for text in each], bool)


def _find_listed(file: File, texts: Iterable[str]) -> np.ndarray:
    """`@FILE` matches the utterances that it lists. One without a final mark matches with any."""
    lines = [text for text, _ in read_texts(file, "")] if text_column(file) else file.lines()
    listed = set(map(normal_form, lines)) - {""}
    forms = [text if text in listed else text.rstrip(".?! ") for text in texts]
    if unmatched := listed.difference(forms):
        notice(
            f"{len(unmatched):,} of the {len(listed):,} lines of {file.name} match no utterance, "
            f"such as {min(unmatched)!r}."
        )
    return np.array([form in listed for form in forms], bool)


@contextmanager
def _hint_if_slow() -> Iterator[None]:
    """Only a signal can interrupt one endless match. Windows has no such timer."""
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGVTALRM, lambda number, frame: notice(_SLOW))
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
