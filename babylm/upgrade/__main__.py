"""python -m babylm.upgrade OLD.pt NEW.pt: a copy of an old checkpoint that is fit to share."""

import sys
from pathlib import Path

from babylm.messages import UserError, notice
from babylm.runs.checkpoint import Checkpoint
from babylm.upgrade.sharing import clean_tokenizer

try:
    if len(sys.argv) != 3 or Path(sys.argv[2]).exists():
        raise UserError("Give the old checkpoint, and a name for its copy that is not yet taken.")
    old = Checkpoint.load(Path(sys.argv[1]))
    old.tokenizer = clean_tokenizer(old)
    old.save(Path(sys.argv[2]))
except UserError as error:
    notice(f"Error: {error}")
    sys.exit(2)
