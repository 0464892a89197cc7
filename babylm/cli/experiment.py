"""The command line that the scripts in experiments/ share."""

import argparse
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from babylm.cli.main import at_least
from babylm.data import synthetic
from babylm.messages import UserError, notice
from babylm.settings import parse_assignments


def experiment_options(
    about: str | None, words: int, seeds: int | None = 5, **more: str
) -> dict[str, Any]:
    """A script's command line, as arguments for `babylm.study`, with one more for each of `more`.

    `words` is the script's own budget. From here on, a user's mistake ends without a traceback.
    """
    parser = _parser(about)
    add = parser.add_argument
    add("--corpus", default="aochildes", help="default: %(default)s")
    add("--recipe", default="lab", help="default: %(default)s")
    if seeds:
        add("--seeds", type=at_least(1), default=seeds, help="default: %(default)s")
    add("--words", type=at_least(0), help=f"to train on; 0 for all (default: {words:,})")
    add("--limit", type=at_least(1), default=300, help="test items (default: %(default)s)")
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


def paper_options(about: str | None, sizes: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """The same for a script that replays a paper. `sizes` has each --size's arguments and cost."""
    parser = _parser(about)
    parser.add_argument("--size", choices=sizes, default="laptop", help="default: %(default)s")
    parser.add_argument("--corpus", help="in place of the size's own")
    parser.add_argument("--recipe", help="in place of the size's own")
    parser.add_argument("--seeds", type=at_least(1), help="in place of the size's own")
    parser.add_argument("--folder", type=Path, help="default: studies/SCRIPT-SIZE")
    given = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    size = given.pop("size")
    given.setdefault("folder", Path("studies", f"{Path(sys.argv[0]).stem}-{size}"))
    options = sizes[size] | given
    options.setdefault("jobs", None)  # as many as fit
    options["settings"] = options.get("settings", {}) | parse_assignments(options.pop("set"))
    notice(f"Size {size} takes {options.pop('cost')}. After a stop, run it again to go on.")
    return options


def _parser(about: str | None) -> argparse.ArgumentParser:
    sys.excepthook = _without_traceback
    parser = argparse.ArgumentParser(
        description=about, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--jobs", type=at_least(1), help="cells at once (default: what fits)")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="for every condition")
    return parser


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
