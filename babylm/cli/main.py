"""`babylm train`, `evaluate`, `study` and `data`. A user's mistake ends here, as status 2."""

import io
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from typing import Any, TextIO

from babylm import HAS_LAB
from babylm.cli.arguments import make_parser
from babylm.messages import Stopped, UserError, notice


class _Patient:
    """A stream whose reader may leave, as `| head` does. The work must not end with the output."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a pipe is not UTF-8 by default
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")

    def write(self, text: str) -> int:
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.stream.fileno())
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def main(argv: Sequence[str] | None = None) -> int:
    with redirect_stdout(_Patient(sys.stdout)), redirect_stderr(_Patient(sys.stderr)):  # type: ignore[type-var]
        return _dispatch(list(sys.argv[1:] if argv is None else argv))


def _dispatch(argv: list[str]) -> int:
    try:
        args = make_parser().parse_args(argv)
        in_the_core = args.command in ("train", "evaluate") or getattr(args, "action", "") in (
            "fetch",
            "inspect",
        )
        if not (HAS_LAB or in_the_core):
            raise UserError("This command needs babylm/lab/, which has been deleted. Restore it.")
        return int(import_module(f"babylm.cli.{args.command}").run(args))
    except UserError as error:
        notice(f"Error: {error}")
        return 2
    except OSError as error:
        notice(f"Error: {error}. Check the path, its permissions and the disk's free space.")
        return 2
    except Stopped as stop:
        return 128 + stop.signal
    except KeyboardInterrupt:
        notice("Interrupted.")
        return 130
