"""`babylm train`, `babylm evaluate` and `babylm data`. A user's mistake ends here, as status 2."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from babylm.cli.arguments import make_parser
from babylm.messages import UserError, notice


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # on Windows, a pipe is not UTF-8 by default
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    argv = list(sys.argv[1:] if argv is None else argv)
    try:
        args = make_parser().parse_args(argv)
        args.argv = argv
        status = import_module(f"babylm.cli.{args.command}").run(args)
        sys.stdout.flush()
        return int(status)
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except UserError as error:
        notice(f"Error: {error}")
        return 2
    except OSError as error:
        notice(f"Error: {error}. Check the path, its permissions and the disk's free space.")
        return 2
    except KeyboardInterrupt:
        notice("Interrupted.")
        return 130
