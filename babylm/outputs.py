"""An output never replaces a file that we did not make, or one that a run or a study keeps."""

import re
from pathlib import Path

from babylm.messages import UserError

STUDYS_FILES = (
    *("study.json", "results.csv", "comparison.csv", "effects.csv"),
    *("items.csv", "words.csv", "report.html"),
)
_RUNS_FILES = ("results", "config.json", "meta.json", "tokenizer.json")


def require_not_kept(out: Path) -> None:
    for folder in out.resolve().parents:
        first = out.resolve().relative_to(folder).parts[0]
        is_run = (folder / "meta.json").is_file() and (folder / "config.json").is_file()
        is_study = (folder / "study.json").is_file()
        if (is_run and first in _RUNS_FILES) or (is_study and first in STUDYS_FILES):
            raise UserError(f"{out} would overwrite what {folder} keeps. Choose another place.")


def require_ours(out: Path, *kinds: str) -> None:
    """Refuse to replace a file, unless its start has all the words of one of the `kinds`."""
    require_not_kept(out)
    if out.is_file() and out.stat().st_size:
        with out.open("rb") as stream:
            start = stream.readline() if out.suffix.lower() == ".csv" else stream.read(4000)
        words = set(re.findall(r"\w+", start.decode(errors="replace")))
        if not any(set(kind.split()) <= words for kind in kinds):
            raise UserError(f"This would overwrite {out}. Choose a new name, or remove that file.")
