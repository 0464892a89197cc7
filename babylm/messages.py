"""What we tell users: mistakes that they can fix, notices, and progress. All of it on stderr."""

import difflib
import importlib
import re
import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, redirect_stderr
from io import StringIO
from types import ModuleType
from typing import Any

from tqdm import tqdm


class UserError(Exception):
    """A mistake that the user can fix. The message names the cause and the fix."""


class Stopped(KeyboardInterrupt):
    """A signal asked for a stop, and the work so far has been saved."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def require_text(text: str) -> None:
    """Refuse a command-line argument that was not UTF-8. Python marks such bytes as surrogates."""
    if re.search("[\ud800-\udfff]", text):
        raise UserError(
            f"{text[:60]!a} is not UTF-8 text. Set the terminal to UTF-8, or use a file."
        )


def notice(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def quietly() -> AbstractContextManager[Any]:
    """For work whose notices the user has had already, or has not asked for."""
    return redirect_stderr(StringIO())


def progress(items: Iterable[Any] | None, description: str, **options: Any) -> tqdm:
    """A progress bar. Quick work shows none, and a log file gets a line every 30 seconds."""
    live = sys.stderr.isatty() or "ipykernel" in sys.modules
    delay, interval = (0.5, 0.2) if live else (30, 30)
    return tqdm(items, desc=description, leave=False, delay=delay, mininterval=interval, **options)


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or else all of them."""
    choices = list(choices)
    near = [choice for choice in choices if choice.endswith("." + word)]
    near = near or difflib.get_close_matches(word, choices, n=1)
    if near:
        return f"Did you mean {' or '.join(near)}?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UserError(
            f"This needs {module.partition('.')[0]}. In the babylm folder, run: "
            f'pip install -e ".[{extra}]"'
        ) from None
