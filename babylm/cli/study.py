"""`babylm study`."""

import json
import sys
from argparse import Namespace
from contextlib import redirect_stdout

from babylm.api import IncompleteStudy, study
from babylm.messages import UserError
from babylm.settings import parse_assignments

_NOT_ARGUMENTS = ("command", "set", "condition", "limit", "json")  # study takes the rest as it is


def run(args: Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name not in _NOT_ARGUMENTS}
    limits = dict(args.limit)
    flags |= {"limit": limits.pop("", None), "task_limits": limits}
    conditions = {name: parse_assignments(own) for name, *own in args.condition}
    if len(conditions) < len(args.condition):
        raise UserError("Two conditions have one name. Give each its own.")
    rows = None
    try:
        with redirect_stdout(sys.stderr if args.json else sys.stdout):
            rows = study(**flags, settings=parse_assignments(args.set), conditions=conditions)
    except IncompleteStudy as error:
        rows = error.comparison
        raise
    finally:
        if args.json and rows is not None:
            print(json.dumps(rows, indent=1))
    return 0
