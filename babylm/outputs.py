"""A file that the user names as an output must not replace what a run or a study keeps."""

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
