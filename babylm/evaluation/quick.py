"""The quick grammar score that a run takes after each stage."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from babylm.config import Config
from babylm.data import synthetic
from babylm.data.downloads import locate
from babylm.evaluation.pair_files import read_suite
from babylm.evaluation.pairs import built_in_suite, evaluate_suite
from babylm.evaluation.request import Request
from babylm.messages import UserError, notice
from babylm.runs.folder import Run
from babylm.runs.results import save_result
from babylm.runs.trained import Trained


def quick_score(run: Run, config: Config) -> Callable[[Trained], dict[str, Any]] | None:
    """The trainer's callback: the built-in pairs for the built-in corpus, and otherwise Zorro."""
    limit = config.training.quick_pairs
    if not limit:
        return None
    task = "pairs" if config.data.corpus == synthetic.NAME else "zorro"
    try:
        suite = built_in_suite() if task == "pairs" else read_suite(locate("zorro"))
    except UserError as error:
        notice(f"Zorro cannot be had, so training goes on without a grammar score. {error}")
        return None
    whole = all(len(paradigm) <= limit for paradigm in suite.values())

    def evaluate(trained: Trained) -> dict[str, Any]:
        request = replace(Request.of(trained), limit=None if whole else limit)
        [result] = evaluate_suite(task, suite, request)
        try:
            save_result(run.path / "results", result)
        except OSError as error:  # on Windows, while a spreadsheet has the file open
            notice(f"Warning: this stage's {task} results are not saved ({error}).")
        row = next(row for row in result.rows if row["subset"] == "all")
        return {"grammar": row["value"], "grammar_test": f"{row['data']}, {row['scoring']}"}

    return evaluate
