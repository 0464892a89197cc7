"""Test a trained model. See `python evaluate.py --help`."""

import sys

from babylm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["evaluate", *sys.argv[1:]]))
