"""Train a model one year of age at a time. See `python train.py --help`."""

import sys

from babylm.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
