"""`babylm train`."""

from argparse import Namespace

from babylm.api import train
from babylm.settings import parse_assignments

_NOT_ARGUMENTS = ("command", "set")  # every other flag is an argument of train


def run(args: Namespace) -> int:
    flags = {name: value for name, value in vars(args).items() if name not in _NOT_ARGUMENTS}
    train(**flags, settings=parse_assignments(args.set))
    return 0
