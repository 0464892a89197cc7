"""The command line that the scripts in experiments/ share."""

import argparse
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from babylm.cli.arguments import at_least
from babylm.data import synthetic
from babylm.messages import UserError, notice
from babylm.settings import parse_assignments


def experiment_options(
    about: str | None, words: int, seeds: int | None = 5, **more: str
) -> dict[str, Any]:
    """A script's command line, as arguments for `babylm.study`, with one more for each of `more`.

    `words` is the script's own budget. From here on, a user's mistake ends without a traceback.
    """
    sys.excepthook = _without_traceback
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--corpus", default="aochildes", help="default: %(default)s")
    add("--recipe", default="lab", help="default: %(default)s")
    if seeds:
        add("--seeds", type=at_least(1), default=seeds, help="default: %(default)s")
    add("--words", type=at_least(0), help=f"to train on; 0 for all (default: {words:,})")
    add("--jobs", type=at_least(1), default=1, help="cells to run side by side")
    add("--limit", type=at_least(1), default=300, help="test items (default: %(default)s)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for every condition")
    add("--folder", type=Path, default=Path("studies", Path(sys.argv[0]).stem))
    for name, default in more.items():
        add(f"--{name}", default=default, help="default: %(default)s")
    options = vars(parser.parse_args())
    budget = options.pop("words")
    if budget is None and options["corpus"] != synthetic.NAME:
        budget = words
    options["settings"] = {"data.train_words": budget or None}
    options["settings"] |= parse_assignments(options.pop("set"))
    return options


def _without_traceback(
    kind: type[BaseException], error: BaseException, traceback: TracebackType | None
) -> None:
    if isinstance(error, KeyboardInterrupt):
        sys.exit(130)
    if not isinstance(error, UserError):
        sys.__excepthook__(kind, error, traceback)
        return
    notice(f"Error: {error}")
    sys.exit(2)
